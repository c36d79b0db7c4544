"""What the planner remembers between decisions, to tell when it is done or stuck."""

from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp

from kinet_jax.model.grouping import Gallery
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.tracking import Past
from kinet_jax.model.world import Model

Status = Literal["moving", "done", "stuck"]
STATUSES: tuple[Status, ...] = ("moving", "done", "stuck")
MOVING, DONE, STUCK = range(3)

# In pixels. The error that counts as none starts at _EXACT and, as pushes fail to lower it, rises
# to _CLOSE: a noisy camera never shows an exact match.
_EXACT = 0.06
_CLOSE = 0.5
_SETTLING = 0.04
_PATIENCE = 25  # Pushes without progress before the planner gives up.

_TURN_PATIENCE = 6
# When pushes stall, the things that are this far off take turns to count for more.
_FAR, _STALL, _TURN_LENGTH, _PRIORITY = 1.5, 2, 10, 4.0


class Memory(NamedTuple):
    lowest: jax.Array  # []: the least summed error so far.
    latest: jax.Array  # []: the summed error at the last decision.
    stalled: jax.Array  # []: decisions since `lowest` fell.
    pushed: jax.Array  # bool []: whether the last action was meant to move something.
    past: Past
    goal: Keypoints  # As last read,
    goal_mark: jax.Array  # [4]: and a digest of what from.

    @classmethod
    def fresh(cls, num_keypoints: int) -> "Memory":
        """The memory at the start of an episode."""
        never = jnp.array(jnp.inf, float)
        counts = jnp.zeros((), int), jnp.zeros((), bool)
        goal = Keypoints.absent(num_keypoints), jnp.full(4, never)
        return cls(never, never, *counts, Past.empty(num_keypoints), *goal)

    @property
    def gallery(self) -> Gallery:
        return self.past.gallery


def remember(model: Model, memory: Memory, errors: jax.Array, stride: jax.Array) -> Memory:
    """Takes in the keypoints' errors [K] now; `stride` is the furthest that an action moves."""
    total = errors.sum()
    # A change that our push cannot explain is a new task: a thing or the goal was moved.
    explained = jnp.where(memory.pushed, 3 * stride, model.calibration.pixel)
    margin = jnp.minimum(0.05 * total, 0.5 * model.calibration.pixel)
    afresh = (jnp.abs(total - memory.latest) > explained) | (total < memory.lowest - margin)
    return memory._replace(
        lowest=jnp.where(afresh, total, memory.lowest),
        latest=total,
        stalled=jnp.where(afresh, 0, memory.stalled + 1),
    )


def priorities(model: Model, memory: Memory, errors: jax.Array) -> jax.Array:
    """How much each keypoint counts [K]. One that is boxed in has to push the others aside."""
    far = errors > _FAR * model.calibration.pixel
    chosen = jnp.argsort(-errors)[memory.stalled // _TURN_LENGTH % jnp.maximum(far.sum(), 1)]
    urgent = far & (jnp.arange(len(errors)) == chosen) & (memory.stalled >= _STALL)
    return jnp.where(urgent, _PRIORITY, 1.0)


def turn_weight(memory: Memory) -> jax.Array:
    """How much turns count. If nothing improves, a turn may be misread, so places come first."""
    return jnp.where(memory.stalled < _TURN_PATIENCE, 1.0, 0.15)


def exhausted(memory: Memory) -> jax.Array:
    """Whether so many pushes have brought no progress that the planner gives up."""
    return memory.stalled >= _PATIENCE


def status(
    model: Model, memory: Memory, errors: jax.Array, all_matched: jax.Array, can_push: jax.Array
) -> jax.Array:
    """An index into STATUSES; `all_matched` says that picture and goal hold as many things."""
    tolerance = jnp.minimum(_EXACT + _SETTLING * memory.stalled, _CLOSE)
    arrived = errors.max() <= jnp.where(can_push, tolerance, _CLOSE) * model.calibration.pixel
    hopeful = can_push & ~exhausted(memory)
    return jnp.where(arrived & all_matched, DONE, jnp.where(hopeful, MOVING, STUCK)).astype("int32")
