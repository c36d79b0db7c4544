"""Measure a run in the simulator, or offline with --data, and write a report.

The figures go to stdout as one JSON object. An earlier report is replaced; no other file is.
"""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Literal

from kinet_jax.cli.flags import UsageError
from kinet_jax.evaluation.config import EvaluateConfig


@dataclasses.dataclass(frozen=True)
class Options:
    run: Path  # The folder of a run, or pretrained:top or pretrained:angled.
    data: Path | None = None  # Evaluate on this data set's test split, with no simulator.
    report: Path | None = None  # The HTML file; unset, in the run's folder (a shipped run: here).
    num_objects: int | None = None  # Objects on the table; unset, as in training.
    shapes: Literal["train", "unseen"] | None = None  # Unset, as in training.
    num_keypoints: int | None = None  # Room for more things; unset, as in training.
    config: EvaluateConfig = dataclasses.field(default_factory=EvaluateConfig)


def run(options: Options) -> None:
    scene = {"num_objects": options.num_objects, "shapes": options.shapes}
    scene = {name: value for name, value in scene.items() if value is not None}
    if options.data and scene:
        raise UsageError(f"--{next(iter(scene))} sets the simulator's scene, so not with --data")

    from kinet_jax import runs
    from kinet_jax.evaluation import report

    opened = runs.open_run(options.run, options.num_keypoints)
    name = "report_offline.html" if options.data else "report.html"
    path = options.report or report.default_path(opened.folder, name)
    if options.data:
        from kinet_jax.data.store import Dataset
        from kinet_jax.evaluation import offline

        results = offline.evaluate(opened, Dataset(options.data), options.config, path)
        print(*results["notes"], results["verdict"]["text"], sep="\n", file=sys.stderr)
    else:
        from kinet_jax.evaluation import closed_loop

        if (options.num_objects or 0) > (room := opened.model.config.num_keypoints):
            print(f"only {room} objects can be seen; raise --num_keypoints", file=sys.stderr)
        results = closed_loop.evaluate(opened, options.config, path, **scene)
    print(json.dumps({"run": str(options.run), "report": str(path), **results}, indent=2))
