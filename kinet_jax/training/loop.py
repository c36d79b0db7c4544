"""The one training loop: any loss, resumable, with the same result whether or not it is broken."""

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
from tensorboardX import SummaryWriter
from tqdm import tqdm

from kinet_jax.errors import KinetError
from kinet_jax.training.step import LossFn, train_step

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

    Batches and keys derive from the step number, so a resumed stage repeats an unbroken one.
    """
    schedule = optax.warmup_cosine_decay_schedule(
        0, stage.learning_rate, stage.steps // 20, stage.steps, stage.learning_rate / 100
    )
    optimiser = optax.flatten(optax.chain(optax.clip_by_global_norm(1.0), optax.adam(schedule)))
    key = jax.random.key(stage.seed)

    @functools.partial(jax.jit, donate_argnums=0)
    def advance(state: Any, batch: Any, step: int) -> tuple[Any, dict[str, jax.Array]]:
        params, moments, diagnostics = train_step(
            loss, optimiser, state["params"], state["moments"], batch, jax.random.fold_in(key, step)
        )
        return {"params": params, "moments": moments}, diagnostics

    folder = (run / "checkpoints" / stage.name).absolute()
    keep_latest: Any = orbax.training.preservation_policies.LatestN(1)
    with (
        orbax.training.Checkpointer(folder, preservation_policy=keep_latest) as store,
        SummaryWriter(str(run / "logs" / stage.name)) as log,
    ):
        checkpoints = _Checkpoints(store, folder)
        fresh = jax.device_get({"params": params, "moments": optimiser.init(params)})
        first, state = checkpoints.restore(fresh)
        saved_at = time.monotonic()
        steps = range(first, stage.steps)
        for step in tqdm(steps, stage.name, stage.steps, initial=first, mininterval=1):
            batch = sample(np.random.default_rng([stage.seed, step]))
            state, diagnostics = advance(state, batch, step)
            done = step + 1
            if done % _LOG_EVERY and done < stage.steps:
                continue
            if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((diagnostics, state))):
                raise KinetError(
                    f"the {stage.name} loss is not finite at step {done}; "
                    f"the last good checkpoint stays in {folder}"
                )
            for name, value in diagnostics.items():
                log.add_scalar(f"{stage.name}/{name}", float(value), done)
            if done == stage.steps or time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
                checkpoints.save(done, state)
                saved_at = time.monotonic()
    return jax.device_get(state["params"])
