"""The jobs of each part of the results, most important first."""

import itertools
import typing
from pathlib import Path

from experiments import ablations, contenders, figures, jobs, measurements
from experiments.jobs import Job, Result
from experiments.options import Options, Part, View
from kinet_jax.evaluation import trials
from kinet_jax.sim.config import SceneConfig

_VIEWS: tuple[View, ...] = typing.get_args(View)
_TRIVIAL = (contenders.NOTHING, contenders.RANDOM)
_BASELINES = {"top": ("forwinv", "visin", "in", "paper"), "angled": ("forwinv", "visin", "in")}
_TEN_OBJECT_KEYPOINTS = 14


def all_parts(options: Options) -> dict[Part, dict[str, Job]]:
    """Each part's jobs, under the keys that their results have in results.json."""
    return {
        "table2": _table2(options),
        "table1": _table1(options),
        "ablations": ablations.comparisons(options),
        "ten_objects": _ten_objects(options),
        "figure2": _figure2(options),
        "futures": {view: measurements.futures(options, view) for view in _VIEWS},
        "pictures": {
            "animation": figures.animation(options),
            **{f"graph/{view}": figures.inferred_graph(options, view) for view in _VIEWS},
            **{f"plans/{view}": figures.planning_strips(options, view) for view in _VIEWS},
            "tsne": figures.node_features(options),
        },
        "training": {
            f"{view}/{each.name}": each.needs[0]
            for view in _VIEWS
            for each in _learners(options, view)
        },
    }


def _learners(options: Options, view: View) -> list[contenders.Contender]:
    baselines = (contenders.baseline(options, name, view) for name in _BASELINES[view])
    return [contenders.kinet(options, view), *baselines]


def _table1(options: Options) -> dict[str, Job]:
    return {
        f"{view}/{each.name}": measurements.predictions(options, each, view)
        for view in _VIEWS
        for each in [*_learners(options, view), contenders.NOTHING]
    }


def _table2(options: Options) -> dict[str, Job]:
    # The trivial policies see nothing, so their trials serve both views.
    rows: list[tuple[str, contenders.Contender, View]] = [
        *((view, contenders.kinet(options, view), view) for view in _VIEWS),
        *((each.name, each, "top") for each in _TRIVIAL),
    ]
    return {
        f"{key}/{scene.shapes}/{scene.num_objects}": measurements.cell(options, contender, scene)
        for (key, contender, view), count in itertools.product(rows, (3, 1, 2, 4, 5))
        for scene in (SceneConfig(count, "train", view), SceneConfig(count, "unseen", view))
    }


def _ten_objects(options: Options) -> dict[str, Job]:
    size = options.ten_object_trials, options.ten_object_pushes
    loops = {
        each.name: measurements.closed_loop(options, each, SceneConfig(10), *size)
        for each in (contenders.kinet(options, "top", _TEN_OBJECT_KEYPOINTS), *_TRIVIAL)
    }
    pushes = min(options.trial_pushes, options.ten_object_pushes)

    def early(folder: Path) -> Result:
        return trials.summarise(jobs.load(loops["kinet"]), pushes)

    summary = Job(options.out, "ten-objects-early", early, pushes, (loops["kinet"],))
    return {"kinet/early": summary} | loops


def _figure2(options: Options) -> dict[str, Job]:
    size = options.baseline_trials, options.baseline_pushes
    loops = {
        each.name: measurements.closed_loop(options, each, SceneConfig(), *size)
        for each in [*_learners(options, "top"), contenders.RANDOM]
    }
    return loops | {"chart": figures.distance_curves(options, loops)}
