"""Measure a run in the simulator, in a Gymnasium --env or on --data, and write a report.

The figures go to stdout as one JSON object. An earlier report is replaced; no other file is.
"""

import contextlib
import dataclasses
import json
import sys
from pathlib import Path
from typing import Any, Literal

from kinet_jax.cli.flags import UsageError
from kinet_jax.evaluation.config import EvaluateConfig


@dataclasses.dataclass(frozen=True)
class Options:
    run: Path  # The folder of a run, or pretrained:top or pretrained:angled.
    data: Path | None = None  # Evaluate on this data set's test split, with no simulator.
    env: str | None = None  # Plan in this Gymnasium environment: Id, or package:Id.
    env_kwargs: str | None = None  # Its keyword arguments, as a JSON object.
    goal: Path | None = None  # Its observation at the goal, as a picture file.
    report: Path | None = None  # The HTML file; unset, in the run's folder (a shipped run: here).
    num_objects: int | None = None  # Objects on the table; unset, as in training.
    shapes: Literal["train", "unseen"] | None = None  # Unset, as in training.
    num_keypoints: int | None = None  # Room for more things; unset, as in training.
    config: EvaluateConfig = dataclasses.field(default_factory=EvaluateConfig)


def run(options: Options) -> None:
    scene = {"num_objects": options.num_objects, "shapes": options.shapes}
    scene = {name: value for name, value in scene.items() if value is not None}
    place = "data" if options.data else "env" if options.env else None
    if place and scene:
        raise UsageError(f"--{next(iter(scene))} sets the simulator's scene, so not with --{place}")
    env_settings = _env_settings(options)

    from kinet_jax import runs
    from kinet_jax.evaluation import report

    opened = runs.open_run(options.run, options.num_keypoints)
    name = {"data": "report_offline.html", "env": "report_env.html", None: "report.html"}[place]
    path = options.report or report.default_path(opened.folder, name)
    if options.data:
        from kinet_jax.data.store import Dataset
        from kinet_jax.evaluation import offline

        results = offline.evaluate(opened, Dataset(options.data), options.config, path)
        print(*results["notes"], results["verdict"]["text"], sep="\n", file=sys.stderr)
    elif options.env and options.goal:
        from kinet_jax.cli.plan import read_frame
        from kinet_jax.evaluation import environments, in_environment

        goal = read_frame(options.goal)
        # What an environment prints must not get into the JSON.
        with (
            contextlib.redirect_stdout(sys.stderr),
            environments.make(options.env, **env_settings) as env,
        ):
            results = in_environment.evaluate(opened, env, goal, options.config, path)
        results = {"env": options.env, "env_kwargs": env_settings, **results}
    else:
        from kinet_jax.evaluation import closed_loop

        if (options.num_objects or 0) > (room := opened.model.config.num_keypoints):
            print(f"only {room} objects can be seen; raise --num_keypoints", file=sys.stderr)
        results = closed_loop.evaluate(opened, options.config, path, **scene)
    print(json.dumps({"run": str(options.run), "report": str(path), **results}, indent=2))


def _env_settings(options: Options) -> dict[str, Any]:
    """Checks the flags that go with --env, and gives its keyword arguments."""
    if options.env and options.data:
        raise UsageError("--data evaluates offline, so not with --env")
    if options.env and not options.goal:
        raise UsageError("--env needs --goal, a picture of the environment at its goal")
    if not options.env and (options.goal or options.env_kwargs):
        raise UsageError("--goal and --env_kwargs go with --env")
    try:
        settings = json.loads(options.env_kwargs or "{}")
    except ValueError:
        settings = None
    if not isinstance(settings, dict):
        raise UsageError(f"--env_kwargs takes a JSON object, not '{options.env_kwargs}'")
    return settings
