"""One video or one run of numbered pictures an episode, each with a table of actions."""

import collections
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinet_jax.data.formats import tables, takes
from kinet_jax.errors import KinetError

_VIDEOS = (".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm")
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")


class _Shot(NamedTuple):
    """What one camera saw of one episode."""

    path: Path  # A video, or a folder of pictures.
    series: str | None = None  # What the pictures' names share, such as `frame_#.png`.

    @property
    def stem(self) -> str:
        return self.path.stem if self.series is None else self.path.name


def read(source: Path, selection: takes.Selection) -> list[takes.Take]:
    """The episodes at or below `source`; none if it holds no footage."""
    source = Path(os.path.abspath(source))  # Tables are found by name, and "." has none.
    namesakes = collections.defaultdict(list)
    for folder in _folders(source):
        for table in takes.files(folder, tables.SUFFIXES):
            namesakes[table.stem].append(table)
    episodes = collections.defaultdict(list)
    for shot in _shots(source):
        episodes[_table(shot, namesakes[shot.stem])].append(shot)
    return [
        _take(table, _pick_shot(table, episodes[table], selection), selection)
        for table in sorted(episodes, key=takes.numeric_order)
    ]


def _folders(source: Path) -> Iterator[Path]:
    for folder, children, _ in os.walk(source, followlinks=True):
        children[:] = [name for name in children if not name.startswith((".", "__MACOSX"))]
        yield Path(folder)


def _shots(source: Path) -> Iterator[_Shot]:
    if source.suffix.lower() in _VIDEOS:
        yield _Shot(source)
    for folder in _folders(source):
        yield from map(_Shot, takes.files(folder, _VIDEOS))
        runs = collections.Counter(map(_series, takes.files(folder, _PICTURES)))
        # A picture with no fellows, such as goal.png, is not footage.
        yield from (_Shot(folder, series) for series, count in runs.items() if count > 1)


def _series(picture: Path) -> str:
    """A picture's name less its last number, which counts the frames."""
    parts = takes.NUMBER.split(picture.stem)
    if len(parts) > 1:
        parts[-2] = "#"
    return "".join(parts) + picture.suffix.lower()


def _table(shot: _Shot, namesakes: list[Path]) -> Path:
    """The table that belongs to a shot: the first of these places to hold one decides."""
    parent = shot.path.parent

    def named(stem: str) -> list[Path]:
        return [path for end in tables.SUFFIXES if (path := parent / f"{stem}{end}").is_file()]

    def places() -> Iterator[list[Path]]:
        yield named(shot.stem)
        yield takes.files(shot.path, tables.SUFFIXES)
        yield named(shot.stem.rpartition("_")[0])  # episode_3_top.mp4 and episode_3.csv.
        yield namesakes  # videos/3.mp4 and actions/3.csv.
        # Whereas a table with a number in its name belongs to the episode of that number.
        beside = takes.files(parent, tables.SUFFIXES)
        yield [path for path in beside if "action" in path.stem.lower() or path.stem.isalpha()]

    for found in filter(None, places()):
        found = [path for path in found if "action" in path.stem.lower()] or found
        if len(found) > 1:
            listing = ", ".join(str(path) for path in found[:3])
            raise KinetError(f"several tables could hold the actions of {shot.path}: {listing}")
        return found[0]
    raise KinetError(f"{shot.path} has no table of actions, such as {shot.stem}.csv beside it")


def _pick_shot(table: Path, shots: list[_Shot], selection: takes.Selection) -> _Shot:
    """Shots that share a table are cameras, named by what tells them apart."""
    if len({shot.path for shot in shots}) == 1 and len(shots) > 1:
        names = [str(shot.series).replace("#", "").rpartition(".")[0].strip("_-") for shot in shots]
    else:
        names = [shot.stem.removeprefix(f"{table.stem}_") for shot in shots]
    if len(set(names)) < len(shots):
        names = [
            str(shot.path.relative_to(shot.path.parents[1]) / (shot.series or "")) for shot in shots
        ]
    return shots[names.index(takes.pick_camera(names, selection, f"the footage of {table}"))]


def _take(table: Path, shot: _Shot, selection: takes.Selection) -> takes.Take:
    columns, _ = tables.read(table, selection)
    if shot.series is None:
        with takes.needs_extra("video"):
            from kinet_jax.data.formats.video import Video

    def frames() -> Iterator[np.ndarray]:
        return map(takes.picture, _pictures(shot)) if shot.series else Video(shot.path).frames()

    count = len(_pictures(shot) if shot.series else Video(shot.path))
    return takes.Take(
        str(shot.path), count, frames, lambda: tables.read(table, selection)[1], columns
    )


def _pictures(shot: _Shot) -> list[Path]:
    paths = [path for path in takes.files(shot.path, _PICTURES) if _series(path) == shot.series]
    numbers = [float(takes.NUMBER.findall(path.stem)[-1]) for path in paths]
    strides = [after - before for before, after in itertools.pairwise(numbers)]
    # One lost picture would pass for "as many actions as frames", and put the rest off by a step.
    if len(strides) / 2 <= strides.count(1) < len(strides):
        gap = next(place for place, stride in enumerate(strides) if stride != 1)
        raise KinetError(f"{shot.path} jumps from {paths[gap].name} to {paths[gap + 1].name}")
    return paths
