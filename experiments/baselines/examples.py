"""Training pushes with their true states, held in memory, as every baseline draws them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax.data.store import Dataset

_MOVED = 0.001
# By how many objects a push moves: none teaches little, and two or more are rare.
_CHANCES = np.array([0.3, 1.0, 2.0])


class Sight(NamedTuple):
    """All that can be known of one table; each baseline reads only what it is entitled to."""

    image: Any  # uint8 [H, W, 3]
    poses: Any  # [N, 3], as in `Truth`.
    boxes: Any  # [N, parts, 4], as in `Truth`.


class Example(NamedTuple):
    before: Sight
    push: Any  # [4]
    after: Sight
    first_image: Any  # uint8 [H, W, 3]: the one that its episode began with.


class Pool:
    """Whole training episodes of equal length, up to `most` pushes or one episode."""

    def __init__(self, data: Dataset, most: int, seed: int):
        episodes = data.training_order(seed)[: max(1, most // data.lengths[0])]
        shape = (len(episodes), data.lengths[0] + 1, *data.preprocessing.shape, 3)
        self._images = np.empty(shape, np.uint8)
        for row, index in enumerate(episodes):
            self._images[row] = data.episode(index).images
        self._pushes = np.stack([data.actions(index) for index in episodes])
        self._poses, self._boxes = (
            np.array(field, np.float32) for field in zip(*map(data.truth, episodes), strict=True)
        )
        shifts = np.linalg.norm(np.diff(self._poses[..., :2], axis=1), axis=-1)
        self._chances = np.cumsum(_CHANCES[np.minimum(np.sum(shifts > _MOVED, axis=-1), 2)])

    def sampler(self, size: int, *images: str) -> Callable[[np.random.Generator], Example]:
        """Draws batches [size] with only the named images: "before", "after" and "first"."""

        def sample(rng: np.random.Generator) -> Example:
            index = np.searchsorted(self._chances, rng.uniform(0, self._chances[-1], size))
            episode, step = np.unravel_index(index, self._pushes.shape[:2])

            def sight(name: str, step: np.ndarray) -> Sight:
                image = self._images[episode, step] if name in images else None
                return Sight(image, self._poses[episode, step], self._boxes[episode])

            return Example(
                sight("before", step),
                self._pushes[episode, step],
                sight("after", step + 1),
                sight("first", 0 * step).image,
            )

        return sample


def mirror_half(batch: Example) -> Example:
    """Shows every other example in a mirror. Both cameras stand in the plane x = 0."""
    return jax.vmap(_mirror)(batch, (-1.0) ** jnp.arange(len(batch.push)))


def _mirror(example: Example, sign: jax.Array) -> Example:
    def flip(image: jax.Array | None) -> jax.Array | None:
        return None if image is None else jnp.where(sign < 0, image[:, ::-1], image)

    def sight(seen: Sight) -> Sight:
        poses = seen.poses * jnp.array([sign, 1, sign])
        return Sight(flip(seen.image), poses, seen.boxes * jnp.array([sign, 1, 1, 1]))

    push = example.push * jnp.array([sign, 1, sign, 1])
    return Example(sight(example.before), push, sight(example.after), flip(example.first_image))
