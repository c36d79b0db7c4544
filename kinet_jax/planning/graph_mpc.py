"""GraphMPC: from a picture and a goal to the next push, as one pure function."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax.errors import KinetError
from kinet_jax.model import matching, world
from kinet_jax.model.grouping import Gallery
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.tracking import Past
from kinet_jax.model.world import Model, View
from kinet_jax.planning import costs, progress, pushes, sampling, triage
from kinet_jax.planning.config import PlanConfig
from kinet_jax.planning.progress import Memory


class Plan(NamedTuple):
    action: jax.Array  # [4]: always safe to run; it touches nothing unless the status is moving.
    status: jax.Array  # An index into `progress.STATUSES`.
    errors: jax.Array  # [K]: how far each keypoint is from its goal pose, in the actions' unit.
    keypoints: Keypoints  # Now.
    target: Keypoints  # The same keypoints at their goals.
    rollout: Keypoints  # [H, K]: as predicted along the best sequence.
    memory: Memory  # For the next decision of the episode.


class _Future(NamedTuple):
    keypoints: Keypoints
    push: jax.Array
    allowed: jax.Array


def _read_goal(model: Model, memory: Memory, goal: View, gallery: Gallery) -> Memory:
    """Encodes the goal, unless it and the gallery are as they were at the last decision."""
    weights = np.random.default_rng(0).normal(size=goal.image.shape).astype(np.float32)
    counts = gallery.added, gallery.travelled.sum(), gallery.most
    mark = jnp.array([jnp.sum(weights * goal.image), *counts], float)
    keypoints = jax.lax.cond(
        jnp.all(mark == memory.goal_mark),
        lambda: memory.goal,
        lambda: world.encode(model, goal, Past(gallery)),
    )
    return memory._replace(goal=keypoints, goal_mark=mark)


def plan(
    model: Model,
    image: jax.Array,
    goal: jax.Array | View | Keypoints,
    key: jax.Array,
    config: PlanConfig = PlanConfig(),
    memory: Memory | None = None,
) -> Plan:
    """Decides on a preprocessed image [H, W, 3]; the goal is such an image, its view or keypoints.

    Pass each plan's `memory` to the next call. Without it the planner cannot notice that it makes
    no progress. `config` is static under `jit`.
    """
    if model.tool is not None:
        raise KinetError("this model takes streamed actions, so use plan_streamed")
    memory = Memory.fresh(model.config.num_keypoints) if memory is None else memory
    view, gallery = world.look(model, image), memory.past.gallery
    if not isinstance(goal, Keypoints):
        goal_view = goal if isinstance(goal, View) else world.look(model, goal)
        memory = _read_goal(model, memory, goal_view, world.note(gallery, view))
        goal, gallery = memory.goal, world.note(gallery, goal_view)
    keypoints = world.encode(model, view, Past(gallery, memory.past.expected))
    memory = memory._replace(past=Past(world.note(gallery, view)))
    predict = functools.partial(triage.predict, model)
    return decide(model, keypoints, goal, memory, key, config, predict, view.occupied)


def decide(
    model: Model,
    keypoints: Keypoints,
    goal: Keypoints,
    memory: Memory,
    key: jax.Array,
    config: PlanConfig,
    predict: Callable[[Keypoints, jax.Array], Keypoints],
    occupied: jax.Array | None = None,
) -> Plan:
    """`plan` on keypoints, through any forward model `predict(keypoints, push)`."""
    occupied = jnp.zeros((1, 1)) if occupied is None else occupied
    target = matching.match(keypoints, goal)
    errors = matching.pose_errors(keypoints, target)
    memory = progress.remember(model, memory, errors, model.bounds.longest)

    def step(future: _Future, control: jax.Array) -> _Future:
        push, allowed = pushes.to_push(model, future.keypoints, occupied, control)
        return _Future(predict(future.keypoints, push), push, allowed)

    weights = progress.priorities(model, memory, errors), progress.turn_weight(memory)

    def remaining(nodes: Keypoints) -> jax.Array:
        work = costs.work_left(nodes, target, *weights) + costs.spill(model, nodes, target)
        return work / model.calibration.pixel

    def cost(futures: _Future) -> jax.Array:
        gains = jax.vmap(remaining)(futures.keypoints) - remaining(keypoints)
        return jnp.where(futures.allowed.all(), gains[-1] + 0.1 * gains.mean(), jnp.inf)

    problem = sampling.Problem(
        step, cost, *map(jnp.array, (pushes.LOW, pushes.HIGH, pushes.SPREAD))
    )
    guess_key, search_key = jax.random.split(key)
    shape = (config.candidates, config.horizon or 1)
    guesses = pushes.guess_controls(model, keypoints, target, errors, shape, guess_key)
    now = _Future(keypoints, jnp.zeros(4), jnp.array(True))
    best = sampling.optimise(problem, now, guesses, config, search_key)
    futures = sampling.roll(problem, now, best.controls)

    # A thing with no goal may be one that another hides in the goal picture.
    all_matched = keypoints.present.any() & (keypoints.present.sum() == goal.present.sum())
    all_matched &= memory.past.gallery.most <= len(errors)
    status = progress.status(model, memory, errors, all_matched, jnp.isfinite(best.cost))
    moving = status == progress.MOVING
    action = jnp.where(moving, futures.push[0], pushes.idle_push(model, keypoints, occupied))
    expected = jax.tree.map(
        lambda ahead, now: jnp.where(moving, ahead[0], now), futures.keypoints, keypoints
    )
    memory = memory._replace(pushed=moving, past=Past(memory.past.gallery, expected))
    return Plan(action, status, errors, keypoints, target, futures.keypoints, memory)
