"""The pure train step."""

from collections.abc import Callable
from typing import Any

import jax
import optax

Diagnostics = dict[str, jax.Array]
LossFn = Callable[[Any, Any, jax.Array], tuple[jax.Array, Diagnostics]]


def train_step(
    loss: LossFn,
    optimiser: optax.GradientTransformation,
    params: Any,
    optimiser_state: optax.OptState,
    batch: Any,
    key: jax.Array,
) -> tuple[Any, optax.OptState, Diagnostics]:
    """One update on `loss(params, batch, key)`; the diagnostics gain the total, as "loss"."""
    (value, diagnostics), gradients = jax.value_and_grad(loss, has_aux=True)(params, batch, key)
    updates, optimiser_state = optimiser.update(gradients, optimiser_state, params)
    return optax.apply_updates(params, updates), optimiser_state, diagnostics | {"loss": value}
