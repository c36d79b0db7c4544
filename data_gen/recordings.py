"""Writes a recording that can be resumed, one .npz file an episode, with several processes."""

import functools
import io
import multiprocessing
import os
import signal
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tqdm

from kinet_jax import folders
from kinet_jax.data.store import Episode

_FORMAT_VERSION = 1
_MANIFEST = "recording.json"
_EPISODES_PER_TASK = 10

# Gives the episode of each index. It is sent to other processes, so it must pickle.
Play = Callable[[Sequence[int]], list[Episode]]


def write(out: Path, recipe: dict[str, Any], count: int, play: Play, workers: int | None) -> None:
    """Adds the episodes below `count` that `out` lacks; `workers` is one a core if None."""
    with folders.claim(out / _MANIFEST, _FORMAT_VERSION, "recording", recipe) as manifest:
        missing = [index for index in range(count) if not _episode_path(out, index).exists()]
        if missing:
            folders.write_json(out / _MANIFEST, manifest | {"complete": False})
            _record(out, missing, count, play, workers or os.cpu_count() or 1)
        folders.write_json(out / _MANIFEST, manifest | {"complete": True})


def _episode_path(out: Path, index: int) -> Path:
    return out / f"episode_{index:05d}.npz"


def _record(out: Path, indices: Sequence[int], count: int, play: Play, workers: int) -> None:
    tasks = [
        indices[i : i + _EPISODES_PER_TASK] for i in range(0, len(indices), _EPISODES_PER_TASK)
    ]
    with (
        # An OpenGL context does not survive a fork.
        multiprocessing.get_context("spawn").Pool(min(workers, len(tasks)), _start_worker) as pool,
        tqdm.tqdm(
            desc="record", total=count, initial=count - len(indices), unit=" episodes"
        ) as bar,
    ):
        # Only this process holds the folder's lock, so only it writes.
        for files in pool.imap(functools.partial(_files, play), tasks):
            for index, content in files.items():
                with folders.atomic_write(_episode_path(out, index)) as file:
                    file.write(content)
                bar.update()


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Every core already has a worker, so threads in Mesa's rasteriser would only contend.
    os.environ.setdefault("LP_NUM_THREADS", "0")


def _files(play: Play, indices: Sequence[int]) -> dict[int, bytes]:
    return dict(zip(indices, map(_pack, play(indices)), strict=True))


def _pack(episode: Episode) -> bytes:
    file = io.BytesIO()
    np.savez_compressed(file, images=episode.images, actions=episode.actions)
    return file.getvalue()
