"""Every model behind one interface: what it needs trained, how it predicts and how it plans."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from experiments import jobs, trainings
from experiments.baselines import forecasts, forwinv, interaction, literal, policies
from experiments.baselines.forecasts import Episodes
from experiments.jobs import Job
from experiments.options import Options, View
from kinet_jax import runs
from kinet_jax.evaluation import prediction, trials
from kinet_jax.evaluation.trials import Policy
from kinet_jax.model.world import Model
from kinet_jax.sim.camera import place_camera
from kinet_jax.sim.config import SceneConfig
from kinet_jax.training.config import TrainConfig


class Contender(NamedTuple):
    name: str
    needs: tuple[Job, ...]  # Its own training comes first.
    policy: Callable[[], Policy]
    forecast: Callable[[Episodes], list[np.ndarray]]  # As `prediction.score` takes them.


def _stay(episodes: Episodes) -> list[np.ndarray]:
    steps = max(prediction.HORIZONS) + 1
    return [np.repeat(truth.poses[:-1, None, :, :2], steps, axis=1) for _, truth in episodes]


NOTHING = Contender("nothing", (), lambda: trials.do_nothing, _stay)
RANDOM = Contender("random", (), lambda: trials.random_pushes, _stay)


def kinet(options: Options, view: View, num_keypoints: int | None = None) -> Contender:
    run = trainings.kinet(options, view)
    return _world_model(options, "kinet", (run,), lambda: runs.load(run.folder, num_keypoints))


def variant(options: Options, name: str, config: TrainConfig) -> Contender:
    """The top view's KINet with its dynamics trained under `config`."""
    if config == options.train:
        return kinet(options, "top")
    training = trainings.retrained(options, name, config)
    needs = training, trainings.kinet(options, "top")
    return _world_model(options, name, needs, lambda: jax.device_put(jobs.load(training)))


def _world_model(
    options: Options, name: str, needs: tuple[Job, ...], load: Callable[[], Model]
) -> Contender:
    """The last of `needs` is the run that knows the preprocessing."""

    def policy() -> Policy:
        run = runs.open_run(needs[-1].folder)._replace(model=load())
        return trials.PlannerPolicy(run, options.plan)

    def forecast(episodes: Episodes) -> list[np.ndarray]:
        model, key = load(), jax.random.key(0)
        return [prediction.foresee(model, *episode, key).forecast for episode in episodes]

    return Contender(name, needs, policy, forecast)


def baseline(options: Options, name: str, view: View) -> Contender:
    """The one named "forwinv", "in", "visin" or "paper"."""
    training, run = trainings.baseline(options, name, view), trainings.kinet(options, view)
    camera, has_states = place_camera(SceneConfig(camera=view)), name in ("in", "visin")

    def policy() -> Policy:
        params = jobs.load(training)
        if has_states:
            return policies.state_policy(params, camera, runs.load(run.folder), options.plan)
        decide = forwinv.decide if name == "forwinv" else literal.decide
        return policies.image_policy(decide, params, camera, options.plan)

    def forecast(episodes: Episodes) -> list[np.ndarray]:
        params = jobs.load(training)
        if name == "paper":
            return forecasts.from_keypoints(params, camera, episodes)
        predictor = interaction.forecast if has_states else forwinv.forecast
        return forecasts.from_true_centres(predictor, params, camera, episodes)

    return Contender(name, (training, run) if has_states else (training,), policy, forecast)
