"""The losses on the dynamics: forward, inference and contrastive."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from kinet_jax.model import contacts, geometry, interaction, matching, world
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.world import Model

# Turns are seen less exactly than shifts.
_TWIST_WEIGHTS = (1.0, 1.0, 0.6)
# In pixels: perception's error, the least motion that is surely real, and the contrastive
# temperature.
_NOISE = 0.07
MOVED = 0.25
_TEMPERATURE = 0.5
_INFERENCE_WEIGHT = 0.03
# A thing that changes size by more than this has merged with another, or split.
_SIZE_CHANGE = 0.1

POSTERIOR = interaction.Mlp(32, 2 * interaction.LATENT_SIZE)
POSTERIOR_INPUTS = 7


class Transition(NamedTuple):
    """One push, the N nodes that it involves, and what the next picture shows of them."""

    nodes: Keypoints
    push: jax.Array  # [4], or a path as `world.simulate` takes it.
    twists: jax.Array  # [N, 3], in the push's frame.
    seen: jax.Array  # bool [N]: found again in the next picture.


def observe(model: Model, before: Keypoints, push: jax.Array, after: Keypoints) -> Transition:
    """What a push [4] did to the keypoints that it involves."""
    nodes = before.take(contacts.involved(before, push, model.config.graph_size))
    found, partners = matching.pair(nodes, after, nearby=True)
    return transition(nodes, push, found._replace(radius=after.radius[partners]))


def transition(nodes: Keypoints, push: jax.Array, found: Keypoints) -> Transition:
    """`observe`, for nodes that are `found` in the same order after the push."""
    shifts = geometry.rotate(found.position - nodes.position, -contacts.bearing(push))
    twists = jnp.column_stack([shifts, (found.angle - nodes.angle) * nodes.radius])
    seen = found.present & (jnp.abs(jnp.log(found.radius / nodes.radius)) < _SIZE_CHANGE)
    return Transition(nodes, push, jnp.where(seen[:, None], twists, 0), seen)


def _distance(first: jax.Array, second: jax.Array) -> jax.Array:
    return geometry.length((first - second) * jnp.array(_TWIST_WEIGHTS))


def _infer_latents(model: Model, steps: Transition, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Posterior samples [B, N, LATENT_SIZE], and their divergences [B, N] from the prior."""
    pixel = model.calibration.pixel
    expected = _simulate(jax.lax.stop_gradient(model), steps, _prior_means(steps)).twists / pixel
    scale = geometry.length(expected)[..., None] + 2 * _NOISE
    surprise = jnp.arcsinh(5 * (steps.twists / pixel - expected) / scale)
    posterior: Any = POSTERIOR.apply(
        model.params["posterior"], surprise, expected / scale, jnp.log(scale)
    )
    mean, log_spread = jnp.split(posterior, 2, axis=-1)
    keys = jax.random.split(key, len(mean))
    noise = jax.vmap(lambda key: jax.random.normal(key, mean.shape[1:]))(keys)
    divergence = jnp.sum((mean**2 + jnp.exp(2 * log_spread) - 1) / 2 - log_spread, axis=-1)
    return mean + jnp.exp(log_spread) * noise, divergence


def _prior_means(steps: Transition) -> jax.Array:
    return jnp.zeros((*steps.seen.shape, interaction.LATENT_SIZE))


def _simulate(model: Model, steps: Transition, latents: jax.Array) -> world.Motion:
    return jax.vmap(world.simulate, (None, 0, 0, 0))(model, steps.nodes, steps.push, latents)


def _adjacency_loss(logits: jax.Array, step: Transition, pixel: jax.Array) -> jax.Array:
    """Two nodes are joined when one push moves both."""
    pairs = interaction.node_pairs(len(step.seen))
    together = (geometry.length(step.twists[:, :2]) > MOVED * pixel)[pairs].all(axis=1)
    errors = optax.sigmoid_binary_cross_entropy(logits, together)
    return jnp.sum(step.seen[pairs].all(axis=1) * errors)


def dynamics_loss(
    model: Model, batch: Transition, key: jax.Array, contrastive_weight: float = 0.1
) -> tuple[jax.Array, dict[str, jax.Array]]:
    """The loss on a batch of transitions [B], and its named parts; errors are in pixels.

    It takes a batch because each transition's negatives are the others. No gradient reaches the
    keypoints: a detector that the dynamics could steer would learn to see nothing move.
    """
    batch = jax.lax.stop_gradient(batch)
    pixel = model.calibration.pixel
    count, rows = len(batch.seen), (batch, _prior_means(batch))
    if model.config.probabilistic:
        # The evidence bound needs only a quarter of the batch. Its rows join the others, since
        # a second differentiated pass would be as slow to compile as the first.
        few = jax.tree.map(lambda field: field[: max(1, count // 4)], batch)
        latents, divergence = _infer_latents(model, few, key)
        rows = jax.tree.map(lambda *both: jnp.concatenate(both), rows, (few, latents))
    motion = _simulate(model, *rows)
    expected, sampled = jnp.split(motion.twists / pixel, [count])
    observed = batch.twists / pixel

    distances = jnp.sum(batch.seen[:, None] * _distance(expected[:, None], observed), axis=-1)
    parts = {"forward": jnp.diagonal(distances).mean()}
    total = parts["forward"]
    if contrastive_weight:
        parts["contrastive"] = -jnp.diagonal(jax.nn.log_softmax(-distances / _TEMPERATURE)).mean()
        total += contrastive_weight * parts["contrastive"]
    if model.config.probabilistic:
        misses = _distance(sampled, few.twists / pixel)
        bound = jnp.sum(few.seen * (divergence + misses / _NOISE), axis=-1)
        logits = motion.adjacency_logits[:count]
        edges = jax.vmap(_adjacency_loss, (0, 0, None))(logits, batch, pixel)
        parts["inference"] = bound.mean() + edges.mean()
        total += _INFERENCE_WEIGHT * parts["inference"]
    nothing_moves = jnp.sum(batch.seen * _distance(observed, 0 * observed), axis=-1).mean()
    return total, parts | {"nothing_moves": nothing_moves}
