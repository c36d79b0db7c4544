"""An episode's first decision as bytes, which run with JAX alone and without tracing.

The programs are `Planner.act`'s own, and stay apart as they are there: fused into one, or with the
weights as constants, they would round differently.
"""

import dataclasses
import io
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from kinet_jax.compiling import quick_jit
from kinet_jax.data.preprocessing import Preprocessing
from kinet_jax.planning import guards

if TYPE_CHECKING:
    from kinet_jax.planning.config import PlanConfig
    from kinet_jax.runs import Run


class Decision(NamedTuple):
    action: np.ndarray
    status: str
    plan: dict[str, np.ndarray]  # `Step.plan`'s arrays by path, such as "target.position".


def export(run: "Run", config: "PlanConfig") -> bytes:
    """What `FirstDecision` opens, on a machine with the same JAX and the same kind of device."""
    from kinet_jax.model import world
    from kinet_jax.planning import planner, progress

    state = run.model, planner.fresh(run.model, config)
    image = jax.ShapeDtypeStruct((*run.preprocessing.shape, 3), np.uint8)
    seeds = jax.ShapeDtypeStruct((2,), np.uint32)

    def look(state: tuple, goal: jax.Array) -> list[jax.Array]:
        return jax.tree.leaves(world.look(state[0], goal))

    def decide(state: tuple, image: jax.Array, goal: Any, seeds: jax.Array) -> tuple:
        plan = planner.decide(state[0], image, goal, state[1], seeds, config)
        named = {
            jax.tree_util.keystr(path, simple=True, separator="."): field
            for path, field in jax.tree.leaves_with_path(plan)
        }
        return named, plan.memory.gallery.most

    goal = jax.eval_shape(world.look, run.model, image)
    facts = {"preprocessing": dataclasses.asdict(run.preprocessing), "statuses": progress.STATUSES}
    arrays: dict[str, Any] = {
        "look": _serialise(look, state, image),
        "decide": _serialise(decide, state, image, goal, seeds),
        "facts": np.array(json.dumps(facts)),
        **({} if run.view is None else {"view": run.view}),
        **{f"state/{index}": leaf for index, leaf in enumerate(jax.tree.leaves(state))},
    }
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    return file.getvalue()


def _serialise(function: Callable[..., Any], *arguments: Any) -> np.ndarray:
    """A function of the arguments' leaves, since their classes would need importing."""
    leaves, tree = jax.tree.flatten(arguments)
    flat = jax.jit(lambda *leaves: function(*jax.tree.unflatten(tree, leaves)))
    return np.frombuffer(jax.export.export(flat)(*leaves).serialize(), np.uint8)


class FirstDecision:
    """Decides as a new `Planner` does."""

    def __init__(self, exported: bytes):
        arrays = dict(np.load(io.BytesIO(exported)))
        facts = json.loads(arrays["facts"].item())
        self.preprocessing = Preprocessing.from_json(facts["preprocessing"])
        self._statuses, self._view = facts["statuses"], arrays.get("view")
        self._state = [leaf for name, leaf in arrays.items() if name.startswith("state/")]
        self._look, self._decide = (
            quick_jit(jax.export.deserialize(bytearray(arrays[name])).call)
            for name in ("look", "decide")
        )

    def act(self, image: np.ndarray, goal: np.ndarray, seed: int) -> Decision:
        """Decides on raw frames, uint8 [H, W, 3]."""
        image, goal = self.preprocessing(image), self.preprocessing(goal)
        guards.check_camera(self._view, image)
        wanted, seeds = self._look(*self._state, goal), np.array([seed, 1], np.uint32)
        plan, seen = jax.device_get(self._decide(*self._state, image, *wanted, seeds))
        guards.check_room(int(seen), len(plan["errors"]))
        return Decision(plan["action"], self._statuses[plan["status"]], plan)
