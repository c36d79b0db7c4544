"""The model's functions, compiled once for all of evaluation.

Each takes one example, so that no length of episode compiles again.
"""

import jax

from kinet_jax.data.store import Episode
from kinet_jax.model import decoder, matching, world
from kinet_jax.model.calibration import Calibration
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.tracking import Past

encode = jax.jit(world.encode)
predict_with_edges = jax.jit(world.predict_with_edges)
rollout = jax.jit(world.rollout)
reconstruct = jax.jit(decoder.reconstruct)
outline_places = jax.jit(Keypoints.outline_places)
pixels = jax.jit(Calibration.pixels)
match = jax.jit(matching.match, static_argnames="nearby")
sample_futures = jax.jit(jax.vmap(world.predict, (None, None, None, 0)))
_follow = jax.jit(world.follow)


def encode_episode(model: world.Model, episode: Episode) -> list[Keypoints]:
    """The keypoints of every frame, each read in the light of those before it."""
    past, states = Past.empty(model.config.num_keypoints), []
    for image, action in zip(episode.images, [*episode.actions, episode.actions[-1]], strict=True):
        past, keypoints = _follow(model, past, image, action)
        states.append(keypoints)
    return states
