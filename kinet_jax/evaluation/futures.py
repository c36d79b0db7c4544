"""Whether the spread of sampled futures tells how wrong a prediction is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from kinet_jax.data.store import Truth
from kinet_jax.evaluation import metrics

# One more draw falls within the nearest 36 of 39 samples with a chance of exactly 36 in 40.
SAMPLES = 39
_COVERAGE = 0.9
_BINS = 4
_NO_SPREAD_MM = 1e-3  # Rounding alone.


def score(
    forecasts: Sequence[np.ndarray], samples: Sequence[np.ndarray], truths: Sequence[Truth]
) -> dict[str, Any] | None:
    """Compares next centres [T, S, N, 2], sampled in each episode, with what happened.

    Forecasts are as in `prediction`. It is None for a model that has no spread, or if too few
    objects move.
    """
    spreads, errors, covered = zip(*map(_compare, forecasts, samples, truths), strict=True)
    spread, error = np.concatenate(spreads), np.concatenate(errors)
    if len(spread) < _BINS or np.ptp(spread) < _NO_SPREAD_MM:
        return None
    return {
        "rank_correlation": float(stats.spearmanr(spread, error).statistic),
        "coverage_90": metrics.mean(covered),
        "by_spread_quartile": [
            {"spread_mm": float(spread[part].mean()), "error_mm": float(error[part].mean())}
            for part in np.array_split(np.argsort(spread), _BINS)
        ],
    }


def _compare(forecast: np.ndarray, samples: np.ndarray, truth: Truth) -> tuple[np.ndarray, ...]:
    """Spread, error and coverage for each seen object that moves or is expected to."""
    seen, predicted = forecast[:, 0], forecast[:, 1]
    # The latent is not meant to explain perception's offset, so displacements are compared.
    reached = seen + np.diff(truth.poses[..., :2], axis=0)
    travel = np.maximum(metrics.distances_mm(seen, reached), metrics.distances_mm(seen, predicted))
    counted = travel > metrics.MOVED_MM
    errors = metrics.distances_mm(predicted, reached)[counted]
    radii = metrics.distances_mm(samples, predicted[:, None]).swapaxes(1, 2)[counted]
    nearer = np.sum(radii < errors[:, None], axis=1)
    covered = nearer < round(_COVERAGE * (samples.shape[1] + 1))
    return np.sqrt(np.mean(radii**2, axis=1)), errors, covered
