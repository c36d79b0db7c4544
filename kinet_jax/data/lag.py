"""Which row of the actions explains each change in the picture.

At lag n, row t + n is taken to lead from frame t to frame t + 1. A lag is scored by how well a
linear map relates that row to where and which way the picture changed, so the actions may be in
any unit and frame.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinet_jax.data.motion import Motion
from kinet_jax.data.store import ActionKind

Steps = Sequence[tuple[Motion, np.ndarray]]  # Each episode's motion and its actions [T, A].

_LAGS = range(-4, 5)
_HISTORY = 4  # Streamed actions are smooth, so a row counts only for what it adds to this many.
_LEAST_SAMPLES = 30
_LEAST_SCORE = 0.2  # Right actions score 1 to 3.
_SIGNIFICANT = 5.0  # Standard deviations of chance.
_PUSH_MARGIN = 1.25  # Pushes at one object resemble their neighbours, so the margin is slim.
_STREAM_MARGIN = 5.0
_STREAM_ONSET = 0.35  # Share of the best score from which an action is taken to have an effect.


class _Score(NamedTuple):
    value: float  # Sum of squared canonical correlations, less what chance gives.
    spread: float  # Its standard deviation under chance.

    def beats(self, other: "_Score", margin: float) -> bool:
        gap = _SIGNIFICANT * np.hypot(self.spread, other.spread)
        return self.value > max(_LEAST_SCORE, margin * other.value, max(other.value, 0) + gap)


def find(steps: Steps, kind: ActionKind) -> int | None:
    """The lag, or None unless the evidence is clear."""
    history = 0 if kind == "push" else _HISTORY
    scores = {lag: score for lag in _LAGS if (score := _score(steps, lag, history))}
    if 0 not in scores:
        return None
    found = max(scores, key=lambda lag: scores[lag].value)
    if kind == "push":
        # A push is over within its step, so one row explains the change and no other does.
        rivals, margin = {0, found - 1, found + 1} - {found}, _PUSH_MARGIN
    else:
        # A streamed action goes on acting for some steps, but nothing acts before it is given:
        # the lag is the last row to explain the change, and need not be the best.
        onset = _STREAM_ONSET * scores[found].value
        while found + 1 in scores and scores[found + 1].value >= onset:
            found += 1
        rivals, margin = {found + 1} | ({0} if found < 0 else set()), _STREAM_MARGIN
    verdicts = [scores[found].beats(scores[lag], margin) for lag in rivals & scores.keys()]
    return found if verdicts and all(verdicts) else None


def _score(steps: Steps, lag: int, history: int) -> _Score | None:
    """None if too few steps move and have the rows that this lag needs."""
    changes, windows = [], []
    for motion, actions in steps:
        moving = np.flatnonzero(motion.share)
        moving = moving[(history <= moving + lag) & (moving + lag < len(actions))]
        changes.append(motion.features[moving])
        windows.append(actions[moving[:, None] + lag - np.arange(history + 1)])
    # A step that was recorded twice is no more evidence than once.
    features, distinct = np.unique(np.concatenate(changes), axis=0, return_index=True)
    window = np.concatenate(windows)[distinct].astype(float)  # [N, this row and earlier ones, A]
    freedom = len(window) - history * window.shape[2] - 1
    if freedom < _LEAST_SAMPLES:
        return None
    known = np.column_stack([np.ones(len(window)), window[:, 1:].reshape(len(window), -1)])
    change, action = _news(features, known), _news(window[:, 0], known)
    pairs = change.shape[1] * action.shape[1]
    explained = np.square(change.T @ action).sum()
    return _Score(explained - pairs / freedom, np.sqrt(2 * pairs) / freedom)


def _news(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """An orthonormal basis [N, rank] of the part of `values` [N, D] that `known` cannot predict."""
    residual = values - known @ np.linalg.lstsq(known, values, rcond=None)[0]
    spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)
    basis, sizes, _ = np.linalg.svd(residual / spread, full_matrices=False)
    return basis[:, sizes > 1e-4 * np.sqrt(len(values))]  # The rest is rounding.
