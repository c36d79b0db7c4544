"""Time a decision through `Planner.act` and through `kinet plan`; prints one JSON object.

Run it as `python -m experiments.speed` on idle cores.
"""

import dataclasses
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from PIL import Image

from kinet_jax.cli import flags
from kinet_jax.errors import require_at_least
from kinet_jax.evaluation.trials import TRIAL_STREAM
from kinet_jax.planning.config import PlanConfig
from kinet_jax.planning.planner import Planner
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.tables import Tables

_COMPILATION = "/jax/core/compile/backend_compile_duration"


@dataclasses.dataclass(frozen=True)
class Options:
    run: Path = Path("pretrained:top")  # A run for the simulator's top view.
    decisions: int = 200  # Decisions to time, each on another frame.
    config: PlanConfig = dataclasses.field(default_factory=PlanConfig)

    def __post_init__(self) -> None:
        require_at_least(self, decisions=1)


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def _python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def run(options: Options) -> None:
    tables = Tables(SceneConfig(), [0], TRIAL_STREAM)
    goal, frames = tables.goal_images()[0], []
    for _ in range(options.decisions + 1):
        frames.append(tables.images()[0])
        tables.step(tables.random_actions())

    planner = Planner.load(options.run, options.config)
    first = _seconds(planner.act, frames[0], goal)
    events: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, duration_secs, **_: events.append(event)
    )
    times = 1000 * np.array([_seconds(planner.act, frame, goal) for frame in frames[1:]])

    with tempfile.TemporaryDirectory() as folder:
        command = ["-m", "kinet_jax", "plan", f"--run={options.run}"]
        for flag, frame in (("image", frames[0]), ("goal", goal)):
            Image.fromarray(frame).save(f"{folder}/{flag}.png")
            command.append(f"--{flag}={folder}/{flag}.png")
        _python(*command)
        again = _seconds(_python, *command)
    results = {
        "device": jax.devices()[0].device_kind,
        "first_decision_s": first,
        "median_decision_ms": np.median(times),
        "slowest_decision_ms": times.max(),
        "later_compilations": events.count(_COMPILATION),
        "second_kinet_plan_s": again,
        "import_jax_s": _seconds(_python, "-c", "import jax"),
    }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    flags.launch(Options, run)
