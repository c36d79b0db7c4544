"""Turns episodes of pushes into a pool of transitions between keypoints."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from kinet_jax import devices, threads
from kinet_jax.compiling import quick_jit
from kinet_jax.data.store import Dataset
from kinet_jax.errors import KinetError
from kinet_jax.model import losses, world
from kinet_jax.model.grouping import Gallery
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.losses import Transition
from kinet_jax.model.tracking import Past
from kinet_jax.model.world import Model

# An accelerator watches episodes side by side: so many at most, and so many bytes of frames.
_TOGETHER, _TOGETHER_BYTES = 128, 2**29


@quick_jit
def _step(model: Model, seen: tuple, pushes: jax.Array, images: jax.Array) -> tuple[Any, Any]:
    """One push in each of some episodes: their galleries and keypoints, and the transitions."""

    def one(seen: tuple, push: jax.Array, image: jax.Array) -> tuple[tuple, Transition]:
        gallery, before = seen
        view = world.look(model, image)
        after = world.encode(model, view, Past(gallery))
        return (world.note(gallery, view), after), losses.observe(model, before, push, after)

    return devices.map_chunks(one, (seen, pushes, images), len(images))


def pooled(blocks: Iterable[Transition], most: int) -> Transition:
    """Joins up to `most` of the blocks' transitions in place, so that they are never held twice."""
    pool: Any = None
    count = 0
    for block in blocks:
        if pool is None:
            pool = jax.tree.map(lambda x: np.empty((most, *x.shape[1:]), x.dtype), block)
        taken = min(len(block.push), most - count)
        for field, values in zip(jax.tree.leaves(pool), jax.tree.leaves(block), strict=True):
            field[count : count + taken] = np.asarray(values)[:taken]
        if (count := count + taken) == most:
            break
    if pool is None:
        raise KinetError("the tool comes near no keypoint, so there is nothing to learn")
    return jax.tree.map(lambda field: field[:count], pool)


def gather(model: Model, data: Dataset, episodes: Sequence[int], most: int) -> Transition:
    """Up to `most` transitions of the episodes, which are read a few at a time."""
    total = min(most, sum(data.lengths[index] for index in episodes))
    episodes = list(data.enough(episodes, total))
    # Without the other weights, every stage of training shares one compilation.
    model = jax.device_put(model.replace(params={"detector": model.params["detector"]}))
    longest_bytes = (max(data.lengths) + 1) * math.prod(data.preprocessing.shape) * 3
    together = devices.chunk_size(min(_TOGETHER, max(_TOGETHER_BYTES // longest_bytes, 1)))
    blank = Gallery.empty(), Keypoints.absent(model.config.num_keypoints)
    blank = jax.tree.map(lambda x: np.stack([x] * together), blank)

    def watch(indices: Sequence[int]) -> list[Transition]:
        group = list(threads.each(data.episode, indices))
        lengths = [min(len(each.actions), total) for each in group]
        # Repeats fill a short group or episode; another size would be compiled apart.
        filled = [group[place % len(group)] for place in range(together)]
        seen, steps = blank, []
        for time in range(max(lengths) + 1):
            pushes = np.stack([each.actions.take(time - 1, 0, mode="clip") for each in filled])
            images = np.stack([each.images.take(time, 0, mode="clip") for each in filled])
            seen, step = _step(model, seen, pushes, images)
            steps.append(step)
        rows = jax.tree.map(lambda *each: np.stack(each, 1), *jax.device_get(steps[1:]))
        return [
            jax.tree.map(lambda field, at=(place, slice(length)): field[at], rows)
            for place, length in enumerate(lengths)
        ]

    def blocks() -> Iterator[Transition]:
        groups = (episodes[start : start + together] for start in range(0, len(episodes), together))
        for group in threads.each(watch, groups, None if together == 1 else 2):
            for block in group:
                bar.update(min(len(block.push), total - bar.n))
                yield block

    with tqdm(desc="finding keypoints", total=total, mininterval=1) as bar:
        return pooled(blocks(), total)
