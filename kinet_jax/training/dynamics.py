"""Trains the interaction network on the keypoints of consecutive frames."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax.compiling import hasty_jit
from kinet_jax.errors import KinetError
from kinet_jax.model import contacts, interaction, losses
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.losses import Transition
from kinet_jax.model.world import ActionBounds, Model
from kinet_jax.training.loop import Stage, fit

BATCH = 64


def action_bounds(model: Model, pool: Transition, shape: tuple[int, int]) -> ActionBounds:
    """The bounds of a pool's pushes, for pictures of `shape`: height and width."""
    lengths = np.linalg.norm(pool.push[:, 2:] - pool.push[:, :2], axis=1)
    few = jax.tree.map(lambda field: field[:2000], pool)
    clearances = np.asarray(jax.jit(jax.vmap(contacts.clearance))(few.nodes, few.push[:, :2]))
    safe = model.calibration.tool_radius + 0.6 * model.calibration.pixel
    bounds = (
        pool.push.min(axis=0),
        pool.push.max(axis=0),
        np.quantile(lengths, 0.001),
        np.quantile(lengths, 0.999),
        max(float(np.quantile(clearances, 0.02, method="lower")), float(safe)),
        shape[::-1],
    )
    return ActionBounds(*(jnp.asarray(bound, jnp.float32) for bound in bounds))


def _mirror(step: Transition, sign: jax.Array) -> Transition:
    """The transition seen in a mirror when `sign` is -1; pushing has no handedness."""
    flip = jnp.array([1, sign])
    nodes = step.nodes._replace(
        position=step.nodes.position * flip,
        angle=step.nodes.angle * sign,
        outline=step.nodes.outline * flip,
        normals=step.nodes.normals * flip,
        moments=step.nodes.moments * flip,
    )
    twists = step.twists * jnp.array([1, sign, sign])
    return Transition(nodes, step.push * jnp.tile(flip, len(step.push) // 2), twists, step.seen)


@hasty_jit
def initial_params(model: Model, nodes: Keypoints, key: jax.Array) -> dict[str, Any]:
    """Fresh weights for the interaction network and the posterior, shaped after a graph."""
    network_key, posterior_key = jax.random.split(key)
    latent = jnp.zeros((len(nodes.present), interaction.LATENT_SIZE))
    slack = jnp.zeros(len(interaction.node_pairs(len(latent))))
    network = interaction.InteractionNetwork(model.config)
    stroke = interaction.Stroke(jnp.zeros(2), jnp.ones(2), jnp.ones(()))
    return {
        "interaction": network.init(network_key, nodes, latent, stroke, slack, model.calibration),
        "posterior": losses.POSTERIOR.init(posterior_key, jnp.zeros(losses.POSTERIOR_INPUTS)),
    }


def train_dynamics(
    run: Path, stage: Stage, model: Model, pool: Transition, contrastive_weight: float
) -> Model:
    """Returns the model with its interaction network and posterior trained on the pool."""
    shifts = np.linalg.norm(pool.twists[..., :2], axis=-1)
    movers = np.sum(shifts > losses.MOVED * float(model.calibration.pixel), axis=1)
    usable = np.all(pool.seen == pool.nodes.present, axis=1) & pool.seen.any(axis=1)
    if not np.any(usable & (movers > 0)):
        raise KinetError("the keypoints collapsed: none can be followed through a push")
    # Pushes that move nothing teach little, and pushes that move two things are rare.
    chances = np.cumsum(usable * np.array([0.3, 1.0, 2.0])[np.minimum(movers, 2)])

    def sample(rng: np.random.Generator) -> Transition:
        index = np.searchsorted(chances, rng.uniform(0, chances[-1], BATCH), side="right")
        return jax.tree.map(lambda field: field[index], pool)

    def loss(params: Any, batch: Transition, key: jax.Array) -> tuple:
        batch = jax.vmap(_mirror)(batch, (-1.0) ** jnp.arange(BATCH))
        return losses.dynamics_loss(model.replace(params=params), batch, key, contrastive_weight)

    nodes = jax.tree.map(lambda field: field[0], pool.nodes)
    params = fit(run, stage, loss, initial_params(model, nodes, jax.random.key(stage.seed)), sample)
    return model.replace(params=model.params | params)
