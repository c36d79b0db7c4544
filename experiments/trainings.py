"""The jobs that make data sets and train models."""

import dataclasses
import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from experiments import jobs
from experiments.baselines import forwinv, interaction, literal
from experiments.baselines.examples import Pool
from experiments.jobs import Job, Result
from experiments.options import Options, View
from kinet_jax import runs
from kinet_jax.data.store import Dataset
from kinet_jax.sim.camera import place_camera
from kinet_jax.sim.config import GenerateConfig, SceneConfig
from kinet_jax.sim.generate import generate
from kinet_jax.training import dynamics, transitions
from kinet_jax.training.config import TrainConfig
from kinet_jax.training.loop import Stage
from kinet_jax.training.train import train

_BASELINES: dict[str, Callable[..., Any]] = {
    "forwinv": forwinv.train,
    "in": functools.partial(interaction.train, visual=False),
    "visin": functools.partial(interaction.train, visual=True),
    "paper": literal.train,
}


def _timed(work: Callable[[Path], Result]) -> Callable[[Path], Result]:
    """Adds the CPU time of a training; it is None if some of that was spent by another process."""

    def timed(folder: Path) -> Result:
        resumed, began = folder.exists(), time.process_time()
        result = work(folder)
        return result | {"cpu_seconds": None if resumed else time.process_time() - began}

    return timed


def data(options: Options, view: View) -> Job:
    """The two views show the same episodes."""
    scene = SceneConfig(camera=view)
    config = GenerateConfig(scene, options.episodes, options.pushes, options.train.seed)

    def work(folder: Path) -> Result:
        return {"fingerprint": generate(folder, config).fingerprint}

    return Job(options.out, f"data-{view}", work, config, home=options.out / view / "data")


def kinet(options: Options, view: View) -> Job:
    source = data(options, view)

    def work(folder: Path) -> Result:
        return {"validation": train(Dataset(source.folder), folder, options.train).validation}

    home = options.out / view / "run"
    return Job(options.out, f"train-kinet-{view}", _timed(work), options.train, (source,), home)


def baseline(options: Options, name: str, view: View) -> Job:
    """Saves the weights of "forwinv", "in", "visin" or "paper"."""
    view = "top" if name == "in" else view  # IN sees no images, so one serves both views.
    source, most = data(options, view), options.train.max_pushes
    steps = getattr(options, f"{name}_steps")
    stage = Stage(name, steps, options.baseline_learning_rate, options.train.seed)

    def work(folder: Path) -> Result:
        pool = Pool(Dataset(source.folder), most, stage.seed)
        camera = place_camera(SceneConfig(camera=view))
        jobs.save(folder, _BASELINES[name](folder, stage, pool, camera))
        return {"steps": steps}

    return Job(options.out, f"train-{name}-{view}", _timed(work), (stage, most), (source,))


def retrained(options: Options, name: str, config: TrainConfig) -> Job:
    """Saves the top view's model with only its dynamics trained anew, under `config`."""
    run, pool = kinet(options, "top"), _keypoint_pool(options)

    def work(folder: Path) -> Result:
        model = dataclasses.replace(runs.load(run.folder), config=config.model)
        stage = Stage("dynamics", config.dynamics_steps, config.learning_rate, config.seed)
        model = dynamics.train_dynamics(
            folder, stage, model, jobs.load(pool), config.contrastive_weight
        )
        jobs.save(folder, jax.device_get(model))
        return {"steps": stage.steps}

    return Job(options.out, f"train-{name}", _timed(work), config, (run, pool))


def _keypoint_pool(options: Options) -> Job:
    source, run = data(options, "top"), kinet(options, "top")

    def work(folder: Path) -> Result:
        dataset = Dataset(source.folder)
        episodes = dataset.training_order(options.train.seed)
        model = runs.load(run.folder)
        pool = transitions.gather(model, dataset, episodes, options.train.max_pushes)
        jobs.save(folder, pool)
        return {"pushes": len(pool.push)}

    return Job(options.out, "keypoint-pool", work, needs=(source, run))
