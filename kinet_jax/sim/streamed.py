"""Tables whose rod never lifts: it stays in view, and follows a command ten times a second."""

import functools
from collections.abc import Sequence
from typing import Literal

import numpy as np

from kinet_jax.data.store import ActionKind
from kinet_jax.errors import KinetError
from kinet_jax.sim import geometry, holder, play
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.tables import Tables

REACH = 0.27  # Metres from either axis; the holder is then just inside the picture.
TOP_SPEED = 0.012  # Metres a step.
SERVO_GAIN = 0.6  # The share of the way to its set point that the rod goes in a step.

_CLEARANCE = 2 * holder.RADIUS  # From the rod to every object, at the start and in the goal.
_PLAY = play.Style(
    radius=geometry.ROD_RADIUS,
    reach=REACH,
    keep_within=0.21,
    clearances=(0.018, 0.035),
    depths=(0.01, 0.05),
    push_speeds=(0.0015, TOP_SPEED),
    travel_speeds=(0.009, 1.15 * TOP_SPEED),
    wandering_share=0.07,
    colliding_share=0.2,
)


class StreamedTables(Tables):
    """As `Tables`, with the same objects for a seed, but an action [2] moves a servo's set point.

    A "target" is the new set point, and a "delta" is added to it; both are in metres.
    """

    def __init__(
        self,
        config: SceneConfig,
        seeds: Sequence[int],
        stream: int = 0,
        action: ActionKind = "target",
    ):
        if action not in ("target", "delta"):
            raise KinetError(f"a streamed action is a target or a delta, not {action!r}")
        super().__init__(config, seeds, stream)
        self.action = action
        self.rods = np.stack(list(map(_clear_place, self.boxes, self.poses, self._rngs)))  # [B, 2]
        self.goal_rods = np.stack(list(map(_clear_place, self.boxes, self.goal_poses, self._rngs)))
        self._set_points = self.rods
        self._players: list[play.Player] = []

    def images(self) -> np.ndarray:
        return self._photograph(self.poses, self.rods)

    def goal_images(self) -> np.ndarray:
        return self._photograph(self.goal_poses, self.goal_rods)

    def step(self, actions: np.ndarray) -> None:
        """Runs actions [B, 2] for a tenth of a second."""
        actions = self._checked(actions, self.action, 2)
        wanted = actions + self._set_points if self.action == "delta" else actions
        lead = wanted.clip(-REACH, REACH) - self.rods
        # Holding the set point near the rod limits the speed, and keeps deltas from piling up.
        speed = SERVO_GAIN * np.linalg.norm(lead, axis=-1, keepdims=True)
        lead *= TOP_SPEED / np.maximum(speed, TOP_SPEED)
        self._set_points, rods = self.rods + lead, self.rods + SERVO_GAIN * lead
        self.poses = self._push(self.poses, np.concatenate([self.rods, rods], -1), lifts=False)
        self.rods = rods

    def idle_actions(self) -> np.ndarray:
        """Actions [B, 2] that hold each rod where it is."""
        return self._towards(self.rods)

    def random_actions(self, directions: Literal["aimed", "uniform"] = "aimed") -> np.ndarray:
        """The next actions, float32 [B, 2], of the play that `generate` records."""
        if directions != "aimed":
            raise KinetError("streamed play is always aimed")
        begin = functools.partial(play.Player, _PLAY)
        self._players = self._players or list(map(begin, self.boxes, self.rods, self._rngs))
        places = [player(poses) for player, poses in zip(self._players, self.poses, strict=True)]
        return self._towards(np.stack(places)).astype(np.float32)

    def _towards(self, places: np.ndarray) -> np.ndarray:
        return places - self._set_points if self.action == "delta" else places

    def _photograph(self, poses: np.ndarray, rods: np.ndarray) -> np.ndarray:
        return self._sense(holder.draw(self.config, self.looks, self._draw(poses), rods))


def open_tables(
    config: SceneConfig, seeds: Sequence[int], stream: int = 0, action: ActionKind = "push"
) -> Tables:
    """Tables that take actions of the given kind."""
    if action == "push":
        return Tables(config, seeds, stream)
    return StreamedTables(config, seeds, stream, action)


def _clear_place(boxes: np.ndarray, poses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A uniform place [2] for the rod, at which its holder hides no object."""
    while True:
        place = rng.uniform(-1, 1, 2) * (REACH - holder.RADIUS)
        if geometry.signed_distance(place[None], boxes, poses).min() >= _CLEARANCE:
            return place
