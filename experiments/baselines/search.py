"""The search for a push, for the models that have a picture but know of no objects."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from experiments.baselines import pictures
from kinet_jax.model import geometry
from kinet_jax.planning import sampling
from kinet_jax.planning.config import PlanConfig
from kinet_jax.sim.camera import Camera
from kinet_jax.sim.pushes import CLEARANCES, LENGTHS

# A control is the start's x and y, the heading and the length.
_LOW = (-0.3, -0.3, -jnp.inf, LENGTHS[0])
_HIGH = (0.3, 0.3, jnp.inf, LENGTHS[1])
_SPREAD = (0.005, 0.005, 0.3, 0.007)
_RUN_UPS = (0.015, 0.045)  # From a pixel of an object back to the start.
_DRAWS = 4  # For each candidate, as many starts fall on an object.
_RING = 8


def best_push(
    cost: Callable[[jax.Array], jax.Array],
    camera: Camera,
    image: jax.Array,
    key: jax.Array,
    config: PlanConfig,
) -> jax.Array:
    """The push [4] of least `cost` among those that start clear of all that the image shows."""
    covered = pictures.contrast(image, image)[..., 3:] > 0.5
    ring = 0.8 * CLEARANCES[0] * geometry.direction(2 * jnp.pi * jnp.arange(_RING) / _RING)

    def blocked(start: jax.Array) -> jax.Array:
        return pictures.read(covered, pictures.to_cells(camera, start + ring)).max() > 0.5

    def step(_: None, control: jax.Array) -> jax.Array:
        end = control[:2] + control[3] * geometry.direction(control[2])
        return jnp.concatenate([control[:2], end])

    def price(pushes: jax.Array) -> jax.Array:
        return jnp.where(blocked(pushes[0, :2]), jnp.inf, cost(pushes[0]))

    guess_key, search_key = jax.random.split(key)
    guesses = _aim(covered[..., 0], camera, _DRAWS * config.candidates, guess_key)
    guesses = guesses[jnp.argsort(jax.vmap(blocked)(guesses[:, :2]))[: config.candidates]]
    problem = sampling.Problem(step, price, *map(jnp.array, (_LOW, _HIGH, _SPREAD)))
    best = sampling.optimise(problem, None, guesses[:, None], config, search_key)
    return step(None, best.controls[0])


def _aim(covered: jax.Array, camera: Camera, count: int, key: jax.Array) -> jax.Array:
    """Controls [count, 4], each aimed at one of the covered pixels [H, W]."""
    pixel_key, uniform_key = jax.random.split(key)
    cells = geometry.pixel_grid(*covered.shape).reshape(-1, 2)
    aims = jax.random.choice(pixel_key, cells, (count,), p=covered.ravel() + 1e-9)
    low, high = jnp.array([(-jnp.pi, jnp.pi), _RUN_UPS, LENGTHS]).T
    heading, run_up, length = jax.random.uniform(uniform_key, (count, 3), float, low, high).T
    starts = pictures.to_places(camera, aims) - run_up[:, None] * geometry.direction(heading)
    return jnp.column_stack([starts, heading, length])
