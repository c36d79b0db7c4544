"""From a path to the next action: the fastest smooth motion that keeps to it."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax.model import geometry, tool
from kinet_jax.model.tool import HISTORY, Drive, Tool

_STEPS = 5
_SMOOTHING = 0.03
_STRAY_PRICE = 0.5  # Steps of progress that it is worth to keep within a leeway.
# As shares of the speed limit: for the next step, the one after, and the rest.
_PACES = np.array(
    [
        (first, second, *[rest] * (_STEPS - 2))
        for first, second, rest in itertools.product(
            np.linspace(0, 1, 9) ** 1.5, np.linspace(0, 1, 6), np.linspace(0.2, 1, 4)
        )
    ],
    np.float32,
)


def _commands(known: Tool, drive: Drive, places: jax.Array) -> jax.Array:
    """The smooth commands [N, _STEPS, 2] that best take the tool through places [N, _STEPS, 2]."""
    ages = np.arange(_STEPS)[:, None] - np.arange(-HISTORY, _STEPS)
    steps = jnp.where((ages >= 0) & (ages < HISTORY), known.response[ages.clip(0, HISTORY - 1)], 0)
    past, future = jnp.split(jnp.cumsum(steps, axis=0), [HISTORY], axis=1)
    changes = _SMOOTHING**0.5 * known.response.sum() * (np.eye(_STEPS) - np.eye(_STEPS, k=-1))
    with jax.default_matmul_precision("highest"):
        wanted = future.T @ (places - drive.place - past @ drive.commands[::-1])
        wanted += changes[0, 0] * changes[0, :, None] * drive.commands[0]
        return jnp.linalg.inv(future.T @ future + changes.T @ changes) @ wanted


def steer(
    known: Tool, drive: Drive, path: jax.Array, speeds: jax.Array, leeways: jax.Array
) -> jax.Array:
    """The action [2] for a tool at the start of a path [N + 1, 2].

    Each of the N legs has a speed limit, and a leeway by which the tool may stray from it.
    """
    times = jnp.append(0, jnp.cumsum(geometry.length(jnp.diff(path, axis=0)) / speeds + 1e-4))

    def at(values: jax.Array, moments: jax.Array) -> jax.Array:
        return jnp.interp(moments, times, values)

    def places(moments: jax.Array) -> jax.Array:
        return jnp.stack([at(each, moments) for each in path.T], axis=-1)

    def run(commands: jax.Array) -> tuple[jax.Array, jax.Array]:
        def step(state: Drive, command: jax.Array) -> tuple[Drive, Drive]:
            state = tool.move(known, state, tool.permitted(known, state, command))
            return state, state

        states = jax.lax.scan(step, drive, commands, unroll=True)[1]
        return states.action[0], jnp.vstack([drive.place, states.place])

    moments = jnp.minimum(np.pad(_PACES.cumsum(axis=1), ((0, 0), (1, 0))), times[-1])
    actions, reached = jax.vmap(run)(_commands(known, drive, places(moments[:, 1:])))

    def with_halves(values: jax.Array) -> jax.Array:
        """Between two steps the tool goes straight, and may cut a corner."""
        return jnp.concatenate([values[:, 1:], (values[:, 1:] + values[:, :-1]) / 2], axis=1)

    checks = with_halves(moments)
    allowed = at(jnp.append(leeways, leeways[-1]), checks)
    strays = geometry.length(with_halves(reached) - places(checks)) / allowed
    weights = np.tile(0.7 ** np.arange(_STEPS), 2)
    return actions[jnp.argmin(jnp.sum(weights * (_STRAY_PRICE * strays**2 - checks), axis=1))]
