"""NumPy: one .npz file an episode."""

import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from kinet_jax.data.formats import takes


def read(paths: list[Path], selection: takes.Selection) -> list[takes.Take]:
    return [_take(path, selection) for path in paths]


def _take(path: Path, selection: takes.Selection) -> takes.Take:
    shapes = {}
    with takes.reading(path), zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                shapes[name.removesuffix(".npy")] = _header(member)[0]
    action_key = takes.pick_action_key(shapes, selection, path)
    image_key = takes.pick_image_key(shapes, selection, path)

    def actions() -> np.ndarray:
        with np.load(path, allow_pickle=False) as arrays:
            return takes.action_rows(arrays[action_key], selection)

    return takes.Take(str(path), shapes[image_key][0], lambda: _frames(path, image_key), actions)


def _header(member: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    major, _ = npy.read_magic(member)
    return npy.read_array_header_1_0(member) if major == 1 else npy.read_array_header_2_0(member)


def _frames(path: Path, key: str) -> Iterator[np.ndarray]:
    """Unpacks a frame at a time, where np.load would hold the whole episode."""
    with zipfile.ZipFile(path) as archive, archive.open(f"{key}.npy") as member:
        (count, *shape), fortran_order, dtype = _header(member)
        if fortran_order:  # Such a file interleaves its frames.
            member.seek(0)
            yield from npy.read_array(member, allow_pickle=False)
            return
        for _ in range(count):
            pixels = member.read(math.prod(shape) * dtype.itemsize)
            yield np.frombuffer(pixels, dtype).reshape(shape)
