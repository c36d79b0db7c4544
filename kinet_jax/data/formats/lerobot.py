"""LeRobot folders: v2, with files an episode, and v3, whose episodes share files."""

import collections
import io
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow.parquet as parquet

from kinet_jax.data.formats import takes
from kinet_jax.data.formats.video import Video
from kinet_jax.errors import KinetError

_PICTURE_BATCH = 16
_ACTION_BATCH = 4096
_READ_BUFFER_BYTES = 1 << 16


class _Entry(NamedTuple):
    """Where one episode is."""

    episode: int
    length: int
    table: Path
    video: Path | None  # None if the table holds the pictures.
    start_seconds: float = 0.0


def read(root: Path, selection: takes.Selection) -> list[takes.Take]:
    with takes.reading(root / "meta"):
        info = json.loads((root / "meta" / "info.json").read_bytes())
        kinds = {name: feature["dtype"] for name, feature in info["features"].items()}
        cameras = [name for name, kind in kinds.items() if kind in ("video", "image")]
        camera = takes.pick_camera(cameras, selection, root)
        action_key = takes.pick_action_key(kinds, selection, root)
        version = info["codebase_version"]
        if not version.startswith(("v2.", "v3.")):
            raise KinetError(f"{root} is LeRobot {version}; versions 2 and 3 can be imported")
        list_entries = _v2_entries if version.startswith("v2.") else _v3_entries
        entries = sorted(list_entries(root, info, camera if kinds[camera] == "video" else None))
        clips = _clips(entries, info["fps"])

    def take(entry: _Entry) -> takes.Take:
        def frames() -> Iterator[np.ndarray]:
            if entry.video:
                video, start = clips[entry.episode]
                return itertools.islice(video.frames(start), entry.length)
            cells = _column(entry, camera, _PICTURE_BATCH)
            return (takes.picture(io.BytesIO(cell["bytes"])) for cell in cells)

        def actions() -> np.ndarray:
            return takes.action_rows(list(_column(entry, action_key, _ACTION_BATCH)), selection)

        return takes.Take(f"{root}, episode {entry.episode}", entry.length, frames, actions)

    return [take(entry) for entry in entries]


def _v2_entries(root: Path, info: dict[str, Any], video_key: str | None) -> Iterator[_Entry]:
    lines = (root / "meta" / "episodes.jsonl").read_bytes().splitlines()
    for row in map(json.loads, filter(bytes.strip, lines)):
        index = row["episode_index"]
        place = {"episode_index": index, "episode_chunk": index // info["chunks_size"]}
        video = (
            root / info["video_path"].format(video_key=video_key, **place) if video_key else None
        )
        yield _Entry(index, row["length"], root / info["data_path"].format(**place), video)


def _v3_entries(root: Path, info: dict[str, Any], video_key: str | None) -> Iterator[_Entry]:
    def locate(template: str, row: dict[str, Any], prefix: str) -> Path:
        place = {name: row[f"{prefix}/{name}"] for name in ("chunk_index", "file_index")}
        return root / info[template].format(video_key=video_key, **place)

    for path in (root / "meta" / "episodes").glob("*/[!.]*.parquet"):
        with parquet.ParquetFile(path) as file:
            wanted = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
            rows = file.read(wanted).to_pylist()
        for row in rows:
            length = row["dataset_to_index"] - row["dataset_from_index"]
            entry = _Entry(row["episode_index"], length, locate("data_path", row, "data"), None)
            if video_key:
                entry = entry._replace(
                    video=locate("video_path", row, f"videos/{video_key}"),
                    start_seconds=row[f"videos/{video_key}/from_timestamp"],
                )
            yield entry


def _clips(entries: list[_Entry], fps: float) -> dict[int, tuple[Video, int]]:
    """Each episode's video, and the index of its first frame there."""
    sharing = collections.defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.start_seconds):
        if entry.video:
            sharing[entry.video].append(entry)
    clips = {}
    for path, group in sharing.items():
        video = Video(path)
        *starts, total = itertools.accumulate((entry.length for entry in group), initial=0)
        # Counting is exact. Only a video that holds other frames too needs the timestamps.
        if total != len(video):
            starts = [round(entry.start_seconds * fps) for entry in group]
        for entry, start in zip(group, starts, strict=True):
            if start + entry.length > len(video):
                raise KinetError(
                    f"{path} has {len(video)} frames; "
                    f"episode {entry.episode} needs {start + entry.length}"
                )
            clips[entry.episode] = video, start
    return clips


def _column(entry: _Entry, name: str, batch_size: int) -> Iterator[Any]:
    """The episode's cells of one column, from a table that may hold other episodes too."""
    with parquet.ParquetFile(entry.table, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False) as file:
        if missing := {name, "episode_index"} - set(file.schema_arrow.names):
            raise KeyError(missing.pop())
        for group in range(file.num_row_groups):
            episodes = file.read_row_group(group, ["episode_index"]).column(0).to_numpy()
            if not len(rows := np.flatnonzero(episodes == entry.episode)):
                continue
            batches, start = file.iter_batches(batch_size, [group], [name]), 0
            while start <= rows[-1]:
                cells = next(batches).column(0)
                inside = rows[(start <= rows) & (rows < start + len(cells))]
                yield from cells.take(inside - start).to_pylist()
                start += len(cells)
