"""The `kinet` command. It imports the chosen command alone, so that help and mistakes are quick."""

import ast
import difflib
import importlib
import importlib.metadata
import importlib.resources
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from kinet_jax.cli import cluster, flags

# Each module has a docstring whose first line is its help, a dataclass `Options` and `run`.
COMMANDS = {
    "demo": "demo",
    "generate": "generate",
    "import": "import_",
    "inspect": "inspect",
    "train": "train",
    "evaluate": "evaluate",
    "plan": "plan",
}
# The commands that the processes of a job can share.
_DISTRIBUTED = ("generate", "train")


def main(argv: Sequence[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    with flags.one_line_errors("kinet"):
        if "--version" in argv:
            print(f"kinet {importlib.metadata.version('kinet-jax')}")
        elif not argv or argv[0] in (*flags.HELP_FLAGS, "help"):
            print(_usage())
        else:
            _run(argv[0], argv[1:])


def _run(name: str, argv: Sequence[str]) -> None:
    if name not in COMMANDS:
        close = difflib.get_close_matches(name, COMMANDS, n=1)
        hint = f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(COMMANDS)}"
        raise flags.UsageError(f"unknown command '{name}'; {hint}")
    _use_compilation_cache()
    command = importlib.import_module(f"{__package__}.{COMMANDS[name]}")
    run = cluster.joined(command.run) if name in _DISTRIBUTED else command.run
    flags.launch(command.Options, run, argv, f"kinet {name}")


def _usage() -> str:
    lines = ["usage: kinet COMMAND [flags]", ""]
    for name, module in COMMANDS.items():
        # Reading the source spares an import, which would bring in JAX.
        source = importlib.resources.files(__package__).joinpath(f"{module}.py").read_bytes()
        summary, *_ = (ast.get_docstring(ast.parse(source)) or "").split("\n")
        lines.append(f"  {name:<10}{summary}")
    return "\n".join([*lines, "", "`kinet COMMAND --help` lists a command's flags."])


def _use_compilation_cache() -> None:
    """Keeps compiled programs between commands. JAX reads these settings as it is imported."""
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kinet-jax"
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return  # Without a home to write to, every command compiles afresh.
    if os.access(folder, os.W_OK):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.2")
