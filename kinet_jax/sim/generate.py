"""Records random pushes, or streamed play, as a data set."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tqdm

from kinet_jax import processes, threads
from kinet_jax.data import store
from kinet_jax.data.preprocessing import Preprocessing
from kinet_jax.sim.config import GenerateConfig
from kinet_jax.sim.streamed import open_tables

# Of frames. Python's cost is the same for a batch of any size, so more cores need larger ones.
_BATCH_BYTES = 64 * 2**20 * min(max(threads.cores(), 2), 16)
_BATCHES_AT_ONCE = 2  # While one runs Python, the other has work for the remaining cores.


def generate(out: str | Path, config: GenerateConfig) -> store.Dataset:
    """Writes the data set to folder `out`, or finishes one that the same config began there.

    The processes of a job each record a share of the episodes.
    """
    with store.writing(out, {"generate": config.recipe}) as writer:
        if writer.complete:
            return store.Dataset(out)
        with processes.together():
            if share := processes.share(range(config.episode_count)):
                _write_missing_episodes(writer, config, share)
        size = config.scene.image_size
        return writer.finish(
            config.episode_count, config.action, Preprocessing.identity(size, size)
        )


def _write_missing_episodes(
    writer: store.Writer, config: GenerateConfig, share: Sequence[int]
) -> None:
    episode_bytes = (config.episode_length + 1) * config.scene.image_size**2 * 3
    # Batches of equal size compile once.
    batch_count = -(-len(share) // max(_BATCH_BYTES // episode_bytes, 1))
    batches = [each.tolist() for each in np.array_split(np.array(share), batch_count)]
    missing = [batch for batch in batches if not all(map(writer.has, batch))]
    total = len(share) * config.episode_length
    done = total - sum(map(len, missing)) * config.episode_length
    stopped = threading.Event()

    def advance(actions: int) -> None:
        if stopped.is_set():
            raise CancelledError
        progress.update(actions)

    def write(indices: list[int]) -> None:
        records = zip(indices, _record(config, indices, advance), strict=True)
        list(threads.each(lambda record: writer.add(record[0], *record[1]), records))

    with (
        tqdm.tqdm(desc="generate", total=total, initial=done, unit=" actions") as progress,
        ThreadPoolExecutor(_BATCHES_AT_ONCE) as pool,
    ):
        try:
            list(pool.map(write, missing))
        finally:
            stopped.set()  # After Ctrl-C or a failure, a batch that has begun need not end.


def _record(
    config: GenerateConfig, indices: Sequence[int], advance: Callable[[int], None]
) -> list[tuple[store.Episode, store.Truth]]:
    # The episode's index fills the low bits, so data sets of different seeds share no episode.
    seeds = [config.seed << 32 | index for index in indices]
    tables = open_tables(config.scene, seeds, action=config.action)
    size = config.scene.image_size
    images = np.empty((len(indices), config.episode_length + 1, size, size, 3), np.uint8)
    images[:, 0] = tables.images()
    actions, poses = [], [tables.poses]
    for step in range(1, config.episode_length + 1):
        actions.append(tables.random_actions(config.directions))
        tables.step(actions[-1])
        poses.append(tables.poses)
        images[:, step] = tables.images()
        advance(len(indices))
    episodes = map(store.Episode, images, np.stack(actions, 1))
    truths = map(store.Truth, np.stack(poses, 1), tables.boxes)
    return list(zip(episodes, truths, strict=True))
