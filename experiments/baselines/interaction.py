"""IN and VisIN: one interaction network on true positions, with true or with seen shapes."""

from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np

from experiments.baselines import pictures
from experiments.baselines.examples import Example, Pool, Sight, mirror_half
from kinet_jax.model import geometry
from kinet_jax.sim import geometry as footprints
from kinet_jax.sim.camera import Camera
from kinet_jax.training.loop import Stage, fit

# Metres that the network sees as 1: of a place, and of a motion.
_PLACE, _MOTION = 0.03, 0.01
_FAR = 5.0  # In `_PLACE`; nothing farther from the end of a push needs telling apart.
_RADIUS = 0.025  # Of a typical object; it turns an angle into a length.
_CROP_SIDE, _CROP_CELL = 20, 0.0065
_WIDTH, _ROUNDS = 96, 2
_BATCH = 64


def mlp(width: int, outputs: int) -> nn.Module:
    return nn.Sequential([nn.Dense(width), nn.relu, nn.Dense(width), nn.relu, nn.Dense(outputs)])


def complete_graph(nodes: jax.Array, edges: jax.Array) -> jraph.GraphsTuple:
    """Joins nodes [N, any] without loops; `edges` [N, N, any] run from row to column."""
    senders, receivers = np.nonzero(~np.eye(len(nodes), dtype=bool))
    counts = np.array([len(nodes)]), np.array([len(senders)])
    return jraph.GraphsTuple(nodes, edges[senders, receivers], receivers, senders, None, *counts)


def dense_sum(messages: jax.Array, nodes: jax.Array, count: int) -> jax.Array:
    """A segment sum without a scatter, which is slow on graphs this small."""
    return jax.nn.one_hot(nodes, count).T @ messages


def _near(places: jax.Array) -> jax.Array:
    return _FAR * jnp.tanh(places / (_FAR * _PLACE))


class Network(nn.Module):
    """Works in the frame whose origin is the end of the push and whose x axis is its heading."""

    visual: bool

    @nn.compact
    def __call__(
        self, camera: Camera, start: Sight, poses: jax.Array, push: jax.Array
    ) -> jax.Array:
        """The poses [N, 3] after a push [4], of objects that were at `start` when pictured."""
        stroke = push[2:] - push[:2]
        heading = jnp.arctan2(stroke[1], stroke[0])
        local = jnp.column_stack(
            [geometry.rotate(poses[:, :2] - push[2:], -heading), poses[:, 2] - heading]
        )
        length = jnp.full((len(poses), 1), geometry.length(stroke) / _PLACE)
        shapes = self._look(camera, start, local) if self.visual else self._measure(start, local)
        nodes = mlp(_WIDTH, _WIDTH)(jnp.hstack([shapes, _near(local[:, :2]), length]))
        apart = _near(local[:, None, :2] - local[:, :2])

        for _ in range(_ROUNDS):
            nodes += jraph.InteractionNetwork(
                jraph.concatenated_args(nn.Sequential([nn.Dense(_WIDTH), nn.relu])),
                jraph.concatenated_args(mlp(_WIDTH, _WIDTH)),
                dense_sum,
            )(complete_graph(nodes, apart)).nodes
        twists = _MOTION * nn.Dense(3, kernel_init=nn.initializers.zeros)(nodes)
        shifts = geometry.rotate(twists[:, :2], heading)
        return poses + jnp.column_stack([shifts, twists[:, 2] / _RADIUS])

    def _measure(self, start: Sight, local: jax.Array) -> jax.Array:
        """Features [N, width] of the true boxes, whichever way their parts are listed."""
        corners = footprints.corners(start.boxes, local)
        order = (corners[..., 0].argmin(axis=-1, keepdims=True) + jnp.arange(4)) % 4
        corners = jnp.take_along_axis(corners, order[..., None], axis=-2)
        centres = jnp.broadcast_to(local[:, None, :2], (*corners.shape[:2], 2))
        parts = [_near(corners).reshape(*corners.shape[:2], -1), _near(centres)]
        return mlp(_WIDTH, _WIDTH)(jnp.concatenate(parts, axis=-1)).sum(axis=1)

    def _look(self, camera: Camera, start: Sight, local: jax.Array) -> jax.Array:
        """Features [N, any] of a crop round each object, turned as the push meets it now."""
        turns = start.poses[:, 2] - local[:, 2]
        grid = geometry.rotate(pictures.square(_CROP_SIDE, _CROP_CELL), turns[:, None, None])
        cells = pictures.to_cells(camera, start.poses[:, None, None, :2] + grid)
        crops = pictures.contrast(pictures.read(start.image, cells), start.image)
        # Hue says nothing of shape, and would let the network learn objects by heart.
        crops = jnp.stack([geometry.length(crops[..., :3]) / 2, crops[..., 3]], axis=-1)
        hidden = nn.relu(nn.Conv(16, (4, 4), 2, "VALID")(crops))
        hidden = nn.relu(nn.Conv(24, (3, 3), 2, "VALID")(hidden))
        features = nn.Dense(_WIDTH // 2)(hidden.reshape(len(crops), -1))
        # Which way the camera makes the object lean in its crop.
        lean = geometry.rotate(start.poses[:, :2] - camera.position[:2], -turns)
        return jnp.hstack([features, lean / camera.position[2]])


def predict(
    params: Any, camera: Camera, start: Sight, poses: jax.Array, push: jax.Array
) -> jax.Array:
    """`Network.__call__` for the weights of either model: only VisIN's hold a convolution."""
    network = Network(visual="Conv_0" in params["params"])
    return jnp.asarray(network.apply(params, camera, start, poses, push))


def forecast(params: Any, camera: Camera, start: Sight, pushes: jax.Array) -> jax.Array:
    """The centres [T, N, 2] after each of pushes [T, 4]."""

    def step(poses: jax.Array, push: jax.Array) -> tuple[jax.Array, jax.Array]:
        poses = predict(params, camera, start, poses, push)
        return poses, poses[:, :2]

    return jax.lax.scan(step, start.poses, pushes)[1]


def train(folder: Path, stage: Stage, pool: Pool, camera: Camera, *, visual: bool) -> Any:
    """The weights of VisIN if `visual`, else of IN."""

    def loss(params: Any, batch: Example, key: jax.Array) -> tuple[jax.Array, dict]:
        before, push, after, _ = mirror_half(batch)
        poses = jax.vmap(predict, (None, None, 0, 0, 0))(params, camera, before, before.poses, push)
        shift = (poses - after.poses)[..., :2] / _MOTION
        swing = geometry.wrap((poses - after.poses)[..., 2:]) * _RADIUS / _MOTION
        errors = geometry.length(jnp.concatenate([shift, 0.6 * swing], axis=-1))
        return errors.mean(), {"shift": geometry.length(shift).mean()}

    sample = pool.sampler(_BATCH, *["before"] * visual)
    start, push, *_ = jax.tree.map(lambda field: field[0], sample(np.random.default_rng(0)))
    initialise = jax.jit(Network(visual).init)
    params = initialise(jax.random.key(stage.seed), camera, start, start.poses, push)
    return fit(folder, stage, loss, params, sample)
