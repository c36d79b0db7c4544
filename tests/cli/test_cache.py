"""What commands keep between calls."""

import itertools
import os

import pytest

from kinet_jax.cli import cache


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "cache")
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    for name in ("source.py", "weights"):
        (tmp_path / name).write_text("old")
    return tmp_path / "cache" / "exported"


@pytest.fixture
def get(folder, tmp_path):
    """Asks for something that is b"0" when first made, b"1" the next time, and so on."""
    made = itertools.count()
    return lambda settings=None: cache.cached(
        lambda: b"%d" % next(made), settings, [tmp_path / "weights"]
    )


def test_anything_that_an_entry_depends_on_makes_it_anew(get, monkeypatch, tmp_path):
    assert [get(), get(), get("other"), get()] == [b"0", b"0", b"1", b"0"]
    (tmp_path / "weights").write_text("new")
    assert get() == b"2"
    (tmp_path / "source.py").write_text("new")
    assert get() == b"3"
    monkeypatch.setenv("JAX_DEFAULT_MATMUL_PRECISION", "bfloat16")
    assert get() == b"4"
    monkeypatch.setattr(cache.importlib.metadata, "version", lambda name: "99")
    assert [get(), get()] == [b"5", b"5"]


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-1], lambda old: old + b"0"])
def test_a_damaged_entry_is_replaced(damage, folder, get):
    get()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [get(), get()] == [b"1", b"1"]


@pytest.mark.parametrize("root", ["", "weights", "gs://bucket"])
def test_a_cache_that_cannot_be_used_is_left_alone(get, monkeypatch, root, tmp_path):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", root)
    assert [get(), get()] == [b"0", b"1"]
    assert len(list(tmp_path.iterdir())) == 2


def test_nothing_is_kept_if_a_file_changes_meanwhile(folder, tmp_path):
    weights = tmp_path / "weights"
    assert cache.cached(lambda: bytes(weights.write_text("new")), None, [weights])
    assert not folder.exists()


def test_the_least_recently_used_entry_makes_room(folder, get, monkeypatch):
    monkeypatch.setattr(cache, "_ENTRIES", 2)
    get("a"), get("b")
    (folder / "notes.txt").touch()
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    assert [get("a"), get("c"), get("a"), get("b")] == [b"0", b"2", b"0", b"3"]
    assert len(list(folder.iterdir())) == 3 and (folder / "notes.txt").exists()
