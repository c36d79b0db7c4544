"""What every reader hands over, and the choices and messages that the readers share."""

import contextlib
import dataclasses
import decimal
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image

from kinet_jax.errors import KinetError

CHANNEL_COUNTS = (1, 3, 4)  # Grey, RGB and RGBA.
NUMBER = re.compile(r"(\d+(?:\.\d+)?)")
_SMALLEST_SIDE = 8  # Tells a grey picture from a small table of states.
_BLOCK_FRAMES = 16


@dataclasses.dataclass(frozen=True)
class Selection:
    """Which parts of a recording to read, where it holds more than one."""

    camera: str | None = None  # Camera or image key; needed when there are several.
    action_key: str | None = None  # Key of the actions, if not `action` or `actions`.
    action_columns: tuple[str, ...] = ()  # Action columns to keep: names, or numbers from 0.


class Take(NamedTuple):
    """One episode as it was recorded. Nothing large is read until it is asked for."""

    name: str  # Where it is, for messages.
    frame_count: int
    frames: Callable[[], Iterator[np.ndarray]]  # Pictures of any layout and type, in order.
    actions: Callable[[], np.ndarray]  # [rows, A]: the chosen columns of every stored row.
    columns: tuple[str, ...] = ()  # Their names, where a table gives them.


@contextlib.contextmanager
def reading(name: str | Path) -> Iterator[None]:
    """Turns whatever a library raises on a bad file into one line that names the file."""
    try:
        yield
    except KeyError as error:
        raise KinetError(f"{name} lacks {error}") from error
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise KinetError(f"{name} cannot be read: {' '.join(str(error).split())}") from error


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the import of a reader whose libraries are optional."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise KinetError(
            f"reading this recording needs {error.name}; in the kinet-jax checkout, run: "
            f'pip install ".[{extra}]"'
        ) from error


def numeric_order(name: str | Path) -> list[str | decimal.Decimal]:
    """A sort key that puts frame_2 before frame_10."""
    parts = NUMBER.split(str(name))
    return [decimal.Decimal(part) if place % 2 else part for place, part in enumerate(parts)]


def files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """A folder's files of these types in numeric order, less the hidden ones that macOS leaves."""
    found = (path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes)
    return sorted(found, key=lambda path: numeric_order(path.name))


def pick_camera(names: Collection[str], selection: Selection, where: str | Path) -> str:
    """The only camera, or the one chosen; `top` also picks `observation.images.top`."""
    listing = ", ".join(sorted(names))
    if not names:
        raise KinetError(f"{where} holds no images")
    if selection.camera is None:
        if len(names) > 1:
            raise KinetError(f"{where} has several cameras ({listing}); pick one with --camera")
        return next(iter(names))
    if selection.camera in names:
        return selection.camera
    matches = [name for name in names if re.split(r"[./]", name)[-1] == selection.camera]
    if len(matches) != 1:
        raise KinetError(f"{where} has no camera {selection.camera!r}; it has {listing}")
    return matches[0]


def pick_image_key(
    shapes: Mapping[str, tuple[int, ...]], selection: Selection, where: str | Path
) -> str:
    """Knows images by their shape. Colour goes before grey, which is often depth or a mask."""
    colour, grey = [], []
    for name, shape in shapes.items():
        sides = [side for side in shape[1:] if side >= _SMALLEST_SIDE]
        channels = [side for side in shape[1:] if side < _SMALLEST_SIDE]
        if len(sides) == 2 and channels in ([3], [4]):
            colour.append(name)
        elif len(sides) == 2 and channels in ([], [1]):
            grey.append(name)
    if not colour and not grey:
        found = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
        raise KinetError(f"{where} has no array of images [T, H, W, 3]; it has {found or 'none'}")
    return pick_camera(colour + grey if selection.camera else colour or grey, selection, where)


def action_keys(names: Iterable[str], selection: Selection) -> list[str]:
    """Those of `names` that may be the key of the actions."""
    if selection.action_key:
        return [name for name in names if name == selection.action_key]
    return [name for name in names if name.lower() in ("action", "actions")]


def pick_action_key(names: Collection[str], selection: Selection, where: str | Path) -> str:
    matches = action_keys(names, selection)
    if len(matches) != 1:
        raise KinetError(
            f"{where} has no single key {selection.action_key or 'actions'!r}; "
            f"pick one of {', '.join(sorted(names))} with --action_key"
        )
    return matches[0]


def pick_columns(names: list[str], selection: Selection) -> list[int]:
    """Positions of the columns that the user chose, by name or by number."""
    known = {str(place): place for place in range(len(names))}
    known |= {name: place for place, name in enumerate(names)}
    for column in selection.action_columns:
        if column not in known:
            raise ValueError(f"--action_columns names {column!r}; it has {', '.join(names)}")
    return [known[column] for column in selection.action_columns]


def action_rows(values: Any, selection: Selection) -> np.ndarray:
    """The chosen columns [rows, A] of actions that are stored as an array [rows, ...]."""
    actions = np.atleast_1d(np.asarray(values, np.float32))
    actions = actions.reshape(len(actions), np.prod(actions.shape[1:], dtype=int))
    columns = pick_columns([str(place) for place in range(actions.shape[1])], selection)
    return actions[:, columns] if columns else actions


def picture(file: Path | IO[bytes]) -> np.ndarray:
    with Image.open(file) as image:
        # Converting 16-bit or float pictures would clip them without a word.
        return np.asarray(image if image.mode[0] in "IF" else image.convert("RGB"))


def array_frames(images: Any, rows: range) -> Iterator[np.ndarray]:
    """The frames in `rows` of a zarr or HDF5 array."""
    # Whole chunks at a time, because a chunk is unpacked anew for every read that touches it.
    chunk = images.chunks[0] if images.chunks else 1
    block = chunk * max(1, _BLOCK_FRAMES // chunk)
    for start in range(rows.start - rows.start % block, rows.stop, block):
        yield from images[max(start, rows.start) : min(start + block, rows.stop)]


def array_take(name: str, images: Any, actions: Any, rows: range, selection: Selection) -> Take:
    """The episode in `rows` of two arrays that hold all episodes end to end."""
    stored = min(images.shape[0], actions.shape[0])
    if not 0 <= rows.start <= rows.stop <= stored:
        raise KinetError(f"{name} spans rows {rows.start} to {rows.stop}, but {stored} are stored")
    return Take(
        name,
        len(rows),
        lambda: array_frames(images, rows),
        lambda: action_rows(actions[rows.start : rows.stop], selection),
    )
