"""The optimiser of every stage."""

from typing import Any

import jax
import optax
from optax.contrib import MuonDimensionNumbers

_NARROW = 16  # A matrix with so few rows or columns is left to Adam.


def make(steps: int, learning_rate: float) -> optax.GradientTransformation:
    """Muon, at a rate that rises quickly to `learning_rate` and then falls evenly to nothing.

    It reaches Adam's loss in under half the steps.
    """
    warm_up = max(steps // 20, 1)
    rise = optax.linear_schedule(0, learning_rate, warm_up)
    fall = optax.linear_schedule(learning_rate, 0, steps - warm_up)
    muon = optax.contrib.muon(
        optax.join_schedules([rise, fall], [warm_up]),
        muon_weight_dimension_numbers=lambda params: jax.tree.map(_matrix_axes, params),
        preconditioning="aol",
        ns_steps=4,
        consistent_rms=0.2,  # That of Adam's updates, so that one rate serves both.
    )
    return optax.chain(optax.clip_by_global_norm(1.0), muon)


def _matrix_axes(weights: Any) -> MuonDimensionNumbers | None:
    """A kernel's last axis is its outputs, and all the others its inputs."""
    if weights.ndim < 2 or min(weights.shape[-1], weights[..., 0].size) <= _NARROW:
        return None
    return MuonDimensionNumbers(tuple(range(weights.ndim - 1)), weights.ndim - 1)
