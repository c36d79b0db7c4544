"""The error of predicted centres against true poses, for KINet or any other predictor.

A forecast, [T, H + 1, N, 2] in metres, holds for each of an episode's first T frames the centres
that a predictor sees, and then those that it expects after each of the next H pushes. It is NaN
for an object that the predictor does not see. What lies past the episode's end is ignored.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy import optimize

from kinet_jax import threads
from kinet_jax.data.store import Episode, Truth
from kinet_jax.evaluation import futures, jitted, metrics
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.world import Model
from kinet_jax.sim import geometry

HORIZONS = (1, 5, 10)
_FAR = 1e3


class Foresight(NamedTuple):
    """What KINet makes of one episode."""

    forecast: np.ndarray  # [T, H + 1, N, 2]
    samples: np.ndarray  # [T, S, N, 2]: next centres drawn from the prior.
    counts: np.ndarray  # [T]: keypoints present.


def evaluate(model: Model, episodes: Iterable[tuple[Episode, Truth]]) -> dict[str, Any]:
    """Scores a model whose actions are in the truth's frame, as the simulator's are."""

    def watch(numbered: tuple[int, tuple[Episode, Truth]]) -> tuple[Foresight, Truth]:
        index, (episode, truth) = numbered
        return foresee(model, episode, truth, jax.random.key(index)), truth

    seen, truths = zip(*threads.each(watch, enumerate(episodes)), strict=True)
    forecasts, samples, counts = zip(*seen, strict=True)
    right = [count == len(truth.boxes) for count, truth in zip(counts, truths, strict=True)]
    return {
        "episodes": len(truths),
        "right_keypoint_count": metrics.mean(right),
        "after_pushes": score(forecasts, truths),
        "futures": futures.score(forecasts, samples, truths),
    }


def score(
    forecasts: Sequence[np.ndarray], truths: Sequence[Truth], horizons: Sequence[int] = HORIZONS
) -> dict[str, dict[str, metrics.Estimate | None]]:
    """Errors in mm after each number of open-loop pushes that the forecasts reach.

    A figure is None where no object counts towards it.
    """
    scores = {}
    for horizon in horizons:
        if horizon < forecasts[0].shape[1]:
            errors = [_errors(*pair, horizon) for pair in zip(forecasts, truths, strict=True)]
            scores[str(horizon)] = {
                name: metrics.mean_if_any([episode[name] for episode in errors])
                for name in errors[0]
            }
    return scores


def _errors(forecast: np.ndarray, truth: Truth, horizon: int) -> dict[str, np.ndarray]:
    start, end = truth.poses[:-horizon, :, :2], truth.poses[horizon:, :, :2]
    forecast = forecast[: len(start)]
    forecast = np.where(np.isnan(forecast), start[:, None], forecast)
    seen, predicted = forecast[:, 0], forecast[:, horizon]
    travel, error = metrics.distances_mm(start, end), metrics.distances_mm(predicted, end)
    moved = travel > metrics.MOVED_MM
    return {
        "moved_mm": error[moved],
        "nothing_moves_mm": travel[moved],
        "displacement_mm": metrics.distances_mm(predicted - seen, end - start)[moved],
        "still_mm": error[~moved],
    }


def foresee(model: Model, episode: Episode, truth: Truth, key: jax.Array) -> Foresight:
    """Rolls the prior out from every frame; the truth only says whose keypoint is whose."""
    horizon = max(HORIZONS)
    actions = np.pad(episode.actions, [(0, horizon), (0, 0)], mode="edge")
    steps = []
    for time, keypoints in enumerate(jitted.encode_episode(model, episode)[:-1]):
        keys = jax.random.split(jax.random.fold_in(key, time), futures.SAMPLES)
        path = jitted.rollout(model, keypoints, actions[time : time + horizon]).position
        samples = jitted.sample_futures(model, keypoints, actions[time], keys).position
        owned = assign(keypoints, truth.boxes, truth.poses[time])
        places = np.concatenate([np.asarray(keypoints.position)[None], path, samples])
        places = np.where(owned[:, None] < 0, np.nan, places[:, owned])
        steps.append((*np.split(places, [horizon + 1]), np.count_nonzero(keypoints.present)))
    return Foresight(*map(np.stack, zip(*steps, strict=True)))


def assign(keypoints: Keypoints, boxes: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Each object's own keypoint, [N]; -1 if none is as near its centre as its furthest corner."""
    corners = geometry.corners(boxes, poses) - poses[:, None, None, :2]
    reach = np.linalg.norm(corners, axis=-1).max(axis=(1, 2))
    apart = np.linalg.norm(poses[:, None, :2] - np.asarray(keypoints.position), axis=-1)
    near = np.asarray(keypoints.present) & (apart <= reach[:, None])
    objects, chosen = optimize.linear_sum_assignment(np.where(near, apart, _FAR))
    owned = np.full(len(poses), -1)
    owned[objects] = np.where(near[objects, chosen], chosen, -1)
    return owned
