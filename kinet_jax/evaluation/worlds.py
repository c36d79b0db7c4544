"""What a closed-loop trial needs from a simulator."""

from typing import Protocol, runtime_checkable

import numpy as np


class Worlds(Protocol):
    """B independent tables of N objects, each with a start and a goal."""

    boxes: np.ndarray  # [B, N, parts, 4], as in `Truth`.
    goal_poses: np.ndarray  # [B, N, 3], as in `Truth`.

    @property
    def poses(self) -> np.ndarray:
        """The true poses now, [B, N, 3]."""

    def images(self) -> np.ndarray:
        """The camera's frames now, uint8 [B, H, W, 3]."""

    def goal_images(self) -> np.ndarray:
        """The camera's frames with every object at its goal, uint8 [B, H, W, 3]."""

    def step(self, actions: np.ndarray) -> None:
        """Runs one action [B, A] on each table, in the frame of this simulator's recordings.

        A push of no length moves nothing.
        """

    def random_actions(self) -> np.ndarray:
        """Actions [B, A] of the kind that this simulator records for training."""


@runtime_checkable
class Streaming(Protocol):
    """What worlds add whose tool never lifts, since there zeros may be a place to go to."""

    def idle_actions(self) -> np.ndarray:
        """Actions [B, A] that hold each tool still."""
