"""ForwInv: an image encoder, with a forward and an inverse model on its feature map."""

import dataclasses
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from experiments.baselines import pictures, search
from experiments.baselines.examples import Example, Pool, Sight, mirror_half
from experiments.baselines.interaction import mlp
from kinet_jax.model import geometry
from kinet_jax.planning.config import PlanConfig
from kinet_jax.sim.camera import Camera
from kinet_jax.sim.pushes import LENGTHS
from kinet_jax.training.loop import Stage, fit

_STRIDE, _CHANNELS = 2, 3  # Of the latent map; the stride is in pixels.
_CELL = 0.0125  # Metres between the samples of a window on the latent map.
_WINDOW, _PROBE_WINDOW = 14, 12
_INVERSE_STRIDE, _HEADINGS, _LENGTH_BINS = 4, 16, 4
_INVERSE_WEIGHT = 0.1
# In cells. Unblurred, the distance between two maps is flat until an object overlaps its goal.
_BLURS = (0.7, 2.0, 6.0, 18.0)
_MOTION = 0.01  # Metres that the probe gives as 1.
_BATCH = 16
_PROBE_SHARE = 3  # The probe takes one step for every so many of the model's.

_ENCODER = nn.Sequential(
    [nn.Conv(16, (2, 2), _STRIDE), nn.relu, nn.Dense(_CHANNELS), nn.tanh],
)
_FORWARD = mlp(192, _WINDOW**2 * _CHANNELS)
_INVERSE = nn.Sequential(
    [
        nn.Conv(24, (_INVERSE_STRIDE,) * 2, _INVERSE_STRIDE),
        nn.relu,
        nn.Conv(24, (3, 3)),
        nn.relu,
        nn.Dense(1 + _HEADINGS + _LENGTH_BINS),
    ]
)
_PROBE = mlp(96, 2)


def encode(params: Any, image: jax.Array) -> jax.Array:
    """The latent map [H / 2, W / 2, C] of an image; it is zero on the bare table."""
    features, bare = (
        jnp.asarray(_ENCODER.apply(params["encoder"], inputs))
        for inputs in (pictures.contrast(image, image), jnp.zeros((_STRIDE, _STRIDE, 4)))
    )
    return features - bare


def advance(params: Any, camera: Camera, latent: jax.Array, push: jax.Array) -> jax.Array:
    """The latent map after a push [4], changed within a window in the frame of that push."""
    stroke = push[2:] - push[:2]
    heading, middle = geometry.unit(stroke), push[2:]
    places = middle + geometry.turn(pictures.square(_WINDOW, _CELL), heading)
    window = pictures.read(latent, pictures.to_cells(camera, places, _STRIDE))
    action = jnp.append(heading, 4 * geometry.length(stroke) / LENGTHS[1])
    change = 0.1 * jnp.asarray(_FORWARD.apply(params["forward"], jnp.append(window, action)))

    everywhere = pictures.to_places(camera, geometry.pixel_grid(*latent.shape[:2]), _STRIDE)
    cells = geometry.seen_along(everywhere - middle, heading) / _CELL + (_WINDOW + 1) / 2
    change = jnp.pad(change.reshape(window.shape), [(1, 1), (1, 1), (0, 0)])
    return latent + pictures.read(change, cells)


def _inverse_loss(
    params: Any, camera: Camera, before: jax.Array, after: jax.Array, push: jax.Array
) -> jax.Array:
    """Cross-entropy of the push's end, and there of its heading and length, each in bins."""
    logits = jnp.asarray(_INVERSE.apply(params["inverse"], jnp.dstack([before, after - before])))
    x, y = jnp.round(pictures.to_cells(camera, push[2:], _STRIDE * _INVERSE_STRIDE)).astype(int)
    cell = jnp.ravel_multi_index((y, x), logits.shape[:2], mode="clip")
    logits = logits.reshape(-1, logits.shape[-1])
    stroke = push[2:] - push[:2]
    heading = jnp.round(jnp.arctan2(stroke[1], stroke[0]) / (2 * jnp.pi) * _HEADINGS) % _HEADINGS
    length = jnp.digitize(geometry.length(stroke), np.linspace(*LENGTHS, _LENGTH_BINS + 1)[1:-1])
    entropy = optax.softmax_cross_entropy_with_integer_labels
    return (
        entropy(logits[:, 0], cell)
        + entropy(logits[cell, 1 : 1 + _HEADINGS], heading.astype(int))
        + entropy(logits[cell, 1 + _HEADINGS :], length)
    )


def _probe(
    params: Any, camera: Camera, before: jax.Array, after: jax.Array, centres: jax.Array
) -> jax.Array:
    """Follows objects at centres [N, 2] from one latent map to another. It sees no action."""
    places = centres[:, None, None] + pictures.square(_PROBE_WINDOW, _CELL)
    maps = jnp.dstack([before, 3 * (after - before)])
    windows = pictures.read(maps, pictures.to_cells(camera, places, _STRIDE))
    windows = windows.reshape(len(centres), -1)
    # Less its output for no change, so that an object whose window is untouched stays put.
    unchanged = windows * jnp.tile(jnp.repeat(jnp.array([1, 0]), _CHANNELS), _PROBE_WINDOW**2)
    shifts, still = jnp.asarray(_PROBE.apply(params, jnp.stack([windows, unchanged])))
    return centres + _MOTION * (shifts - still)


def forecast(params: Any, camera: Camera, start: Sight, pushes: jax.Array) -> jax.Array:
    """The centres [T, N, 2] after each of pushes [T, 4]; the probe starts from the true ones."""

    def step(state: tuple, push: jax.Array) -> tuple[tuple, jax.Array]:
        latent, centres = state
        following = advance(params, camera, latent, push)
        centres = _probe(params["probe"], camera, latent, following, centres)
        return (following, centres), centres

    return jax.lax.scan(step, (encode(params, start.image), start.poses[:, :2]), pushes)[1]


def decide(
    params: Any,
    camera: Camera,
    image: jax.Array,
    goal_image: jax.Array,
    key: jax.Array,
    config: PlanConfig,
) -> jax.Array:
    """The push [4] whose predicted latent map is nearest to the goal's."""
    latent, goal = encode(params, image), encode(params, goal_image)
    apart = np.subtract.outer(*[np.arange(len(latent))] * 2)
    kernels = np.stack([width**0.5 * np.exp(-((apart / width) ** 2) / 2) for width in _BLURS])

    def distance(push: jax.Array) -> jax.Array:
        miss = advance(params, camera, latent, push) - goal
        return jnp.sum(miss * jnp.einsum("sij,skl,jlc->ikc", kernels, kernels, miss))

    return search.best_push(distance, camera, image, key, config)


def train(folder: Path, stage: Stage, pool: Pool, camera: Camera) -> Any:
    """Trains the model on images and actions, and then, with it frozen, the probe on poses."""

    def loss(params: Any, batch: Example, key: jax.Array) -> tuple[jax.Array, dict]:
        batch = mirror_half(batch)
        before, after = (
            jax.vmap(encode, (None, 0))(params, sight.image)
            for sight in (batch.before, batch.after)
        )
        expected = jax.vmap(advance, (None, None, 0, 0))(params, camera, before, batch.push)
        inverse = jax.vmap(_inverse_loss, (None, None, 0, 0, 0))(
            params, camera, before, after, batch.push
        ).mean()
        # Relative to "nothing moves", so that the encoder gains nothing by fading.
        forward = jnp.sum((expected - after) ** 2) / (jnp.sum((before - after) ** 2) + 1e-6)
        return forward + _INVERSE_WEIGHT * inverse, {"forward": forward, "inverse": inverse}

    def probe_loss(probe: Any, batch: Example, key: jax.Array) -> tuple[jax.Array, dict]:
        before, push, after, _ = mirror_half(batch)
        centres = jax.vmap(forecast, (None, None, 0, 0))(
            model | {"probe": probe}, camera, before, push[:, None]
        )
        return geometry.length((centres[:, 0] - after.poses[..., :2]) / _MOTION).mean(), {}

    params = initial_params(jax.random.key(stage.seed))
    probe = params.pop("probe")
    model = fit(folder, stage, loss, params, pool.sampler(_BATCH, "before", "after"))
    stage = dataclasses.replace(stage, name="probe", steps=stage.steps // _PROBE_SHARE + 2)
    return model | {"probe": fit(folder, stage, probe_loss, probe, pool.sampler(_BATCH, "before"))}


@jax.jit
def initial_params(key: jax.Array) -> dict[str, Any]:
    inputs = {
        "encoder": (_ENCODER, (_STRIDE, _STRIDE, 4)),
        "forward": (_FORWARD, (_WINDOW**2 * _CHANNELS + 3,)),
        "inverse": (_INVERSE, (_INVERSE_STRIDE, _INVERSE_STRIDE, 2 * _CHANNELS)),
        "probe": (_PROBE, (_PROBE_WINDOW**2 * 2 * _CHANNELS,)),
    }
    return {
        name: module.init(jax.random.fold_in(key, index), jnp.zeros(shape))
        for index, (name, (module, shape)) in enumerate(inputs.items())
    }
