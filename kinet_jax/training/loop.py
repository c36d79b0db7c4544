"""The one training loop: any loss, resumable, with the same result whether or not it is broken."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from orbax.checkpoint import v1 as orbax
from tqdm import tqdm

from kinet_jax import devices, processes
from kinet_jax.errors import KinetError
from kinet_jax.training.log import Log
from kinet_jax.training.prefetch import BLOCK, prefetched
from kinet_jax.training.step import Diagnostics, LossFn, train_step

_LOG_EVERY = 50
_SECONDS_BETWEEN_CHECKPOINTS = 20


@dataclasses.dataclass(frozen=True)
class Stage:
    """One optimisation. `name` names its checkpoint folder, its log and its progress bar."""

    name: str
    steps: int
    learning_rate: float
    seed: int


class _Checkpoints(NamedTuple):
    store: orbax.training.Checkpointer
    folder: Path

    def restore(self, state: Any) -> tuple[int, Any]:
        latest = self.store.latest
        if latest is None:
            return 0, state
        try:
            restored = self.store.load(latest.step, state)
        except Exception as error:  # Orbax passes on whatever its storage layer raises.
            raise KinetError(
                f"the checkpoint in {self.folder} is damaged; delete that folder to redo the stage"
            ) from error
        return latest.step, jax.device_get(restored)

    def save(self, step: int, state: Any) -> None:
        try:
            self.store.save(step, state)
        except ValueError as error:  # How TensorStore reports a full disk.
            cause = str(error).splitlines()[0][:200]
            raise KinetError(f"cannot write a checkpoint to {self.folder}: {cause}") from error


def fit(
    run: Path,
    stage: Stage,
    loss: LossFn,
    params: Any,
    sample: Callable[[np.random.Generator], Any],
) -> Any:
    """Minimises `loss(params, batch, key)` over batches from `sample`, and returns the params.

    Batches and keys derive from the step number, so a resumed stage repeats an unbroken one, on
    any number of devices. Each batch is split over them all by its first axis, but `loss` sees it
    whole. `sample` runs in a thread, a few steps ahead. In a job, every process calls this.
    """
    schedule = optax.warmup_cosine_decay_schedule(
        0, stage.learning_rate, stage.steps // 20, stage.steps, stage.learning_rate / 100
    )
    optimiser = optax.flatten(optax.chain(optax.clip_by_global_norm(1.0), optax.adam(schedule)))
    key = jax.random.key(stage.seed)

    @functools.partial(jax.jit, donate_argnums=0)
    def advance(state: Any, batch: Any, step: int) -> tuple[Any, Diagnostics]:
        batch, step_key = devices.split(batch), jax.random.fold_in(key, step)
        params, moments, diagnostics = train_step(
            loss, optimiser, state["params"], state["moments"], batch, step_key
        )
        return devices.whole(({"params": params, "moments": moments}, diagnostics))

    def draw(step: int) -> Any:
        return sample(np.random.default_rng([stage.seed, step]))

    folder = (run / "checkpoints" / stage.name).absolute()
    keep_latest: Any = orbax.training.preservation_policies.LatestN(1)
    with orbax.training.Checkpointer(folder, preservation_policy=keep_latest) as store:
        checkpoints = _Checkpoints(store, folder)
        fresh = jax.device_get({"params": params, "moments": jax.jit(optimiser.init)(params)})
        # Accelerators may round the starting weights differently, and the copies must be equal.
        first, state = checkpoints.restore(processes.gather(fresh)[0])
        state = devices.replicate(state)
        steps, saved_at, previous = range(first, stage.steps), time.monotonic(), None
        with contextlib.closing(Log(run, stage.name)) as log, prefetched(draw, steps) as batches:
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
                        f"the last good checkpoint stays in {folder}"
                    )
                log.write(done, diagnostics)
                due = time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS
                if done == stage.steps or any(processes.gather(due)):
                    checkpoints.save(done, snapshot)
                    saved_at = time.monotonic()
    return jax.device_get(state["params"])
