"""HDF5 as written by stable-worldmodel (flat arrays) and by robomimic (a group an episode)."""

from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401  Registers Blosc and the other filters that these files use.

from kinet_jax.data.formats import takes
from kinet_jax.errors import KinetError


def read(path: Path, selection: takes.Selection) -> list[takes.Take]:
    with takes.reading(path):
        file = h5py.File(path, "r")  # Stays open for as long as a take refers to it.
        if "ep_len" in file:
            return _flat(file, path, selection)
        if isinstance(demos := file.get("data"), h5py.Group):
            names = sorted(demos, key=takes.numeric_order)
            return [_demo(demos, name, f"{path}, {name}", selection) for name in names]
        raise KinetError(
            f"{path} has neither ep_len (stable-worldmodel) nor data/demo_0 (robomimic); "
            f"it has {', '.join(file)}"
        )


def _flat(file: h5py.File, path: Path, selection: takes.Selection) -> list[takes.Take]:
    shapes = _shapes(file)
    images = file[takes.pick_image_key(shapes, selection, path)]
    actions = file[takes.pick_action_key(shapes, selection, path)]
    starts, lengths = file["ep_offset"][:].tolist(), file["ep_len"][:].tolist()
    spans = (range(start, start + length) for start, length in zip(starts, lengths, strict=True))
    return [
        takes.array_take(f"{path}, episode {index}", images, actions, rows, selection)
        for index, rows in enumerate(spans)
    ]


def _demo(demos: h5py.Group, name: str, where: str, selection: takes.Selection) -> takes.Take:
    shapes = _shapes(demos[f"{name}/obs"])
    camera = takes.pick_image_key(shapes, selection, where)
    action_key = takes.pick_action_key(_shapes(demos[name]), selection, where)
    # Opened on demand: every open array keeps a cache of its own, and there may be thousands.
    return takes.Take(
        where,
        shapes[camera][0],
        lambda: takes.array_frames(demos[f"{name}/obs/{camera}"], range(shapes[camera][0])),
        lambda: takes.action_rows(demos[name][action_key], selection),
    )


def _shapes(group: h5py.Group) -> dict[str, tuple[int, ...]]:
    return {name: item.shape for name, item in group.items() if isinstance(item, h5py.Dataset)}
