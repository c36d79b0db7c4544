"""The model's functions, compiled once for all of evaluation.

Each takes one example, so that no length of episode compiles again.
"""

from typing import NamedTuple

import jax
import numpy as np

from kinet_jax.compiling import hasty_jit, quick_jit
from kinet_jax.data.store import Episode
from kinet_jax.model import decoder, matching, stream, world
from kinet_jax.model.calibration import Calibration
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.tracking import Past

encode = quick_jit(world.encode)
predict_with_edges = quick_jit(world.predict_with_edges)
rollout = quick_jit(world.rollout)
reconstruct = hasty_jit(decoder.reconstruct)
outline_places = quick_jit(Keypoints.outline_places)
pixels = quick_jit(Calibration.pixels)
match = quick_jit(matching.match, static_argnames="nearby")
sample_futures = quick_jit(jax.vmap(world.predict, (None, None, None, 0)))
_follow = quick_jit(world.follow)


def encode_episode(model: world.Model, episode: Episode) -> list[Keypoints]:
    """The keypoints of every frame, each read in the light of those before it."""
    past, states = Past.empty(model.config.num_keypoints), []
    for image, action in zip(episode.images, [*episode.actions, episode.actions[-1]], strict=True):
        past, keypoints = _follow(model, past, image, action)
        states.append(keypoints)
    return states


@quick_jit
def _follow_stream(
    model: world.Model, expected: stream.Scene, image: jax.Array, action: jax.Array
) -> tuple[stream.Scene, stream.Scene]:
    scene = stream.see(model, expected, image)
    return stream.advance(model, scene, action), scene


class Watched(NamedTuple):
    """An episode as a model sees it. A streamed action is the push that it should bring about."""

    images: np.ndarray  # [T + 1, H, W, 3]
    pushes: np.ndarray  # [T, 4]
    things: list[Keypoints]  # [T + 1]
    tool_seen: np.ndarray | None = None  # bool [T + 1]


def watch(model: world.Model, episode: Episode) -> Watched:
    if model.tool is None:
        return Watched(*episode, encode_episode(model, episode))
    expected, scenes, pushes = stream.Scene.empty(model), [], []
    for image, action in zip(episode.images, [*episode.actions, episode.actions[-1]], strict=True):
        expected, scene = jax.device_get(_follow_stream(model, expected, image, action))
        scenes.append(scene)
        pushes.append(np.append(scene.drive.place, expected.drive.place))
    seen = np.array([scene.driven.any() for scene in scenes])
    return Watched(episode.images, np.stack(pushes[:-1]), [each.things for each in scenes], seen)
