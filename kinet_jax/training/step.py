"""The pure train step, and its two halves."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import optax

Diagnostics = dict[str, jax.Array]
LossFn = Callable[[Any, Any, jax.Array], tuple[jax.Array, Diagnostics]]


class State(NamedTuple):
    params: Any
    moments: optax.OptState


def differentiate(loss: LossFn, params: Any, batch: Any, key: jax.Array) -> tuple[Any, Diagnostics]:
    """The gradients of `loss(params, batch, key)`; the diagnostics gain the total, as "loss"."""
    (value, diagnostics), gradients = jax.value_and_grad(loss, has_aux=True)(params, batch, key)
    return gradients, diagnostics | {"loss": value}


def descend(optimiser: optax.GradientTransformation, state: State, gradients: Any) -> State:
    updates, moments = optimiser.update(gradients, state.moments, state.params)
    return State(optax.apply_updates(state.params, updates), moments)


def train_step(
    loss: LossFn,
    optimiser: optax.GradientTransformation,
    params: Any,
    optimiser_state: optax.OptState,
    batch: Any,
    key: jax.Array,
) -> tuple[Any, optax.OptState, Diagnostics]:
    """One update on `loss(params, batch, key)`; the diagnostics gain the total, as "loss"."""
    gradients, diagnostics = differentiate(loss, params, batch, key)
    return *descend(optimiser, State(params, optimiser_state), gradients), diagnostics
