"""Which keypoint of one picture is which of another, and how far each has turned."""

import jax
import jax.numpy as jnp
import optax

from kinet_jax.model import geometry
from kinet_jax.model.keypoints import HARMONICS, Keypoints

_TURNS = 48
# How much two views of one thing differ, as a rule.
_SHAPE_NOISE = 0.04
_COLOUR_NOISE = 0.08
_SIZE_NOISE = 0.05
# The misfit that is left is noise. A turn of a radian must lower it by this share to be believed.
_DOUBT = 0.35
_UNMATCHED = 1e4


def _align(first: jax.Array, second: jax.Array, reluctance: float) -> tuple[jax.Array, jax.Array]:
    """The turn that carries moments `first` onto `second`, and the squared misfit that is left.

    Of turns that fit about as well, as a symmetric shape has, `reluctance` picks the smallest.
    """
    orders = jnp.arange(HARMONICS)
    products = geometry.seen_along(second, first).sum(axis=0)
    energy = jnp.sum(first**2 + second**2)

    def misfit(turn: jax.Array) -> jax.Array:
        fit = jnp.sum(products * geometry.direction(orders * turn))
        return (energy - 2 * fit) / _SHAPE_NOISE**2

    def newton(turn: jax.Array) -> jax.Array:
        curvature = jnp.maximum(jax.grad(jax.grad(misfit))(turn), 0) + 0.1
        return turn - jnp.clip(jax.grad(misfit)(turn) / curvature, -0.1, 0.1)

    turns = jnp.linspace(-jnp.pi, jnp.pi, _TURNS, endpoint=False)
    misfits = jax.vmap(misfit)(turns)
    # A parabola through three samples gives the depth of a dip that lies between them.
    before, after = jnp.roll(misfits, 1), jnp.roll(misfits, -1)
    bend = jnp.maximum(before + after - 2 * misfits, 1e-6)
    dips = misfits - jnp.where(misfits <= jnp.minimum(before, after), (after - before) ** 2, 0) / (
        8 * bend
    )
    best = jnp.argmin(dips * (1 + _DOUBT * jnp.abs(turns)) + reluctance * jnp.abs(turns))
    return newton(newton(turns[best])), dips[best]


def match(keypoints: Keypoints, other: Keypoints, nearby: bool = False) -> Keypoints:
    """Returns `keypoints` at the poses that they have in `other`; those it lacks are absent."""
    return pair(keypoints, other, nearby)[0]


def pair(keypoints: Keypoints, other: Keypoints, nearby: bool) -> tuple[Keypoints, jax.Array]:
    """`match`, and each keypoint's partner [K] in `other`; no two have the same.

    Looks decide, and distance settles a tie, so identical things take the nearest goals. With
    `nearby`, the two are a moment apart and distance counts for as much as looks.
    """
    reluctance, reach = (5.0, 0.5) if nearby else (0.02, 15.0)
    align = jax.vmap(jax.vmap(_align, (None, 0, None)), (0, None, None))
    turns, misfits = align(keypoints.moments, other.moments, reluctance)
    colours = jnp.sum((keypoints.colour[:, None] - other.colour) ** 2, axis=-1)
    sizes = jnp.log(keypoints.radius[:, None] / other.radius) ** 2
    apart = geometry.length(keypoints.position[:, None] - other.position) / other.radius
    # Logarithms keep one spoiled view, such as a thing partly hidden, from outvoting the rest.
    costs = (
        2 * jnp.log1p(colours / _COLOUR_NOISE**2)
        + jnp.log1p(sizes / _SIZE_NOISE**2)
        + jnp.log1p(jnp.maximum(misfits, 0))
        + 0.1 * (apart / reach) ** 2
    )
    both = keypoints.present[:, None] & other.present
    rows, columns = optax.assignment.hungarian_algorithm(jnp.where(both, costs, _UNMATCHED))
    own = jnp.arange(len(keypoints.present))
    partner = jnp.zeros_like(own).at[rows].set(columns)
    found = jnp.zeros_like(keypoints.present).at[rows].set(both[rows, columns])
    turn = geometry.wrap(turns[own, partner] + other.angle[partner] - keypoints.angle)
    matched = keypoints._replace(
        position=jnp.where(found[:, None], other.position[partner], keypoints.position),
        angle=keypoints.angle + jnp.where(found, turn, 0),
        present=found,
    )
    return matched, partner


def pose_errors(
    keypoints: Keypoints, target: Keypoints, turn_weight: jax.Array | float = 1.0
) -> jax.Array:
    """The RMS distance [K] between each footprint's points and their places in matched `target`."""
    shift = jnp.sum((keypoints.position - target.position) ** 2, axis=-1)
    swing = keypoints.radius * geometry.wrap(keypoints.angle - target.angle)
    squared = shift + (turn_weight * swing) ** 2 + (1e-4 * keypoints.radius) ** 2
    return jnp.where(keypoints.present & target.present, jnp.sqrt(squared), 0)


def graph_similarity(keypoints: Keypoints, other: Keypoints) -> jax.Array:
    """Minus the summed squared pose error of matched keypoints; 0 for equal graphs."""
    return -jnp.sum(pose_errors(keypoints, match(keypoints, other)) ** 2)
