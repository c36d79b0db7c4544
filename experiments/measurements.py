"""The jobs that score a contender: on held-out pushes, and in closed loop."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from experiments import jobs, trainings
from experiments.contenders import Contender
from experiments.jobs import Job, Result
from experiments.options import Options, View
from kinet_jax import runs
from kinet_jax.data.store import Dataset, Episode, Truth
from kinet_jax.evaluation import metrics, prediction, trials
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.tables import Tables


def held_out(options: Options, view: View) -> Iterator[tuple[Episode, Truth]]:
    dataset = Dataset(trainings.data(options, view).folder)
    for index in dataset.split("test")[: options.test_episodes]:
        yield dataset.episode(index), dataset.truth(index)


def tables(scene: SceneConfig, numbers: Sequence[int]) -> Tables:
    """The tables of the numbered trials; every contender meets the same ones."""
    return Tables(scene, numbers, trials.TRIAL_STREAM)


def predictions(options: Options, contender: Contender, view: View) -> Job:
    """Open-loop errors. Saves each episode's one-step error in mm, NaN where nothing moved."""

    def work(folder: Path) -> Result:
        forecasts = contender.forecast(held_out(options, view))
        truths = [truth for _, truth in held_out(options, view)]
        errors = [
            prediction.score([forecast], [truth], (1,))["1"]["moved_mm"]
            for forecast, truth in zip(forecasts, truths, strict=True)
        ]
        jobs.save(folder, np.array([error["value"] if error else np.nan for error in errors]))
        return {
            "episodes": len(truths),
            "objects_seen": metrics.mean([~np.isnan(each[:, 0, :, 0]) for each in forecasts]),
            "after_pushes": prediction.score(forecasts, truths),
        }

    needs = (trainings.data(options, view), *contender.needs)
    return Job(options.out, f"predict-{contender.name}-{view}", work, options.test_episodes, needs)


def closed_loop(
    options: Options, contender: Contender, scene: SceneConfig, count: int, pushes: int
) -> Job:
    """The task's metrics on `count` trials. Saves the `Trials`."""
    cell = f"{scene.camera}-{scene.shapes}-{scene.num_objects}"
    name = f"trials-{contender.name}-{cell}-{count}x{pushes}"

    def work(folder: Path) -> Result:
        outcome = trials.run_trials(tables(scene, range(count)), contender.policy(), pushes, name)
        jobs.save(folder, outcome)
        return trials.summarise(outcome)

    return Job(options.out, name, work, options.plan if contender.needs else None, contender.needs)


def cell(options: Options, contender: Contender, scene: SceneConfig) -> Job:
    """`closed_loop` at the size of a cell of Table 2."""
    return closed_loop(options, contender, scene, options.trials, options.trial_pushes)


def futures(options: Options, view: View) -> Job:
    """The spread of KINet's sampled futures against its real error."""
    run = trainings.kinet(options, view)

    def work(folder: Path) -> Result:
        scores = prediction.evaluate(runs.load(run.folder), held_out(options, view))
        return scores["futures"] or {}

    return Job(options.out, f"futures-{view}", work, options.test_episodes, (run,))
