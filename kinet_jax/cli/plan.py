"""Choose the next push from a picture and a goal picture; prints one JSON object.

Places and lengths are in the unit and frame of the training data's actions.
"""

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from kinet_jax import run_files
from kinet_jax.cli import cache
from kinet_jax.errors import KinetError, require_at_least
from kinet_jax.planning.config import PlanConfig

if TYPE_CHECKING:
    from kinet_jax.planning.exported import FirstDecision


@dataclasses.dataclass(frozen=True)
class Options:
    run: Path  # The folder of a run, or pretrained:top or pretrained:angled.
    image: Path  # The camera's frame now, as large as those of the training recording.
    goal: Path  # Its frame with every thing where it should be.
    num_keypoints: int | None = None  # Room for more things; unset, as in training.
    seed: int = 0  # The same seed and pictures give the same push.
    config: PlanConfig = dataclasses.field(default_factory=PlanConfig)

    def __post_init__(self) -> None:
        require_at_least(self, seed=0)


def run(options: Options) -> None:
    image, goal = read_frame(options.image), read_frame(options.goal)
    planner = _open(options)
    height, width = planner.preprocessing.raw_shape
    for path, frame in ((options.image, image), (options.goal, goal)):
        if frame.shape[:2] != (height, width):
            raise KinetError(
                f"{path} is {frame.shape[1]} x {frame.shape[0]}, but the run's camera gives "
                f"{width} x {height}"
            )
    step = planner.act(image, goal, options.seed)
    keypoints = _describe(step.plan)
    print(
        json.dumps({"action": step.action.tolist(), "status": step.status, "keypoints": keypoints})
    )


def _open(options: Options) -> "FirstDecision":
    """The run's planner. From the cache, it spares importing the model and tracing the search."""
    import jax

    from kinet_jax.planning import exported

    def export() -> bytes:
        from kinet_jax import runs

        return exported.export(runs.open_run(options.run, options.num_keypoints), options.config)

    # Only a run that `open_run` has accepted, byte for byte, is found again.
    files = [
        run_files.locate(options.run) / name for name in (run_files.MANIFEST, run_files.WEIGHTS)
    ]
    device = jax.default_backend(), jax.devices()[0].device_kind
    settings = options.config, options.num_keypoints, device
    return exported.FirstDecision(cache.cached(export, settings, files))


def read_frame(path: Path) -> np.ndarray:
    """Any picture that Pillow opens, as uint8 [H, W, 3]."""
    try:
        with Image.open(path) as image:
            if image.mode.startswith("I;16"):  # Pillow's conversion would clip these to white.
                return np.dstack([np.asarray(image) >> 8] * 3).astype(np.uint8)
            # By way of RGBA, since a palette with transparency warns otherwise.
            return np.asarray(image.convert("RGBA").convert("RGB"))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or error
        raise KinetError(f"cannot read {path} as a picture: {reason}") from error


def _describe(plan: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """Each keypoint that is present; its goal is None if the goal picture lacks it."""
    described = []
    for index in np.flatnonzero(plan["keypoints.present"]):
        goal = {
            "position": plan["target.position"][index].tolist(),
            "turn": float(plan["target.angle"][index] - plan["keypoints.angle"][index]),
            "error": float(plan["errors"][index]),
        }
        position, matched = plan["keypoints.position"][index], plan["target.present"][index]
        described.append({"position": position.tolist(), "goal": goal if matched else None})
    return described
