"""Output folders that are versioned, written atomically and never taken from another command."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import filelock

from kinet_jax import processes
from kinet_jax.errors import KinetError

_PARTIAL = ".partial"
_LOCK = ".lock"


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Opens a file that takes the place of `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + _PARTIAL)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(content, indent=2).encode() + b"\n")


def read_manifest(path: Path, version: int, kind: str) -> dict[str, Any]:
    """Reads the JSON file that describes a folder; `kind` names the folder in messages."""
    if not path.is_file():
        raise KinetError(f"{path.parent} is not a {kind}: it has no {path.name}")
    try:
        manifest = json.loads(path.read_bytes())
        found = manifest["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise KinetError(f"{path} is damaged: {error}") from error
    if found != version:
        raise KinetError(f"{path} has format version {found}; this release reads version {version}")
    return manifest


@contextlib.contextmanager
def claim(path: Path, version: int, kind: str, recipe: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Locks the folder of manifest `path` for one writer, and yields the manifest.

    The folder must be new, empty, or begun with the same `recipe`, in which case the caller
    resumes. Anything else belongs to someone else and is refused. The first process of a job
    holds the lock for all of them.
    """
    with contextlib.ExitStack() as held:
        yield processes.first_only(held.enter_context)(_claim(path, version, kind, recipe))


@contextlib.contextmanager
def _claim(path: Path, version: int, kind: str, recipe: dict[str, Any]) -> Iterator[dict[str, Any]]:
    folder = path.parent
    recipe = json.loads(json.dumps(recipe))
    if folder.is_file():
        raise KinetError(f"{folder} is a file; a {kind} needs a folder")
    folder.mkdir(parents=True, exist_ok=True)
    leftovers = {_LOCK, path.name + _PARTIAL}
    if not path.exists() and any(entry.name not in leftovers for entry in folder.iterdir()):
        raise KinetError(f"{folder} is not empty and is not a {kind}; choose another folder")
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout as error:
        raise KinetError(f"another command is writing to {folder}") from error
    with lock:
        if not path.exists():
            write_json(path, {"format_version": version, "recipe": recipe, "complete": False})
        manifest = read_manifest(path, version, kind)
        if changed := _differences(manifest["recipe"], recipe):
            raise KinetError(
                f"{folder} holds a {kind} made with other settings ({', '.join(changed[:4])}); "
                "choose another folder, or delete that one"
            )
        yield manifest


def _differences(old: Any, new: Any, name: str = "") -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        keys = sorted(old.keys() | new.keys())
        return [line for key in keys for line in _differences(old.get(key), new.get(key), key)]
    return [] if old == new else [f"{name} was {old}, now {new}"]
