"""The one training loop: any loss, resumable, with the same result whether or not it is broken."""

import contextlib
import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from kinet_jax import devices, processes
from kinet_jax.compiling import hasty_jit
from kinet_jax.errors import KinetError
from kinet_jax.training import checkpoints, optimiser
from kinet_jax.training.log import Log
from kinet_jax.training.prefetch import BLOCK, prefetched
from kinet_jax.training.step import LossFn, State
from kinet_jax.training.stepping import stepper

_LOG_EVERY = 50
_SECONDS_BETWEEN_CHECKPOINTS = 20


@dataclasses.dataclass(frozen=True)
class Stage:
    """One optimisation. `name` names its checkpoint folder, its log and its progress bar."""

    name: str
    steps: int
    learning_rate: float
    seed: int


def fit(
    run: Path,
    stage: Stage,
    loss: LossFn,
    params: Any,
    sample: Callable[[np.random.Generator], Any],
    separable: bool = False,
) -> Any:
    """Minimises `loss(params, batch, key)` over batches from `sample`, and returns the params.

    Batches and keys derive from the step number, so a resumed stage repeats an unbroken one, on
    any number of devices. Each batch is split over them all by its first axis, but `loss` sees it
    whole, unless it is `separable` as `stepper` has it. `sample` runs in a thread, a few steps
    ahead. In a job, every process calls this.
    """
    method = optimiser.make(stage.steps, stage.learning_rate)

    def draw(step: int) -> Any:
        return sample(np.random.default_rng([stage.seed, step]))

    with checkpoints.opened(run, stage.name) as saved:
        fresh = jax.device_get(State(params, hasty_jit(method.init)(params)))
        # Accelerators may round the starting weights differently, and the copies must be equal.
        first, state = saved.restore(processes.gather(fresh)[0])
        state = devices.replicate(state)
        steps, saved_at, previous = range(first, stage.steps), time.monotonic(), None
        with (
            contextlib.closing(Log(run, stage.name)) as log,
            prefetched(draw, steps) as batches,
            stepper(loss, method, stage.seed, separable) as advance,
        ):
            for step in tqdm(steps, stage.name, stage.steps, initial=first, mininterval=1):
                with log.waiting():
                    batch = next(batches)
                state, diagnostics = advance(state, batch, step)
                # Running further ahead of the devices would pass for waiting for data.
                if (step - first) % BLOCK == 0:
                    jax.block_until_ready(previous)
                previous, done = diagnostics, step + 1
                if done % _LOG_EVERY and done < stage.steps:
                    continue
                snapshot, diagnostics = jax.device_get((state, diagnostics))
                if not all(np.isfinite(x).all() for x in jax.tree.leaves((diagnostics, snapshot))):
                    raise KinetError(
                        f"the {stage.name} loss is not finite at step {done}; "
                        f"the last good checkpoint stays in {saved.folder}"
                    )
                log.write(done, diagnostics)
                due = time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS
                if done == stage.steps or any(processes.gather(due)):
                    saved.save(done, snapshot)
                    saved_at = time.monotonic()
    return jax.device_get(state.params)
