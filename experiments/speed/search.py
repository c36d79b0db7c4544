"""The planner's optimiser beside evosax's strategies: how soon each reaches the same cost."""

import dataclasses
import functools
import importlib.util
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

from experiments.speed import meters, scenes, strategies
from experiments.speed.options import Options
from experiments.speed.rows import Row
from kinet_jax import runs
from kinet_jax.compiling import quick_jit
from kinet_jax.model import world
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.world import Model
from kinet_jax.planning import graph_mpc, sampling, triage
from kinet_jax.planning.config import PlanConfig
from kinet_jax.planning.progress import Memory

# A cost this near the lowest, as a share of it, counts as reaching it. Otherwise a strategy would
# be charged for the many generations that bring its last small gain.
_NEAR = 0.01
_RATIO = "Our time to evosax's lowest cost, over evosax's"
_CANDIDATES, _REFINEMENTS = (0.5, 1, 2), (1, 2, 4)  # The first as shares of the planner's own.


class Scene(NamedTuple):
    keypoints: Keypoints
    goal: Keypoints
    occupied: jax.Array  # [H, W]
    key: jax.Array


def pose(predict: Callable, model: Model, scene: Scene, config: PlanConfig) -> tuple[Any, ...]:
    """The problem, state, guesses and key that `graph_mpc.decide` gives its optimiser."""
    posed = []

    def intercept(problem: Any, state: Any, guesses: jax.Array, _: Any, key: jax.Array) -> Any:
        posed.append((problem, state, guesses, key))
        return sampling.Solution(guesses[0], jnp.zeros(()))

    memory, step = Memory.fresh(model.config.num_keypoints), functools.partial(predict, model)
    with mock.patch.object(sampling, "optimise", intercept):
        graph_mpc.decide(
            model, scene.keypoints, scene.goal, memory, scene.key, config, step, scene.occupied
        )
    return posed[0]


@functools.partial(quick_jit, static_argnums=0)
def _ours(config: PlanConfig, model: Model, scene: Scene) -> jax.Array:
    problem, state, guesses, key = pose(triage.predict, model, scene, config)
    return sampling.optimise(problem, state, guesses, config, key).cost


@functools.partial(quick_jit, static_argnums=(0, 1, 2, 3), static_argnames="predict")
def _theirs(
    config: PlanConfig,
    name: str,
    population: int,
    most: int,
    model: Model,
    spread: jax.Array,
    generations: jax.Array,
    scene: Scene,
    predict: Callable = world.predict,
) -> jax.Array:
    return strategies.search(
        name, population, most, spread, generations, *pose(predict, model, scene, config)
    )


class _Tuned(NamedTuple):
    name: str
    population: int
    spread: float
    run: Callable[..., jax.Array]  # Of so many generations, a scene and perhaps `predict`.
    generations: int  # The most that the budget allows.
    first_s: float  # The call that compiled.


def measure(options: Options) -> Iterator[Row]:
    if not importlib.util.find_spec("evosax"):
        yield Row(_RATIO, unit="times", most=0.5, note="It needs `pip install evosax`")
        return
    model, count = runs.load(options.run), options.search_scenes
    everything = _scenes(model, count + count // 6)
    scored, tuning = everything[:count], everything[count:]
    tuned = [_tune(name, model, tuning, options) for name in options.strategies]
    curves = [_mean_cost(functools.partial(each.run, each.generations), scored) for each in tuned]
    lowest = min(curve[-1] for curve in curves)
    wanted = lowest + _NEAR * abs(lowest)

    rivals = []
    for each, curve in zip(tuned, curves, strict=True):
        reached = curve[-1] <= wanted
        generations = int(np.argmax(curve <= wanted)) if reached else each.generations
        stopped = functools.partial(each.run, generations)
        timing = _time(stopped, scored, each.first_s)
        if reached:
            # The planner's shortcut through the same model pays only for a large population.
            triaged = functools.partial(each.run, generations, predict=triage.predict)
            other = _time(triaged, scored, meters.seconds(functools.partial(triaged, scored[0])))
            timing = min(timing, other, key=lambda timing: timing.steady)
            rivals += [stopped, triaged]
        settings = (
            f"Population {each.population}, spread {each.spread:g}, {generations} generations"
        )
        yield _row(f"evosax's {each.name}", curve[generations], wanted, timing, settings)

    ours = None
    for config in _ladder(options):
        if ours is None or config == options.config:
            run = functools.partial(_ours, config, model)
            first = meters.seconds(functools.partial(run, scored[0]))
            cost, timing = _mean_cost(run, scored), _time(run, scored, first)
            ours = ours or (run if cost <= wanted else None)
            name = "ours, as the planner runs it" if config == options.config else "ours"
            settings = f"{config.candidates} candidates, {config.refinements + 1} rounds"
            yield _row(name, cost, wanted, timing, settings)
    note = f"The cost to reach is {wanted:.2f}" + ("" if ours else "; no setting of ours does")
    ratio = _time_ratio(ours, rivals, scored) if ours else np.inf
    yield Row(_RATIO, ratio, "times", most=0.5, note=note)


def _scenes(model: Model, count: int) -> list[Scene]:
    @jax.jit
    def read(model: Model, image: jax.Array) -> tuple[Keypoints, jax.Array]:
        view = world.look(model, image)
        return world.encode(model, view), view.occupied

    tables, found = scenes.tables(count), []
    for index, (image, goal) in enumerate(zip(tables.images(), tables.goal_images(), strict=True)):
        keypoints, occupied = read(model, image)
        found.append(Scene(keypoints, read(model, goal)[0], occupied, jax.random.key(index)))
    return found


def _tune(name: str, model: Model, tuning: Sequence[Scene], options: Options) -> _Tuned:
    """The population and spread with which a strategy ends lowest on the tuning scenes."""
    tried = []
    for population in options.populations:
        most, first = (options.evaluations - options.config.candidates) // population, None
        for spread in options.spreads:
            run = functools.partial(_theirs, options.config, name, population, most, model, spread)
            first = first or meters.seconds(functools.partial(run, 0, tuning[0]))
            tried.append(_Tuned(name, population, spread, run, most, first))
    return min(
        tried,
        key=lambda each: _mean_cost(functools.partial(each.run, each.generations), tuning)[-1],
    )


def _ladder(options: Options) -> list[PlanConfig]:
    """The planner's settings and those around them within the budget, from the cheapest."""

    def evaluations(config: PlanConfig) -> tuple[int, int]:
        return config.candidates * (config.refinements + 1), config.candidates

    own = options.config
    others = (
        dataclasses.replace(
            own, candidates=max(int(share * own.candidates), own.elites), refinements=n
        )
        for share, n in itertools.product(_CANDIDATES, _REFINEMENTS)
    )
    allowed = {own, *(each for each in others if evaluations(each)[0] <= options.evaluations)}
    return sorted(allowed, key=evaluations)


def _mean_cost(run: Callable[[Scene], jax.Array], among: Sequence[Scene]) -> Any:
    """Where no push is allowed, none is made, and the cost does not change."""
    return np.nan_to_num(np.array(list(map(run, among)), float), posinf=0).mean(axis=0)


def _time(run: Callable[[Scene], jax.Array], among: Sequence[Scene], first: float) -> meters.Timing:
    return meters.Timing(first, [meters.seconds(functools.partial(run, each)) for each in among])


def _time_ratio(ours: Callable, rivals: Sequence[Callable], among: Sequence[Scene]) -> float:
    """Our median time over the fastest rival's. They take turns, as a machine drifts."""
    times = [
        [meters.seconds(functools.partial(run, scene)) for run in (ours, *rivals)]
        for scene in among
    ]
    own, *others = np.median(times, axis=0)
    return float(own / min(others))


def _row(name: str, cost: float, wanted: float, timing: meters.Timing, settings: str) -> Row:
    outcome = "reaches the cost" if cost <= wanted else "falls short"
    return timing.row(f"Plan cost: {name}", float(cost), "pixels", note=f"{settings}; {outcome}")
