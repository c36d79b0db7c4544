"""The probabilistic interaction network: one round of messages for each part of a push.

Every input is measured in the frame of a contact and in radii of the things that meet, so one
learned contact law serves any place, heading, size and unit. A "twist" is a shift in x and y and
a turn times the radius: three lengths.
"""

import itertools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np

from kinet_jax.model import contacts, geometry
from kinet_jax.model.calibration import Calibration
from kinet_jax.model.config import ModelConfig
from kinet_jax.model.keypoints import Keypoints, harmonics

LATENT_SIZE = 3
# Perceived gaps are uncertain by about this many pixels, so contact sets in gradually.
_ONSET = 0.03


class Mlp(nn.Module):
    width: int
    outputs: int

    @nn.compact
    def __call__(self, *parts: jax.Array) -> jax.Array:
        """Maps feature vectors [..., any] to [..., outputs], starting out near zero."""
        hidden = jnp.concatenate(parts, axis=-1)
        for _ in range(2):
            hidden = nn.relu(nn.Dense(self.width)(hidden))
        return nn.Dense(self.outputs, kernel_init=nn.initializers.normal(0.01))(hidden)


class Stroke(NamedTuple):
    """The tool's straight motion in one round."""

    start: jax.Array  # [2]
    heading: jax.Array  # [2]: a unit vector.
    length: jax.Array  # []


class _Node(NamedTuple):
    position: jax.Array
    radius: jax.Array
    latent: jax.Array
    twist: jax.Array
    tool_lever: jax.Array  # From the centre to the tool, in radii; zero when they do not touch.
    tool_normal: jax.Array


class _Edge(NamedTuple):
    place: jax.Array
    normal: jax.Array  # Into the receiver.
    gap: jax.Array
    reliefs: jax.Array  # Of the sender, then of the receiver.


def _depth(overlap: jax.Array, pixel: jax.Array) -> jax.Array:
    return _ONSET * pixel * nn.softplus(overlap / (_ONSET * pixel))


def _decode_twist(
    output: jax.Array, lever: jax.Array, normal: jax.Array, latent: jax.Array
) -> jax.Array:
    """The state decoder: outputs [N, 6] in a contact's frame -> twists for a unit of overlap.

    The network corrects the motion that would undo the overlap without friction.
    """
    arm = -lever[:, 1]
    frictionless = jnp.stack([jnp.ones_like(arm), jnp.zeros_like(arm), arm], axis=-1)
    twist = frictionless / (1 + arm[:, None] ** 2) + output[:, :3] + output[:, 3:6] * latent
    return jnp.concatenate([geometry.turn(twist[:, :2], normal), twist[:, 2:]], axis=-1)


def _sum_by_node(messages: jax.Array, nodes: jax.Array, count: int) -> Any:
    """A dense segment sum; a scatter is far slower on graphs this small."""
    belongs = np.arange(count)[:, None, None] == nodes[:, None]
    return sum(belongs[:, edge] * message for edge, message in enumerate(messages))


def node_pairs(count: int) -> np.ndarray:
    """Every pair [pairs, 2] of different nodes, once."""
    return np.array(list(itertools.combinations(range(count), 2)), int).reshape(-1, 2)


def edges_between(keypoints: Keypoints) -> _Edge:
    """One edge for each of `node_pairs`, pointing from the first to the second."""
    senders, receivers = node_pairs(len(keypoints.present)).T
    first, second = jax.vmap(contacts.meet)(keypoints.take(senders), keypoints.take(receivers))
    # Where a corner meets a side, the side gives the normal.
    normal = geometry.unit(
        first.normal * first.flatness[:, None] ** 32
        - second.normal * second.flatness[:, None] ** 32
        + 1e-3 * (first.normal - second.normal)
    )
    apart = second.place - first.place
    far = geometry.length(apart) - 1.5 * jnp.maximum(
        *keypoints.grain[np.stack([senders, receivers])]
    )
    gap = jnp.where(far > 0, geometry.length(apart), jnp.sum(apart * normal, axis=-1))
    both = keypoints.present[senders] & keypoints.present[receivers]
    gap = jnp.where(both, gap, 1e3 * keypoints.radius.max())
    relief = jax.vmap(contacts.relief)
    reliefs = [
        relief(keypoints.take(senders), first.place, normal),
        relief(keypoints.take(receivers), second.place, -normal),
    ]
    return _Edge((first.place + second.place) / 2, normal, gap, jnp.stack(reliefs, axis=1))


class InteractionNetwork(nn.Module):
    """One round, in the push's frame: the tool moves the nodes, and they move each other."""

    config: ModelConfig

    @nn.compact
    def __call__(
        self,
        keypoints: Keypoints,
        latent: jax.Array,
        stroke: Stroke,
        slack: jax.Array,
        calibration: Calibration,
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Moves the tool through a stroke.

        `slack` [pairs] is the overlap that outlines may keep, having seemed to overlap at rest.
        Returns twists [N, 3], and the adjacency logits and the gaps of `node_pairs`.
        """
        nodes = self._push_nodes(keypoints, latent, stroke, calibration)
        if len(latent) == 1:
            return nodes.twist, slack, slack
        pixel = calibration.pixel
        edge_network = Mlp(self.config.edge_width, 8, name="edge")

        def update_edge(edge: _Edge, sender: _Node, receiver: _Node, _: None) -> jax.Array:
            def local(vectors: jax.Array) -> jax.Array:
                return geometry.seen_along(vectors, edge.normal)

            ends = (sender, receiver)
            levers = [local(edge.place - end.position) / end.radius[:, None] for end in ends]
            twists = [jnp.hstack([local(end.twist[:, :2]), end.twist[:, 2:]]) for end in ends]
            speeds = [t[:, 0] - t[:, 2] * at[:, 1] for t, at in zip(twists, levers, strict=True)]
            overlap = speeds[0] - speeds[1] - edge.gap
            motion = geometry.length(jnp.hstack(twists))[:, None] + 0.1 * pixel
            output = edge_network(
                *levers,
                *(twist / motion for twist in twists),
                *(local(vector) for end in ends for vector in (end.tool_lever, end.tool_normal)),
                jnp.tanh(jnp.log(sender.radius / receiver.radius))[:, None],
                jnp.tanh(overlap / pixel)[:, None],
                jnp.tanh(edge.gap / pixel)[:, None],
                edge.reliefs.reshape(len(overlap), -1),
            )
            # Perceived outlines have rounded corners, and shrink where they touch.
            overlap += jnp.tanh(output[:, 7]) * jnp.minimum(pixel, motion[:, 0] - 0.1 * pixel)
            logit = 3 * output[:, 6] + jnp.clip(4 * overlap / pixel, -8, 3)
            adjacency = nn.sigmoid(logit) if self.config.probabilistic else 1.0
            driven = geometry.length(receiver.tool_normal)
            strength = adjacency * _depth(overlap, pixel) * (1 - 0.8 * driven)
            twist = _decode_twist(output, levers[1], edge.normal, receiver.latent)
            return jnp.hstack([strength[:, None] * twist, logit[:, None]])

        def update_node(node: _Node, _: Any, received: jax.Array, __: None) -> jax.Array:
            return node.twist + received[:, :3]

        pairs = node_pairs(len(latent))
        once = edges_between(keypoints)
        gap = once.gap + jnp.where(slack < 0, jnp.maximum(-once.gap, 0), slack)
        graph = jraph.GraphsTuple(
            nodes=nodes,
            edges=_Edge(
                jnp.tile(once.place, (2, 1)),
                jnp.vstack([once.normal, -once.normal]),
                jnp.tile(gap, 2),
                jnp.vstack([once.reliefs, once.reliefs[:, ::-1]]),
            ),
            senders=pairs.T.ravel(),
            receivers=pairs.T[::-1].ravel(),
            globals=None,
            n_node=np.array([len(latent)]),
            n_edge=np.array([pairs.size]),
        )
        network = jraph.GraphNetwork(update_edge, update_node, None, _sum_by_node)
        graph = network(graph)
        return graph.nodes, graph.edges[:, 3].reshape(2, -1).mean(axis=0), once.gap

    def _push_nodes(
        self, keypoints: Keypoints, latent: jax.Array, stroke: Stroke, calibration: Calibration
    ) -> _Node:
        """Encodes each node with the action: the twist that the tool alone would give it."""
        middle, end = (stroke.start + share * stroke.length * stroke.heading for share in (0.5, 1))
        contact = jax.vmap(contacts.touch, (0, None))(keypoints, middle)
        normal, radius = -contact.normal, keypoints.radius[:, None]
        overlap = calibration.tool_radius + jnp.sum((end - contact.place) * normal, -1)
        # A tangent runs on past the end of a side; the side does not.
        reach = calibration.tool_radius + stroke.length / 2 + keypoints.grain / 2
        overlap = jnp.minimum(overlap, 5 * reach - 4 * geometry.length(middle - contact.place))
        lever = geometry.seen_along(contact.place - keypoints.position, normal) / radius
        heading = geometry.seen_along(geometry.direction(keypoints.angle), normal)
        shape = geometry.turn(keypoints.moments[:, 2, 1:4], harmonics(heading, 4)[:, 1:])
        output = Mlp(self.config.node_width, 7, name="node")(
            lever,
            geometry.seen_along(stroke.heading, normal),
            3 * shape.reshape(len(lever), -1),
            5 * (1 - contact.flatness[:, None]),
            2 * jnp.maximum(overlap[:, None] / radius, -0.3),
            2 * stroke.length / radius,
            jax.vmap(contacts.relief)(keypoints, contact.place, contact.normal),
        )
        overlap += 0.3 * calibration.pixel * jnp.tanh(output[:, 6])
        depth = keypoints.present * _depth(overlap, calibration.pixel)
        touching = jnp.tanh(depth / (0.1 * calibration.pixel))[:, None]
        return _Node(
            keypoints.position,
            keypoints.radius,
            latent,
            depth[:, None] * _decode_twist(output, lever, normal, latent),
            touching * (contact.place - keypoints.position) / radius,
            touching * normal,
        )
