"""The baselines' forecasts of held-out episodes, in the form that `prediction.score` takes."""

import types
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np

from experiments.baselines import literal, pictures
from experiments.baselines.examples import Sight
from kinet_jax.data.store import Episode, Truth
from kinet_jax.evaluation import prediction
from kinet_jax.sim.camera import Camera

Episodes = Iterable[tuple[Episode, Truth]]

_FIT_ROUNDS = 10
_INLIER_SHARE = 0.7


def _coming_pushes(episode: Episode) -> np.ndarray:
    """The pushes [T, H, 4] from each frame on; the last is repeated past the episode's end."""
    times = np.arange(len(episode.actions))
    ahead = times[:, None] + np.arange(max(prediction.HORIZONS))
    return episode.actions[np.minimum(ahead, times[-1])]


def from_true_centres(
    forecast: Callable[..., jax.Array], params: Any, camera: Camera, episodes: Episodes
) -> list[np.ndarray]:
    """For the `forecast` of ForwInv, IN or VisIN, each of which is told where objects start."""
    each_frame = jax.jit(jax.vmap(forecast, (None, None, Sight(0, 0, None), 0)))
    forecasts = []
    for episode, truth in episodes:
        starts = Sight(episode.images[:-1], truth.poses[:-1], truth.boxes)
        centres = each_frame(params, camera, starts, _coming_pushes(episode))
        forecasts.append(np.concatenate([starts.poses[:, None, :, :2], centres], axis=1))
    return forecasts


def from_keypoints(params: Any, camera: Camera, episodes: Episodes) -> list[np.ndarray]:
    """For the paper preset, whose keypoints are fitted to the very poses that will score them."""
    each_frame = jax.jit(jax.vmap(literal.forecast_keypoints, (None, 0, 0)))
    paths, truths = [], []
    for episode, truth in episodes:
        keypoints = each_frame(params, episode.images[:-1], _coming_pushes(episode))
        cells = (keypoints + 1) / 2 * episode.images.shape[1] - 0.5
        paths.append(np.asarray(pictures.to_places(camera, cells)))
        truths.append(truth)
    maps = fit_to_centres(
        np.concatenate([path[:, 0] for path in paths]),
        np.concatenate([truth.poses[:-1, :, :2] for truth in truths]),
    )
    return [_own(_mapped(path, maps), truth) for path, truth in zip(paths, truths, strict=True)]


def fit_to_centres(places: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Affine maps [K, 3, 2] that carry places [M, K, 2] nearest to any of centres [M, N, 2]."""
    maps = np.tile(np.eye(3, 2), (places.shape[1], 1, 1))
    for _ in range(_FIT_ROUNDS):
        apart = np.linalg.norm(_mapped(places, maps)[:, :, None] - centres[:, None], axis=-1)
        for channel, distances in enumerate(apart.swapaxes(0, 1)):
            near = distances.min(axis=1) <= np.quantile(distances.min(axis=1), _INLIER_SHARE)
            targets = centres[near, distances[near].argmin(axis=1)]
            maps[channel] = np.linalg.lstsq(_with_one(places[near, channel]), targets)[0]
    return maps


def _with_one(places: np.ndarray) -> np.ndarray:
    return np.concatenate([places, np.ones_like(places[..., :1])], axis=-1)


def _mapped(places: np.ndarray, maps: np.ndarray) -> np.ndarray:
    return np.einsum("...ki,kij->...kj", _with_one(places), maps)


def _own(paths: np.ndarray, truth: Truth) -> np.ndarray:
    """Keypoints' paths [T, H + 1, K, 2] -> each object's, [T, H + 1, N, 2]."""
    forecast = []
    for path, poses in zip(paths, truth.poses, strict=False):
        keypoints: Any = types.SimpleNamespace(position=path[0], present=True)
        owned = prediction.assign(keypoints, truth.boxes, poses)
        forecast.append(np.where(owned[:, None] < 0, np.nan, path[:, owned]))
    return np.stack(forecast)
