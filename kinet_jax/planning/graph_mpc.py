"""GraphMPC: from a picture and a goal to the next push, as one pure function."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from kinet_jax.model import matching, world
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.world import Model
from kinet_jax.planning import pushes, sampling
from kinet_jax.planning.config import PlanConfig

STATUSES = ("moving", "done", "stuck")
_EXACT = 0.04


class Plan(NamedTuple):
    action: jax.Array  # [4]: always safe to run; it touches nothing unless the status is moving.
    status: jax.Array  # An index into STATUSES.
    errors: jax.Array  # [K]: how far each keypoint is from its goal pose, in the actions' unit.
    keypoints: Keypoints  # Now.
    target: Keypoints  # The same keypoints at their goals.
    rollout: Keypoints  # [H, K]: as predicted along the best sequence.


class _Future(NamedTuple):
    keypoints: Keypoints
    push: jax.Array
    allowed: jax.Array


def plan(
    model: Model,
    image: jax.Array,
    goal: jax.Array | Keypoints,
    key: jax.Array,
    config: PlanConfig = PlanConfig(),
) -> Plan:
    keypoints = world.encode(model, image)
    goal = goal if isinstance(goal, Keypoints) else world.encode(model, goal)
    target = matching.match(keypoints, goal)
    errors = matching.pose_errors(keypoints, target)
    pixel = model.calibration.pixel

    def step(future: _Future, control: jax.Array) -> _Future:
        push, allowed = pushes.to_push(model, future.keypoints, control)
        return _Future(world.predict(model, future.keypoints, push), push, allowed)

    def cost(futures: _Future) -> jax.Array:
        left = jax.vmap(matching.pose_errors, (0, None))(futures.keypoints, target)
        gains = jnp.sum((left - errors) * (left + errors), axis=1) / pixel**2
        return jnp.where(futures.allowed.all(), gains[-1] + 0.1 * gains.mean(), jnp.inf)

    problem = sampling.Problem(
        step, cost, *map(jnp.array, (pushes.LOW, pushes.HIGH, pushes.SPREAD))
    )
    guess_key, search_key = jax.random.split(key)
    shape = (config.candidates, config.horizon)
    guesses = pushes.guess_controls(model, keypoints, target, errors, shape, guess_key)
    now = _Future(keypoints, jnp.zeros(4), jnp.array(True))
    best = sampling.optimise(problem, now, guesses, config, search_key)
    futures = sampling.roll(problem, now, best.controls)

    moving = (errors.max() > _EXACT * pixel) & (best.cost < 0)
    action = jnp.where(moving, futures.push[0], pushes.idle_push(model, keypoints))
    return Plan(action, jnp.where(moving, 0, 1), errors, keypoints, target, futures.keypoints)
