"""Runs train steps on the hardware at hand: over all devices, or on a CPU's cores."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import optax

from kinet_jax import devices, threads
from kinet_jax.compiling import quick_jit
from kinet_jax.training.step import Diagnostics, LossFn, State, descend, differentiate, train_step

# (state, batch, step number) -> the next state. The state that is passed in is used up.
Advance = Callable[[State, Any, int], tuple[State, Diagnostics]]

_PARTS = 2  # The same on any number of cores, so that they all round alike.


@contextlib.contextmanager
def stepper(
    loss: LossFn, optimiser: optax.GradientTransformation, seed: int, separable: bool
) -> Iterator[Advance]:
    """A `separable` loss is a plain mean over an even number of examples, and ignores its key."""
    key = jax.random.key(seed)

    @functools.partial(quick_jit, donate_argnums=0)
    def on_devices(state: State, batch: Any, step: int) -> tuple[State, Diagnostics]:
        batch, step_key = devices.split(batch), jax.random.fold_in(key, step)
        *after, diagnostics = train_step(loss, optimiser, *state, batch, step_key)
        return devices.whole((State(*after), diagnostics))

    if not separable or jax.default_backend() != "cpu" or jax.device_count() > 1:
        yield on_devices
        return

    of_part = jax.jit(functools.partial(differentiate, loss, key=key))

    @functools.partial(quick_jit, donate_argnums=0)
    def combine(state: State, parts: list) -> tuple[State, Diagnostics]:
        gradients, diagnostics = jax.tree.map(lambda *each: sum(each) / _PARTS, *parts)
        return descend(optimiser, state, gradients), diagnostics

    def on_threads(state: State, batch: Any, _: int) -> tuple[State, Diagnostics]:
        def work(index: int) -> Any:
            part = jax.tree.map(lambda field: np.split(field, _PARTS)[index], batch)
            return jax.block_until_ready(of_part(state.params, part))

        return combine(state, list(pool.map(work, range(_PARTS))))

    with ThreadPoolExecutor(min(_PARTS, threads.cores()), "kinet") as pool:
        yield on_threads
