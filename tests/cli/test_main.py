"""The `kinet` command as a user runs it."""

import os
import subprocess
import sys

import pytest

from kinet_jax.cli.main import COMMANDS, main


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    """Keeps the settings that `main` makes out of other tests."""
    settings = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    monkeypatch.setattr(os, "environ", settings | {"XDG_CACHE_HOME": str(tmp_path)})


def test_help_lists_every_command_without_importing_jax():
    command = [sys.executable, "-X", "importtime", "-m", "kinet_jax", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "absl" in imported and not imported & {"jax", "mujoco"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_and_names_its_missing_flags(name, capsys):
    main([name, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: kinet {name} --")
    with pytest.raises(SystemExit, match="2"):
        main([name])
    assert capsys.readouterr().err.startswith(f"kinet {name}: missing --")


def test_version(capsys):
    main(["--version"])
    assert capsys.readouterr().out.split()[1][0].isdigit()


def test_a_mistyped_command_gets_a_suggestion(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["trian"])
    assert capsys.readouterr().err == "kinet: unknown command 'trian'; did you mean 'train'?\n"


def test_compiled_programs_go_to_the_user_cache(tmp_path):
    main(["inspect", "--help"])
    assert os.environ["JAX_COMPILATION_CACHE_DIR"] == str(tmp_path / "kinet-jax")


def test_a_cache_of_the_users_own_is_kept():
    os.environ["JAX_COMPILATION_CACHE_DIR"] = "mine"
    main(["inspect", "--help"])
    assert os.environ["JAX_COMPILATION_CACHE_DIR"] == "mine"


def test_commands_run_without_a_writable_cache(tmp_path):
    (tmp_path / "kinet-jax").touch()
    main(["inspect", "--help"])
    assert "JAX_COMPILATION_CACHE_DIR" not in os.environ
