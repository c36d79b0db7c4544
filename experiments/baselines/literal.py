"""The `paper` preset: KINet as section 3 of the paper has it, to the letter.

Keypoints are x and y in the picture, from -1 to 1. The equation numbers are the paper's.
"""

from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
import optax

from experiments.baselines import pictures, search
from experiments.baselines.examples import Example, Pool, mirror_half
from experiments.baselines.interaction import complete_graph, dense_sum, mlp
from kinet_jax.model.detector import normalise, table_colour
from kinet_jax.planning.config import PlanConfig
from kinet_jax.sim.camera import TABLE_HALF_WIDTH, Camera
from kinet_jax.sim.pushes import LENGTHS
from kinet_jax.training.loop import Stage, fit

KEYPOINTS = 6
_FEATURE_SIDE = 6  # A node holds its feature map, pooled to so many cells a side.
_SHARPNESS = 20.0
_BLOB = 0.1  # The width of the Gaussian that shows the decoder a keypoint.
_LATENT, _WIDTH = 4, 64
_MOTION = 0.05  # The shift of a keypoint that the state decoder gives as 1.
# Under a much lighter inference loss, the latent learns to carry the next frame.
_WEIGHTS = {"reconstruction": 50.0, "forward": 10.0, "inference": 0.1, "contrastive": 0.01}
_BATCH = 16


def _shrink(image: jax.Array) -> jax.Array:
    """[H, W, 3] in 0..255 -> [H / 2, W / 2, 3], which is zero on the bare table."""
    small = sum(image[y::2, x::2].astype(float) for y in (0, 1) for x in (0, 1)) / 4
    return normalise(jnp.asarray(small), table_colour(image))


def _enlarge(features: jax.Array, channels: int) -> jax.Array:
    """A learned doubling of a map [H, W, any]; far faster than a transposed convolution."""
    blocks = nn.Dense(4 * channels)(features).reshape(*features.shape[:2], 2, 2, channels)
    return blocks.swapaxes(1, 2).reshape(2 * len(features), -1, channels)


def _grid(side: int) -> jax.Array:
    return pictures.square(side, 2 / side)


class Detector(nn.Module):
    @nn.compact
    def __call__(self, picture: jax.Array) -> jax.Array:
        """The nodes [K, 2 + features] of a shrunk picture: a keypoint, then its feature map."""
        hidden = nn.relu(nn.Conv(16, (4, 4), 2)(picture))
        hidden = nn.relu(nn.Conv(16, (2, 2))(hidden))
        # The bare table starts at zero, so with `abs` every keypoint starts on some object.
        maps = nn.softmax(_SHARPNESS * jnp.abs(nn.Dense(KEYPOINTS)(hidden)), axis=(0, 1))
        keypoints = jnp.einsum("hwk,hwc->kc", maps, _grid(len(maps)))
        pooled = maps.reshape(_FEATURE_SIDE, -1, *maps.shape[1:]).sum(axis=1)
        pooled = pooled.reshape(_FEATURE_SIDE**2, -1, KEYPOINTS).sum(axis=1)
        return jnp.hstack([keypoints, pooled.T])


class Decoder(nn.Module):
    @nn.compact
    def __call__(self, first: jax.Array, then: jax.Array, now: jax.Array) -> jax.Array:
        """Inpaints the picture with keypoints `now` [K, 2] from `first`, whose own are `then`."""
        side = len(first) // 2
        apart = _grid(side)[:, :, None] - jnp.vstack([then, now])
        blobs = jnp.exp(-jnp.sum(apart**2, axis=-1) / (2 * _BLOB**2))
        fine = nn.relu(nn.Conv(16, (2, 2), 2)(first) + nn.Dense(16)(blobs))
        coarse = nn.relu(nn.Conv(32, (2, 2), 2)(fine))
        # What lay at a keypoint has to reach its new place, which may be anywhere.
        coarse += nn.Dense(32)(coarse.max(axis=(0, 1)))
        coarse = nn.relu(nn.Conv(32, (3, 3))(coarse))
        fine = nn.relu(nn.Conv(16, (3, 3))(fine + _enlarge(coarse, 16)))
        paint, keep = jnp.split(_enlarge(fine, 4), [3], axis=-1)
        return nn.sigmoid(keep) * first + 0.3 * paint


def _graph(nodes: jax.Array, latent: jax.Array) -> jraph.GraphsTuple:
    apart = nodes[:, None, :2] - nodes[:, :2]
    edges = jnp.dstack([apart, jnp.sum(apart**2, axis=-1)])
    return complete_graph(jnp.hstack([nodes, latent]), edges)


def _layers(outputs: int) -> Any:
    return jraph.concatenated_args(mlp(_WIDTH, outputs))


class Posterior(nn.Module):
    @nn.compact
    def __call__(self, following: jax.Array) -> jax.Array:
        """Eq. 1: the means and log spreads [K, 2 * latent] from the next frame's nodes."""
        network = jraph.InteractionNetwork(_layers(_WIDTH), _layers(2 * _LATENT), dense_sum)
        return 0.1 * network(_graph(following, following[:, :0])).nodes


class Forward(nn.Module):
    @nn.compact
    def __call__(self, nodes: jax.Array, latent: jax.Array, push: jax.Array) -> tuple:
        """Eqs. 2 and 3: the next nodes, and the logits of the adjacency."""
        action = jnp.append(push[:2] / TABLE_HALF_WIDTH, (push[2:] - push[:2]) / LENGTHS[1])
        graph = _graph(nodes, latent)
        logits = _layers(1)(graph.edges, graph.nodes[graph.senders], graph.nodes[graph.receivers])

        def update_edge(*inputs: jax.Array) -> jax.Array:
            return nn.sigmoid(logits) * _layers(_WIDTH)(*inputs)

        def update_node(*inputs: jax.Array) -> jax.Array:
            return _layers(nodes.shape[1])(*inputs, jnp.tile(action, (KEYPOINTS, 1)))

        embeddings = jraph.InteractionNetwork(update_edge, update_node, dense_sum)(graph).nodes
        keypoints = nodes[:, :2] + _MOTION * nn.Dense(2)(embeddings)
        return jnp.hstack([keypoints, nodes[:, 2:] + 0.1 * embeddings[:, 2:]]), logits


def encode(params: Any, image: jax.Array) -> jax.Array:
    """The nodes [K, 2 + features] of an image [H, W, 3] whose side is a multiple of 24."""
    return jnp.asarray(Detector().apply(params["detector"], _shrink(image)))


def predict(params: Any, nodes: jax.Array, push: jax.Array) -> jax.Array:
    """The nodes after a push [4], at the prior's mean."""
    return Forward().apply(params["forward"], nodes, jnp.zeros((KEYPOINTS, _LATENT)), push)[0]


def forecast_keypoints(params: Any, image: jax.Array, pushes: jax.Array) -> jax.Array:
    """The keypoints [T + 1, K, 2] of an image, and after each of pushes [T, 4]."""

    def step(nodes: jax.Array, push: jax.Array) -> tuple[jax.Array, jax.Array]:
        return predict(params, nodes, push), nodes

    last, earlier = jax.lax.scan(step, encode(params, image), pushes)
    return jnp.concatenate([earlier, last[None]])[..., :2]


def decide(
    params: Any,
    camera: Camera,
    image: jax.Array,
    goal_image: jax.Array,
    key: jax.Array,
    config: PlanConfig,
) -> jax.Array:
    """Eq. 8: the push [4] whose predicted nodes have the largest dot product with the goal's."""
    nodes, goal = encode(params, image), encode(params, goal_image)
    return search.best_push(
        lambda push: -jnp.vdot(predict(params, nodes, push), goal), camera, image, key, config
    )


def loss(params: Any, batch: Example, key: jax.Array) -> tuple[jax.Array, dict[str, jax.Array]]:
    """Eq. 7. The detector learns from reconstruction alone, as the paper asks."""

    def losses(example: Example, key: jax.Array) -> tuple:
        images = example.first_image, example.before.image, example.after.image
        first, nodes, following = (encode(params, image) for image in images)
        rebuilt = Decoder().apply(params["decoder"], _shrink(images[0]), first[:, :2], nodes[:, :2])

        nodes, following = jax.lax.stop_gradient((nodes, following))
        posterior = jnp.asarray(Posterior().apply(params["posterior"], following))
        mean, log_spread = jnp.split(posterior, 2, axis=-1)
        latent = mean + jnp.exp(log_spread) * jax.random.normal(key, mean.shape)
        outputs: Any = Forward().apply(params["forward"], nodes, latent, example.push)
        expected, logits = outputs
        divergence = jnp.sum((mean**2 + jnp.exp(2 * log_spread) - 1) / 2 - log_spread)
        parts = {
            "reconstruction": jnp.mean((jnp.asarray(rebuilt) - _shrink(images[1])) ** 2),
            "forward": jnp.sum((expected - following)[:, :2] ** 2),
            # The only adjacency that the paper defines joins every two nodes.
            "inference": divergence - nn.log_sigmoid(logits).sum(),
        }
        return parts, expected, following

    keys = jax.random.split(key, len(batch.push))
    parts, expected, following = jax.vmap(losses)(mirror_half(batch), keys)
    similarities = jnp.einsum("akf,bkf->ab", expected, following)
    parts["contrastive"] = optax.softmax_cross_entropy(similarities, jnp.eye(len(keys)))
    parts = {name: values.mean() for name, values in parts.items()}
    return jnp.array([_WEIGHTS[name] * value for name, value in parts.items()]).sum(), parts


@jax.jit
def initial_params(key: jax.Array, image: jax.Array) -> dict[str, Any]:
    keys = jax.random.split(key, 4)
    nodes, detector = Detector().init_with_output(keys[0], _shrink(image))
    keypoints = jnp.zeros((KEYPOINTS, 2))
    return {
        "detector": detector,
        "decoder": Decoder().init(keys[1], _shrink(image), keypoints, keypoints),
        "posterior": Posterior().init(keys[2], nodes),
        "forward": Forward().init(keys[3], nodes, jnp.zeros((KEYPOINTS, _LATENT)), jnp.zeros(4)),
    }


def train(folder: Path, stage: Stage, pool: Pool, camera: Camera) -> Any:
    """Trains every part at once, on images and actions; the camera is not used."""
    sample = pool.sampler(_BATCH, "first", "before", "after")
    image = sample(np.random.default_rng(0)).first_image[0]
    return fit(folder, stage, loss, initial_params(jax.random.key(stage.seed), image), sample)
