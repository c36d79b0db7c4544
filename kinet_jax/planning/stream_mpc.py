"""GraphMPC under streamed actions: search strokes, find the way to the first, and steer along it.

The cost of a sequence is the number of steps that the task would take, if it began so.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from kinet_jax.model import geometry, matching, stream, world
from kinet_jax.model.grouping import Gallery
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.stream import Scene
from kinet_jax.model.world import Model, View
from kinet_jax.planning import costs, progress, routes, sampling, steering, strokes, triage
from kinet_jax.planning.config import PlanConfig
from kinet_jax.planning.progress import Memory

_STROKES = 3
# In steps: to stop and set out again, to cut a thing's error by a factor of e, to change the
# plan, and a typical stroke with the way to it.
_RESTART, _REFINING, _WAVERING, _CYCLE = 2.5, 7.0, 1.0, 10
_EFFICIENCY = 0.5  # How much of the tool's travel a push turns into progress.
_SLACK = 2.0  # The most tolerances of error that count as having arrived.
_TRAVEL_LEEWAY, _STROKE_LEEWAY = 1.0, 0.35  # Pixels.


class Course(NamedTuple):
    """What the planner carries from one step of an episode to the next."""

    expected: Scene
    controls: jax.Array  # [H, 6]: the strokes that were planned last.
    path: jax.Array  # [rounds + 1, 2]: of the first of them; NaN if none is being made.
    settled: jax.Array  # bool []: the things have arrived.
    progress: Memory

    @classmethod
    def fresh(cls, model: Model, config: PlanConfig = PlanConfig()) -> "Course":
        """The course at the start of an episode."""
        controls = jnp.zeros((config.horizon or _STROKES, len(strokes.LOW)))
        nowhere = jnp.full((model.config.rounds + 1, 2), jnp.nan, float)
        memory = Memory.fresh(model.config.num_keypoints)
        return cls(Scene.empty(model), controls, nowhere, jnp.array(False), memory)

    @property
    def gallery(self) -> Gallery:
        return self.expected.gallery


class StreamPlan(NamedTuple):
    action: jax.Array  # [2]: within the recording's limits; unless moving, it holds the tool still.
    status: jax.Array  # An index into `progress.STATUSES`.
    errors: jax.Array  # [K]: how far each thing is from its goal pose, in the actions' unit.
    keypoints: Keypoints  # The things now, without the tool.
    target: Keypoints  # The same keypoints at their goals.
    tool: jax.Array  # [2]: its place now.
    path: jax.Array  # [N, 2]: its way from here to the end of the next stroke, or to its goal.
    memory: Course  # For the next step of the episode.


class _Future(NamedTuple):
    things: Keypoints
    path: jax.Array  # Of the latest stroke.
    steps: jax.Array  # Since now; infinite after a stroke that is not allowed.


class _Goal(NamedTuple):
    things: Keypoints
    place: jax.Array  # [2]: of the tool.
    tool_counts: jax.Array  # bool []


def _read_goal(model: Model, scene: Scene, goal: View | Keypoints) -> _Goal:
    if isinstance(goal, Keypoints):
        return _Goal(goal, scene.drive.place, jnp.array(False))
    seen = stream.see(model, scene, goal, nearby=False)
    return _Goal(seen.things, seen.drive.place, seen.driven.any())


def _search(
    model: Model,
    now: _Future,
    goal: _Goal,
    course: Course,
    priorities: jax.Array,
    config: PlanConfig,
    key: jax.Array,
) -> tuple[sampling.Solution, jax.Array]:
    """The best strokes, priced against making none, and the path of the first."""
    known, pixel = stream.tool_of(model), model.calibration.pixel

    def way(things: Keypoints, node: jax.Array, start: jax.Array, end: jax.Array) -> jax.Array:
        length = routes.rough_length(model, things.take(node.astype(int)), start, end)
        return length / (0.8 * known.speed) + _RESTART * jnp.tanh(length / (3 * pixel))

    def step(future: _Future, control: jax.Array) -> _Future:
        path, allowed = strokes.to_path(model, future.things, future.path[-1], control)
        steps = way(future.things, control[0], future.path[-1], path[0]) + 0.3
        steps += model.bounds.longest * jnp.exp(control[4]) / known.pushing_speed
        things = triage.predict(model, future.things, path.ravel())
        return _Future(things, path, jnp.where(allowed, future.steps + steps, jnp.inf))

    def total(future: _Future) -> jax.Array:
        things, target = future.things, goal.things
        work = costs.work_left(things, target, priorities, jnp.ones(()))
        work += costs.spill(model, things, target)
        errors = matching.pose_errors(things, target) / (config.tolerance * pixel)
        # A thing that has not arrived needs another stroke, however near it is.
        rounds = _REFINING / 2 * jnp.log1p(errors**2) + 2 * _CYCLE * errors**4 / (1 + errors**4)
        steps = work / (_EFFICIENCY * known.pushing_speed) + rounds.sum()
        apart = jnp.where(things.present, geometry.length(things.position - goal.place), jnp.inf)
        home = way(things, jnp.argmin(apart), future.path[-1], goal.place)
        return future.steps + steps + 0.5 * goal.tool_counts * home

    def cost(futures: _Future) -> jax.Array:
        moved = geometry.length(futures.path[0, 0] - course.path[0]) / known.speed
        wavering = _WAVERING * jnp.nan_to_num(jnp.tanh(moved))
        return jax.vmap(total)(futures).min() - total(now) + wavering

    problem = sampling.Problem(
        step, cost, *map(jnp.array, (strokes.LOW, strokes.HIGH, strokes.SPREAD))
    )
    guess_key, search_key = jax.random.split(key)
    count, horizon = config.candidates, len(course.controls)
    guesses = strokes.guess_controls(model, now.things, goal.things, (count, horizon), guess_key)
    # The warm start: the last plan whole, and with each stroke in turn drawn afresh.
    rows = jnp.arange(count)[:, None]
    kept = (rows == 0) | ((rows < 2 * count // 3) & (rows % horizon != jnp.arange(horizon)))
    kept &= jnp.isfinite(course.path[0, 0])
    best = sampling.optimise(
        problem, now, jnp.where(kept[..., None], course.controls, guesses), config, search_key
    )
    return best, strokes.to_path(model, now.things, now.path[-1], best.controls[0])[0]


def _drive(model: Model, scene: Scene, stroke: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The action that takes the tool to a stroke [rounds + 1, 2] and along it, and that path."""
    known, pixel, drive = stream.tool_of(model), model.calibration.pixel, scene.drive
    coasting = jnp.sum(known.response[1:, None] * drive.commands[:-1], axis=0)
    way = routes.find(model, scene.things, drive.place, 2 * coasting, stroke[0])
    path = jnp.vstack([way, stroke[1:]])
    in_stroke = jnp.arange(len(path) - 1) >= len(way) - 1
    near = in_stroke | (geometry.length(path[:-1] - stroke[0]) < 1.2 * routes.MARGIN * pixel)
    speeds = jnp.where(in_stroke, known.pushing_speed, known.speed)
    leeways = pixel * jnp.where(near, _STROKE_LEEWAY, _TRAVEL_LEEWAY)
    return steering.steer(known, drive, path, speeds, leeways), path


def plan_streamed(
    model: Model,
    image: jax.Array,
    goal: jax.Array | View | Keypoints,
    key: jax.Array,
    config: PlanConfig = PlanConfig(),
    memory: Course | None = None,
) -> StreamPlan:
    """Decides on a preprocessed image [H, W, 3]; the goal is such an image, its view or keypoints.

    Pass each plan's `memory` to the next call, and run each action. `config` is static under `jit`.
    """
    course = Course.fresh(model, config) if memory is None else memory
    known, pixel = stream.tool_of(model), model.calibration.pixel
    expected = course.expected
    if not isinstance(goal, Keypoints):
        goal = goal if isinstance(goal, View) else world.look(model, goal)
        expected = expected._replace(gallery=world.note(expected.gallery, goal))
    scene = stream.see(model, expected, image)
    things, place = scene.things, scene.drive.place
    wanted = _read_goal(model, scene, goal)
    target = matching.match(things, wanted.things)
    all_matched = things.present.any() & (things.present.sum() == wanted.things.present.sum())
    wanted = _Goal(target, wanted.place, wanted.tool_counts & config.tool_goal)
    errors = matching.pose_errors(things, target)

    record = progress.remember(model, course.progress, errors, known.speed)
    in_strokes = record._replace(stalled=record.stalled // _CYCLE)
    controls, pushing = strokes.resume(model, things, place, course.controls, course.path)
    resumed = strokes.to_path(model, things, place, controls[0])[0]
    warm = course._replace(
        controls=controls, path=jnp.where(jnp.isnan(course.path), jnp.nan, resumed)
    )
    now = _Future(things, jnp.broadcast_to(place, course.path.shape), jnp.zeros(()))
    priorities = progress.priorities(model, in_strokes, errors)
    best, stroke = _search(model, now, wanted, warm, priorities, config, key)

    # A noisy camera never shows an exact match, so the tolerance grows while strokes do not help.
    slack = jnp.minimum(1 + record.stalled / (2 * _CYCLE), _SLACK)
    tolerance = config.tolerance * pixel
    continues = pushing & (best.cost < 0) & (geometry.length(stroke[0] - place) < 0.1 * pixel)
    settled = errors.max() < tolerance * jnp.where(course.settled, _SLACK + 0.3, slack)
    settled &= ~continues
    arrived = settled & ~(wanted.tool_counts & (geometry.length(wanted.place - place) > tolerance))
    moving = ~arrived & ~progress.exhausted(in_strokes) & scene.located
    idle = jnp.where(arrived & all_matched, progress.DONE, progress.STUCK)
    status = jnp.where(moving, progress.MOVING, idle).astype("int32")

    working = moving & ~settled & jnp.isfinite(best.cost)
    rest = jnp.where(settled & wanted.tool_counts & (moving | arrived), wanted.place, place)
    action, path = _drive(model, scene, jnp.where(working, stroke, rest))
    course = Course(
        stream.advance(model, scene, action),
        best.controls,
        jnp.where(working, stroke, jnp.nan),
        settled,
        record._replace(stalled=jnp.where(arrived, 0, record.stalled), pushed=moving),
    )
    return StreamPlan(action, status, errors, things, target, place, path, course)
