"""The world model as pure functions of one example: encode, predict and roll out."""

from typing import Any, NamedTuple

import chex
import flax.struct
import jax
import jax.numpy as jnp

from kinet_jax.model import contacts, detector, geometry, grouping, interaction, tracking
from kinet_jax.model.calibration import Calibration
from kinet_jax.model.config import ModelConfig
from kinet_jax.model.grouping import Gallery
from kinet_jax.model.interaction import Stroke
from kinet_jax.model.keypoints import Keypoints, describe, occupancy
from kinet_jax.model.pieces import Pieces
from kinet_jax.model.tool import Tool
from kinet_jax.model.tracking import Past


class ActionBounds(NamedTuple):
    """The pushes that training saw, and so the only ones that the planner may ask for."""

    low: jax.Array  # [4]
    high: jax.Array  # [4]
    shortest: jax.Array  # []
    longest: jax.Array  # []
    clearance: jax.Array  # []: from the start of a push to the nearest outline.
    picture: jax.Array  # [2]: its width and height in pixels; pushes start in view.


class Model(flax.struct.PyTreeNode):
    """All that a trained run knows, as one pytree."""

    params: dict[str, Any]  # "detector", "interaction", "posterior" and "decoder".
    calibration: Calibration
    bounds: ActionBounds
    config: ModelConfig = flax.struct.field(pytree_node=False)
    tool: Tool | None = None  # Only where actions are streamed.


class Motion(NamedTuple):
    twists: jax.Array  # [N, 3], in the push's frame.
    adjacency_logits: jax.Array  # [pairs], in the order of `interaction.node_pairs`.


class View(NamedTuple):
    """What the detector makes of one picture, before its pieces are grouped into things."""

    image: jax.Array  # [H, W, 3]: normalised.
    pieces: Pieces
    totals: jax.Array  # [M, 6]: as `grouping.group` takes them.
    occupied: jax.Array  # [H, W]: where a thing may stand, even if another hides it.


def look(model: Model, image: jax.Array) -> View:
    """Runs the detector on a preprocessed image [H, W, 3] in 0..255."""
    chex.assert_shape(image, (None, None, 3))
    params, table = model.params["detector"], detector.table_colour(image)
    pieces = detector.find_pieces(params, image, model.config.num_keypoints)
    normalised, black = (detector.normalise(each, table) for each in (image, jnp.zeros(3)))
    occupied, area = occupancy(pieces.maps.sum(axis=0), model.calibration)
    area = (area * (occupied + 1e-3))[..., None]
    fields = jnp.dstack([jnp.ones_like(area), normalised, geometry.pixel_grid(*image.shape[:2])])
    totals = jnp.einsum("mhw,hwc->mc", pieces.maps, area * fields, precision="highest")
    pieces = grouping.weigh_seams(pieces, totals, black, params["things"]["patchy_share"])
    return View(normalised, pieces, totals, occupied)


def note(gallery: Gallery, view: View) -> Gallery:
    """The gallery, with what stands alone in a view."""
    return grouping.note(gallery, view.pieces, view.totals)


def encode_maps(model: Model, image: jax.Array | View, past: Past | None = None) -> jax.Array:
    """The keypoint maps [K, H, W] behind `encode`."""
    view = image if isinstance(image, View) else look(model, image)
    gallery, expected = past or Past(Gallery.empty())
    maps, whole = grouping.group(view.pieces, view.totals, gallery, model.config.num_keypoints)
    if expected is None:
        return maps
    return tracking.separate(maps, whole, expected, gallery.most, model.calibration)


def encode(model: Model, image: jax.Array | View, past: Past | None = None) -> Keypoints:
    """The keypoints of a preprocessed image [H, W, 3] in 0..255, or of its view.

    The `past` of the episode, from `follow`, helps to tell things apart where they touch.
    """
    view = image if isinstance(image, View) else look(model, image)
    seen = describe(encode_maps(model, view, past), view.image, model.calibration)
    if past is None or past.expected is None:
        return seen
    return tracking.keep_shapes(past.expected, seen, model.calibration)


def _strokes(model: Model, start: Keypoints, push: jax.Array) -> Stroke:
    """The tool's motion in each round, in the push's frame, in which the nodes are at `start`."""
    if len(push) > 4:
        points = geometry.rotate(push.reshape(-1, 2) - push[:2], -contacts.bearing(push))
        legs = jnp.diff(points, axis=0)
        return Stroke(points[:-1], geometry.unit(legs), geometry.length(legs))
    length, rounds = geometry.length(push[2:] - push[:2]), model.config.rounds
    # All rounds go to the part of the push in which something can move.
    touch = jnp.clip(contacts.first_touch(start, model.calibration.tool_radius).min(), 0, length)
    along = jnp.tile(jnp.array([1.0, 0.0]), (rounds, 1))
    lengths = jnp.full(rounds, (length - touch) / rounds)
    return Stroke((touch + lengths * jnp.arange(rounds))[:, None] * along, along, lengths)


def simulate(model: Model, nodes: Keypoints, push: jax.Array, latent: jax.Array) -> Motion:
    """Runs the interaction network on a graph of N nodes, with latents [N, LATENT_SIZE].

    A push is x and y of its start and its end, [4], or of each point of a path: one leg a round.
    """
    start = contacts.in_push_frame(nodes, push)
    network: Any = interaction.InteractionNetwork(model.config)

    def one_round(carry: tuple, stroke: Stroke) -> tuple[tuple, jax.Array]:
        twists, slack = carry
        change, logits, gaps = network.apply(
            model.params["interaction"],
            moved(start, twists),
            latent,
            stroke,
            slack,
            model.calibration,
        )
        return (twists + change, jnp.where(slack < 0, jnp.maximum(-gaps, 0), slack)), logits

    unknown_slack = -jnp.ones(len(interaction.node_pairs(len(latent))))
    (twists, _), logits = jax.lax.scan(
        one_round,
        (jnp.zeros((len(latent), 3)), unknown_slack),
        _strokes(model, start, push),
    )
    return Motion(twists, logits.max(axis=0))


def moved(keypoints: Keypoints, twists: jax.Array) -> Keypoints:
    return keypoints._replace(
        position=keypoints.position + twists[:, :2],
        angle=keypoints.angle + twists[:, 2] / keypoints.radius,
    )


def predict_with_edges(
    model: Model, keypoints: Keypoints, action: jax.Array, key: jax.Array | None = None
) -> tuple[Keypoints, jax.Array]:
    """`predict`, and the inferred chance [K, K] that each two keypoints move each other."""
    chex.assert_shape(action, ({4, 2 * model.config.rounds + 2},))
    size, count = model.config.graph_size, len(keypoints.present)
    index = contacts.involved(keypoints, action, size)
    latent = jnp.zeros((size, interaction.LATENT_SIZE))
    if key is not None and model.config.probabilistic:
        latent = jax.random.normal(key, latent.shape)
    motion = simulate(model, keypoints.take(index), action, latent)

    shifts = geometry.rotate(motion.twists[:, :2], contacts.bearing(action))
    twists = jnp.hstack([shifts, motion.twists[:, 2:]])
    chosen = jnp.arange(count)[:, None, None] == index[:, None]
    senders, receivers = index[interaction.node_pairs(size)].T
    edges = (
        jnp.zeros((count, count))
        .at[senders, receivers]
        .set(jax.nn.sigmoid(motion.adjacency_logits))
    )
    return moved(keypoints, jnp.sum(chosen * twists, axis=1)), edges + edges.T


def predict(
    model: Model, keypoints: Keypoints, action: jax.Array, key: jax.Array | None = None
) -> Keypoints:
    """The keypoints after a push [4]: a sample from the prior with a key, else its mean."""
    return predict_with_edges(model, keypoints, action, key)[0]


def rollout(
    model: Model, keypoints: Keypoints, actions: jax.Array, key: jax.Array | None = None
) -> Keypoints:
    """The keypoints after each of actions [T, 4]; every field gains a leading axis T."""

    def step(state: Keypoints, inputs: tuple) -> tuple[Keypoints, Keypoints]:
        state = predict(model, state, *inputs)
        return state, state

    keys = None if key is None else jax.random.split(key, len(actions))
    return jax.lax.scan(step, keypoints, (actions, keys))[1]


def follow(model: Model, past: Past, image: jax.Array, action: jax.Array) -> tuple[Past, Keypoints]:
    """Reads the next image of an episode, as the planner would; `action` [4] comes after it."""
    view = look(model, image)
    keypoints = encode(model, view, past)
    return Past(note(past.gallery, view), predict(model, keypoints, action)), keypoints
