"""Keeps what is slow to make between commands, beside JAX's compiled programs."""

import contextlib
import hashlib
import importlib.metadata
import os
from collections.abc import Callable, Sequence
from pathlib import Path

_ENTRIES = 16  # The most that are kept; the least recently used goes first.
_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("jax", "jaxlib", "flax", "jraph", "optax", "chex", "numpy")
_SEAL_BYTES = hashlib.sha256().digest_size


def cached(make: Callable[[], bytes], settings: object, files: Sequence[Path]) -> bytes:
    """`make()`, or what it gave before for the same `repr(settings)` and contents of `files`.

    Other source, libraries or JAX settings make it anew. So does a cache that is damaged or
    cannot be used.
    """
    root = os.environ.get("JAX_COMPILATION_CACHE_DIR")
    if not root or "://" in root or not (key := _key(settings, files)):
        return make()
    path = Path(root) / "exported" / key
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:_SEAL_BYTES] == _seal(key, content := stored[_SEAL_BYTES:]):
            with contextlib.suppress(OSError):
                os.utime(path)
            return content
    content = make()
    if key == _key(settings, files):  # Otherwise a file changed while it was being used.
        with contextlib.suppress(OSError):
            _store(path, _seal(key, content) + content)
    return content


def _key(settings: object, files: Sequence[Path]) -> str | None:
    """None if something that the key has to cover cannot be read."""
    sources = sorted(_PACKAGE.rglob("*.py"))
    try:
        contents = [hashlib.sha256(path.read_bytes()).digest() for path in (*files, *sources)]
        versions = list(map(importlib.metadata.version, _LIBRARIES))
    except (OSError, importlib.metadata.PackageNotFoundError):
        return None
    environment = sorted(item for item in os.environ.items() if item[0].startswith("JAX_"))
    return hashlib.sha256(repr((settings, contents, versions, environment)).encode()).hexdigest()


def _seal(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def _store(path: Path, content: bytes) -> None:
    from kinet_jax import folders  # Its imports would slow the commands that only read.

    with folders.atomic_write(path) as file:
        file.write(content)
    # Only names that begin with a key: the folder may be one that the user chose.
    others = set(path.parent.glob("[0-9a-f]" * len(path.name) + "*")) - {path}
    for old in sorted(others, key=os.path.getmtime, reverse=True)[_ENTRIES - 1 :]:
        old.unlink(missing_ok=True)
