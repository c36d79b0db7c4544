"""Readers of outside recordings, one a format, and the choice between them."""

from pathlib import Path

from kinet_jax.data.formats import npz, takes
from kinet_jax.errors import KinetError


def read(source: Path, selection: takes.Selection) -> list[takes.Take]:
    """Recognises the format of `source` and lists its episodes."""
    if not source.exists():
        raise KinetError(f"{source} does not exist")
    return npz.read(takes.files(source, (".npz",)), selection)
