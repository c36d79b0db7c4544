"""Diffusion Policy's zarr replay buffer, as a folder or zipped."""

import itertools
import logging
import zipfile
from pathlib import Path

import numpy as np
import zarr
import zarr.storage

from kinet_jax.data.formats import takes

_ENDS = "meta/episode_ends"


def read(path: Path, selection: takes.Selection) -> list[takes.Take]:
    with takes.reading(path):
        root = _open(path)
        arrays = dict(root.require_group("data").arrays())
        ends = zarr.open_array(root.store_path / _ENDS, mode="r")[:]
        shapes = {name: array.shape for name, array in arrays.items()}
        images = arrays[takes.pick_image_key(shapes, selection, path)]
        actions = arrays[takes.pick_action_key(arrays, selection, path)]
        # zarr stores no file for a blank chunk, so it reads a half-copied store without complaint.
        if missing := images.nchunks - images.nchunks_initialized:
            logging.getLogger(__name__).warning(
                "%s lacks %d chunks of images, which read as blank: is the copy whole?",
                path,
                missing,
            )
    return [
        takes.array_take(f"{path}, episode {index}", images, actions, range(*bounds), selection)
        for index, bounds in enumerate(itertools.pairwise([0, *map(int, np.ravel(ends))]))
    ]


def _open(path: Path) -> zarr.Group:
    if path.is_dir():
        return zarr.open_group(path, mode="r")
    # Zipping the folder, rather than its contents, puts the folder's name before every entry.
    with zipfile.ZipFile(path) as archive:
        prefixes = [name.partition(_ENDS)[0] for name in archive.namelist() if _ENDS in name]
    if not prefixes:
        raise KeyError(_ENDS)
    return zarr.open_group(zarr.storage.ZipStore(path), mode="r", path=min(prefixes, key=len))
