"""Times LeWM's planner with random weights, and prints one JSON object.

It runs in the peer's interpreter, which need not have this project's dependencies:
`python -m experiments.speed.lewm DEVICE ITERATIONS`. The sizes are those of LeWM's published
configuration (github.com/lucas-maes/le-wm).
"""

import importlib.metadata
import json
import resource
import sys
import time
from typing import Any

_EMBEDDING, _HIDDEN, _HISTORY = 192, 2048, 3
_SAMPLES, _ELITES, _HORIZON = 300, 30, 5
_ACTION_SIZE, _ACTION_BLOCK = 2, 5


def measure(device: str, iterations: int) -> dict[str, Any]:
    # By name, so that a type checker does not wade through torch.
    torch, gymnasium, swm, lewm, layers = map(
        importlib.import_module,
        (
            "torch",
            "gymnasium",
            "stable_worldmodel",
            "stable_worldmodel.wm.lewm.lewm",
            "stable_worldmodel.wm.lewm.module",
        ),
    )
    sizes = dict.fromkeys(("input_dim", "hidden_dim", "output_dim"), _EMBEDDING)
    model = lewm.LeWM(
        encoder=None,
        predictor=layers.Predictor(
            num_frames=_HISTORY, depth=6, heads=16, dim_head=64, mlp_dim=_HIDDEN, **sizes
        ),
        action_encoder=layers.Embedder(_ACTION_SIZE * _ACTION_BLOCK, emb_dim=_EMBEDDING),
        pred_proj=layers.MLP(_EMBEDDING, _HIDDEN, _EMBEDDING, torch.nn.BatchNorm1d),
    )
    model = model.to(device).eval()

    def plan(iterations: int) -> float:
        solver = swm.solver.CEMSolver(
            model, num_samples=_SAMPLES, n_steps=iterations, topk=_ELITES, device=device
        )
        solver.configure(
            action_space=gymnasium.spaces.Box(-1, 1, (1, _ACTION_SIZE)),
            n_envs=1,
            config=swm.PlanConfig(_HORIZON, _HORIZON, action_block=_ACTION_BLOCK),
        )
        # Given both embeddings, the model reads no picture: the encoder's time is left out.
        seen = {name: torch.randn(1, 1, _EMBEDDING) for name in ("emb", "goal_emb")}
        seen |= {name: torch.zeros(1, 1, 3, 1, 1) for name in ("pixels", "goal")}
        began = time.perf_counter()
        solver.solve(seen)["actions"].cpu()
        return time.perf_counter() - began

    plan(1)
    versions = {name: importlib.metadata.version(name) for name in ("stable-worldmodel", "torch")}
    return {
        "seconds": plan(iterations),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "note": f"{_SAMPLES} samples, {iterations} iterations, {_HORIZON} steps ahead; "
        f"{sum(each.numel() for each in model.parameters()) / 1e6:.1f} M weights; "
        + ", ".join(map(" ".join, versions.items())),
    }


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
