"""Record random pushes with plain MuJoCo, one .npz file an episode, as an outside user would.

Run it as `python -m data_gen.record`. The same command again resumes, and a larger --episodes
adds to a recording.
"""

import dataclasses
import functools
import io
import multiprocessing
import os
import signal
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tqdm

from data_gen.config import RigConfig
from data_gen.rig import Rig
from kinet_jax import folders
from kinet_jax.cli import flags
from kinet_jax.errors import KinetError

_FORMAT_VERSION = 1
_MANIFEST = "recording.json"
_EPISODES_PER_TASK = 10


@dataclasses.dataclass(frozen=True)
class Options:
    out: Path  # The folder of the recording.
    rig: RigConfig = dataclasses.field(default_factory=RigConfig)
    episodes: int = 1500  # Episodes to record, each with new objects.
    pushes: int = 30  # Pushes in each episode.
    seed: int = 0  # The same seed gives the same episodes.
    workers: int | None = None  # Processes to run; one a core by default.

    def __post_init__(self) -> None:
        for name, least in (("episodes", 1), ("pushes", 1), ("seed", 0), ("workers", 1)):
            if (value := getattr(self, name)) is not None and value < least:
                raise KinetError(f"{name} must be at least {least}, not {value}")


def run(options: Options) -> None:
    recipe = {
        "rig": dataclasses.asdict(options.rig),
        "pushes": options.pushes,
        "seed": options.seed,
    }
    path = options.out / _MANIFEST
    with folders.claim(path, _FORMAT_VERSION, "recording", recipe) as manifest:
        missing = [i for i in range(options.episodes) if not _episode_path(options, i).exists()]
        if missing:
            folders.write_json(path, manifest | {"complete": False})
            _record(options, missing)
        folders.write_json(path, manifest | {"complete": True})
    print(f"{options.out}: {options.episodes} episodes of {options.pushes} pushes")


def _episode_path(options: Options, index: int) -> Path:
    return options.out / f"episode_{index:05d}.npz"


def _record(options: Options, indices: Sequence[int]) -> None:
    tasks = [
        indices[i : i + _EPISODES_PER_TASK] for i in range(0, len(indices), _EPISODES_PER_TASK)
    ]
    workers = min(options.workers or os.cpu_count() or 1, len(tasks))
    done = options.episodes - len(indices)
    with (
        # An OpenGL context does not survive a fork.
        multiprocessing.get_context("spawn").Pool(workers, _start_worker) as pool,
        tqdm.tqdm(desc="record", total=options.episodes, initial=done, unit=" episodes") as bar,
    ):
        # Only this process holds the folder's lock, so only it writes.
        for files in pool.imap(functools.partial(_play, options), tasks):
            for index, content in files.items():
                with folders.atomic_write(_episode_path(options, index)) as file:
                    file.write(content)
                bar.update()


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Every core already has a worker, so threads in Mesa's rasteriser would only contend.
    os.environ.setdefault("LP_NUM_THREADS", "0")


def _play(options: Options, indices: Sequence[int]) -> dict[int, bytes]:
    """The .npz file of each episode: `images` [T + 1, H, W, 3] and `actions` [T, 4]."""
    rig = Rig(options.rig, [options.seed << 32 | index for index in indices], recording=True)
    images, actions = [rig.images()], []
    for _ in range(options.pushes):
        actions.append(rig.random_actions())
        rig.step(actions[-1])
        images.append(rig.images())
    files = map(_pack, np.stack(images, 1), np.stack(actions, 1))
    return dict(zip(indices, files, strict=True))


def _pack(images: np.ndarray, actions: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.savez_compressed(file, images=images, actions=actions)
    return file.getvalue()


if __name__ == "__main__":
    flags.launch(Options, run)
