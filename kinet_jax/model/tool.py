"""The tool of a robot that streams its actions: how it looks, and how it follows them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from kinet_jax.model import geometry

HISTORY = 6  # Commands that still move the tool.


class Tool(NamedTuple):
    """All learned from the recording; lengths are in the actions' unit, and speeds for a step.

    A command is what an action asks of the tool: a delta, or the way from the tool to a target.
    """

    homing: jax.Array  # []: 1 if actions are targets, 0 if they are deltas.
    response: jax.Array  # [HISTORY]: the share of each command, newest first, that a step travels.
    colour: jax.Array  # [3]: of its keypoint.
    radius: jax.Array  # []: of its keypoint.
    cover: jax.Array  # []: how far from its keypoint it may hide things.
    parallax: jax.Array  # [3]: its keypoint lies at parallax[0] * place + parallax[1:].
    low: jax.Array  # [2]: bounds on an action.
    high: jax.Array  # [2]
    longest_command: jax.Array  # []
    largest_change: jax.Array  # []: from one action to the next.
    speed: jax.Array  # []
    pushing_speed: jax.Array  # []: while a thing moves.

    def seen_at(self, place: jax.Array) -> jax.Array:
        """Where the keypoint of a tool at `place` [2] lies; it is seldom as high as the things."""
        return self.parallax[0] * place + self.parallax[1:]

    def standing_at(self, position: jax.Array) -> jax.Array:
        """The inverse of `seen_at`."""
        return (position - self.parallax[1:]) / self.parallax[0]


class Drive(NamedTuple):
    """The state of the tool."""

    place: jax.Array  # [2]
    commands: jax.Array  # [HISTORY, 2], newest first.
    action: jax.Array  # [2]: the latest.

    @classmethod
    def at_rest(cls, tool: Tool, place: jax.Array) -> "Drive":
        return cls(place, jnp.zeros((HISTORY, 2)), tool.homing * place)


def move(tool: Tool, drive: Drive, action: jax.Array) -> Drive:
    """The tool one step later, under an action [2]."""
    commands = jnp.vstack([action - tool.homing * drive.place, drive.commands[:-1]])
    return Drive(drive.place + jnp.sum(tool.response[:, None] * commands, axis=0), commands, action)


def permitted(tool: Tool, drive: Drive, command: jax.Array) -> jax.Array:
    """The action [2] that comes nearest to a command within the limits of the recording."""

    def shorten(vector: jax.Array, limit: jax.Array) -> jax.Array:
        return vector * jnp.minimum(1, limit / geometry.length(vector))

    action = tool.homing * drive.place + shorten(command, tool.longest_command)
    action = drive.action + shorten(action - drive.action, tool.largest_change)
    return jnp.clip(action, tool.low, tool.high)
