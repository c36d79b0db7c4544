"""The latest checkpoint of one stage of training."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import chex
import jax
import numpy as np
import optax
from orbax.checkpoint import v1 as orbax

from kinet_jax.errors import KinetError
from kinet_jax.training.step import State


class Checkpoints(NamedTuple):
    store: orbax.training.Checkpointer
    folder: Path

    def restore(self, fresh: State) -> tuple[int, State]:
        """The number of steps that are done, and the state after them."""
        if (latest := self.store.latest) is None:
            return 0, fresh
        try:
            saved: Any = jax.device_get(self.store.load(latest.step))
            params = _shaped_as(fresh.params, saved["params"])
            if "optimiser" in saved:
                return latest.step, State(params, _shaped_as(fresh.moments, saved["optimiser"]))
        except Exception as error:  # Orbax passes on whatever its storage layer raises.
            raise KinetError(
                f"the checkpoint in {self.folder} is damaged; delete that folder to redo the stage"
            ) from error
        # Up to 0.2.0 a checkpoint held Adam's moments. These start anew, at the same step.
        return latest.step, State(
            params, optax.tree.set(fresh.moments, count=np.int32(latest.step))
        )

    def save(self, step: int, state: State) -> None:
        tree: Any = {"params": state.params, "optimiser": jax.tree.leaves(state.moments)}
        try:
            self.store.save(step, tree)
        except ValueError as error:  # How TensorStore reports a full disk.
            cause = str(error).splitlines()[0][:200]
            raise KinetError(f"cannot write a checkpoint to {self.folder}: {cause}") from error


@contextlib.contextmanager
def opened(run: Path, stage: str) -> Iterator[Checkpoints]:
    folder = (run / "checkpoints" / stage).absolute()
    keep_latest: Any = orbax.training.preservation_policies.LatestN(1)
    with orbax.training.Checkpointer(folder, preservation_policy=keep_latest) as store:
        yield Checkpoints(store, folder)


def _shaped_as(like: Any, saved: Any) -> Any:
    tree = jax.tree.unflatten(jax.tree.structure(like), jax.tree.leaves(saved))
    chex.assert_trees_all_equal_shapes(tree, like)
    return tree
