"""Strokes as the streamed planner searches them: arcs that begin on a thing's outline.

A control is (keypoint, x and y of a probe in radii, heading, log of the length as a share of the
longest push, the turn that the longest push would make). Probe and heading are in the thing's own
frame, so a stroke keeps its meaning when earlier ones change.
"""

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax.model import contacts, geometry
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.world import Model

LOW = (0.0, -jnp.inf, -jnp.inf, -jnp.inf, -5.0, -2.5)
HIGH = (jnp.inf, jnp.inf, jnp.inf, jnp.inf, 0.0, 2.5)
SPREAD = (0.0, 0.12, 0.12, 0.25, 0.25, 0.5)
# In pixels: a stroke that begins this near to the tool begins at the tool.
JOINED = 0.8
_SLANT = 0.9  # Radians off the normal.


def to_path(
    model: Model, things: Keypoints, place: jax.Array, control: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The path [rounds + 1, 2] of a control for a tool at `place`, and if it is allowed."""
    radius, pixel, bounds = model.calibration.tool_radius, model.calibration.pixel, model.bounds
    node = things.take(control[0].astype(int))
    probe = node.position + geometry.rotate(node.radius * control[1:3], node.angle)
    contact = contacts.touch(node, probe)
    start = contact.place + radius * contact.normal
    joined = geometry.length(start - place) < JOINED * pixel
    start = jnp.where(joined, place, start)
    rounds = model.config.rounds
    share = jnp.exp(control[4]) / rounds
    headings = node.angle + control[3] + control[5] * share * (jnp.arange(rounds) + 0.5)
    legs = bounds.longest * share * geometry.direction(headings)
    path = start + jnp.sum(np.tri(rounds + 1, rounds, -1, bool)[..., None] * legs, axis=1)
    fits = joined | (contacts.clearance(things, start) > radius - 0.3 * pixel)
    in_bounds = jnp.all((path[1:] >= bounds.low[:2]) & (path[1:] <= bounds.high[:2]))
    return path, node.present & fits & in_bounds


def resume(
    model: Model, things: Keypoints, place: jax.Array, controls: jax.Array, path: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """What is left of controls [H, 6] now that the tool is at `place`, and if it is mid-stroke.

    `path` is that of the first control, as it was last planned.
    """
    pixel, first = model.calibration.pixel, controls[0]
    legs = jnp.diff(path, axis=0)
    shares = jnp.sum((place - path[:-1]) * legs, axis=1) / geometry.length(legs) ** 2
    shares = jnp.clip(shares, 0, 1)
    misses = geometry.length(path[:-1] + shares[:, None] * legs - place)
    leg = jnp.argmin(misses)
    done = (leg + shares[leg]) / len(legs)
    begun = (done > 0) & (misses[leg] < 2 * JOINED * pixel)
    left = (1 - done) * jnp.exp(first[4])

    node = things.take(first[0].astype(int))
    probe = geometry.rotate(place - node.position, -node.angle) / node.radius
    heading = jnp.arctan2(legs[leg, 1], legs[leg, 0]) - node.angle
    rest = jnp.hstack([first[0], probe, heading, jnp.log(left + 1e-6), first[5]])
    finished = begun & (left * model.bounds.longest < 0.25 * pixel)
    controls = controls.at[0].set(jnp.where(begun, rest, first))
    return jnp.where(finished, jnp.roll(controls, -1, axis=0), controls), begun & ~finished


def guess_controls(
    model: Model, things: Keypoints, target: Keypoints, shape: tuple[int, int], key: jax.Array
) -> jax.Array:
    """Controls [*shape, 6] that favour the parts of outlines that have to move inwards."""
    wanted = geometry.rotate(
        target.outline_places() - things.outline_places(), -things.angle[:, None]
    )
    inwards, lengths = -jnp.sum(wanted * things.normals, axis=-1), geometry.length(wanted)
    shares = (jnp.maximum(inwards, 0) + 0.2 * lengths + 0.02 * lengths.max()) * things.present[
        :, None
    ]
    choice_key, uniform_key = jax.random.split(key)
    index = jax.random.choice(choice_key, shares.size, shape, p=shares.ravel() + 1e-30)
    node, point = jnp.unravel_index(index, shares.shape)
    slant, depth, bend = jax.random.uniform(uniform_key, (3, *shape), minval=-1)
    normal = things.normals[node, point]
    probe = things.outline[node, point] + model.calibration.tool_radius * normal
    heading = jnp.arctan2(-normal[..., 1], -normal[..., 0]) + _SLANT * slant
    length = jnp.minimum((lengths[node, point] + model.calibration.pixel) / model.bounds.longest, 1)
    others = jnp.stack([heading, jnp.log(length) + 0.8 * depth - 0.2, bend], axis=-1)
    return jnp.concatenate([node[..., None], probe / things.radius[node, None], others], axis=-1)
