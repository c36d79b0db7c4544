"""KINet in JAX: a keypoint world model and a pushing planner.

Names load on first use, so that `kinet --help` does not wait for JAX.
"""

# ruff: noqa: F401  (The imports are for type checkers.)

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kinet_jax.errors import KinetError
    from kinet_jax.model.decoder import reconstruct
    from kinet_jax.model.keypoints import Keypoints
    from kinet_jax.model.losses import Transition, dynamics_loss, observe
    from kinet_jax.model.matching import graph_similarity, match
    from kinet_jax.model.stream import Scene, advance, see
    from kinet_jax.model.tracking import Past
    from kinet_jax.model.world import Model, encode, follow, predict, predict_with_edges, rollout
    from kinet_jax.planning.batched import plan_batch
    from kinet_jax.planning.config import PlanConfig
    from kinet_jax.planning.graph_mpc import plan
    from kinet_jax.planning.planner import Planner
    from kinet_jax.planning.progress import Memory
    from kinet_jax.planning.sampling import Problem, optimise
    from kinet_jax.planning.stream_mpc import Course, plan_streamed
    from kinet_jax.runs import load
    from kinet_jax.training.step import train_step

_HOMES = {
    "errors": ("KinetError",),
    "model.decoder": ("reconstruct",),
    "model.keypoints": ("Keypoints",),
    "model.losses": ("Transition", "dynamics_loss", "observe"),
    "model.matching": ("graph_similarity", "match"),
    "model.stream": ("Scene", "advance", "see"),
    "model.tracking": ("Past",),
    "model.world": ("Model", "encode", "follow", "predict", "predict_with_edges", "rollout"),
    "planning.batched": ("plan_batch",),
    "planning.config": ("PlanConfig",),
    "planning.graph_mpc": ("plan",),
    "planning.planner": ("Planner",),
    "planning.progress": ("Memory",),
    "planning.sampling": ("Problem", "optimise"),
    "planning.stream_mpc": ("Course", "plan_streamed"),
    "runs": ("load",),
    "training.step": ("train_step",),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
