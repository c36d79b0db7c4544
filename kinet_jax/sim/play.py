"""Random play for a round tool that never lifts: smooth travel, and pushes from all sides.

`boxes` [N, parts, 4] and `poses` [N, 3] are as in `data.store.Truth`, but in any one unit, with
the origin at the middle of the workspace.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from kinet_jax.sim import geometry

_CANDIDATES = 16
_DETOURS = 24
_SAMPLES = np.linspace(0, 1, 32)[:, None]  # Along a line, to find what it meets.
_SAME_OBJECT_SHARE = 0.8  # Of pushes; changing objects takes many steps of travel.
_PAUSE_SHARE = 0.15  # Of moves.
_SMOOTHING = 0.55  # The share of its way to the route that the command goes in a step.
_TREMOR = 0.15  # Of the speed. It keeps the next action from following from the last few.


@dataclasses.dataclass(frozen=True)
class Style:
    """A tool and how it is moved. Pairs are ranges to draw from, and speeds are lengths a step."""

    radius: float
    reach: float  # The tool stays within this of either axis.
    keep_within: float  # An object's centre beyond this is pushed only inwards.
    clearances: tuple[float, float]  # From the tool's centre to an object, around a push.
    depths: tuple[float, float]  # How far a push goes on from its first contact.
    push_speeds: tuple[float, float]
    travel_speeds: tuple[float, float]
    wandering_share: float  # Of moves: those that go to a random place.
    colliding_share: float  # Of pushes: those that drive an object into another.


class _Leg(NamedTuple):
    end: np.ndarray  # [2]
    speed: float
    pushing: bool = False


class Player:
    """Gives one table's next command each time that it is called with the objects' poses."""

    def __init__(self, style: Style, boxes: np.ndarray, tool: np.ndarray, rng: np.random.Generator):
        self._style, self._boxes, self._rng = style, boxes, rng
        self._place = self._command = np.array(tool, float)  # On the route, and smoothed.
        self._legs: list[_Leg] = []
        self._object = int(rng.integers(len(boxes)))
        self._centres = np.zeros((len(boxes), 2))  # At the last call.

    def __call__(self, poses: np.ndarray) -> np.ndarray:
        """The place [2] to which the tool should go."""
        pushing = self._legs and self._legs[0].pushing
        if pushing and self._leaves(self._centres, poses[:, :2]).any():
            self._legs = []
        self._centres = poses[:, :2]
        self._legs = self._legs or self._next_move(poses)
        end, speed, _ = self._legs[0]
        distance = np.linalg.norm(end - self._place)
        if distance <= speed:
            self._place = self._legs.pop(0).end
        else:
            self._place = self._place + (end - self._place) * speed / distance
        aim = self._place + _TREMOR * speed * self._rng.standard_normal(2)
        aim = aim.clip(-self._style.reach, self._style.reach)
        self._command = self._command + _SMOOTHING * (aim - self._command)
        return self._command

    def _next_move(self, poses: np.ndarray) -> list[_Leg]:
        """Backs away from what the tool touches, or else pauses, wanders or pushes."""
        style, rng = self._style, self._rng
        if self._clearance(self._place, poses) < style.clearances[0]:
            return self._retreat(poses)
        pause = [_Leg(self._place, 0.0)] * int(rng.integers(1, 5) * (rng.random() < _PAUSE_SHARE))
        if rng.random() >= style.wandering_share:
            for start, push in self._pushes(poses):
                if route := self._route(start, poses):
                    return pause + route + push
        goal = self._place + style.reach * rng.uniform(-0.7, 0.7, 2)
        route = self._route(goal.clip(-style.reach, style.reach), poses)
        return pause + route or self._retreat(poses)

    def _retreat(self, poses: np.ndarray) -> list[_Leg]:
        """A short way in the clearest direction."""
        style = self._style
        length = self._rng.uniform(*style.clearances)
        ends = self._place + length * geometry.unit(self._rng.uniform(0, 2 * np.pi, _CANDIDATES))
        ends = ends.clip(-style.reach, style.reach)
        clearances = self._clearance(_line(self._place, ends), poses).sum(-1)
        return [_Leg(ends[clearances.argmax()], self._rng.uniform(*style.travel_speeds))]

    def _route(self, goal: np.ndarray, poses: np.ndarray) -> list[_Leg]:
        """Legs that reach `goal` without touching anything; none if no such way is found."""
        style, middle = self._style, (self._place + goal) / 2
        spread = np.linalg.norm(goal - self._place) / 2 + style.clearances[1]
        vias = middle + spread * np.linspace(0.1, 1.5, _DETOURS)[:, None] * geometry.unit(
            self._rng.uniform(0, 2 * np.pi, _DETOURS)
        )
        vias = vias.clip(-style.reach, style.reach)
        points = np.concatenate([_line(self._place, vias), _line(vias, goal)], 1)
        clear = self._clearance(points, poses).min(-1) >= 0.9 * style.clearances[0]
        ends = [vias[clear.argmax()], goal] if clear.any() else []
        return [_Leg(end, self._rng.uniform(*style.travel_speeds)) for end in ends]

    def _pushes(self, poses: np.ndarray) -> list[tuple[np.ndarray, list[_Leg]]]:
        """A few pushes that keep their object within bounds: each one's start [2] and legs."""
        style, rng = self._style, self._rng
        aims, headings, extra = self._aim(poses)
        directions, own = geometry.unit(headings), slice(self._object, self._object + 1)
        span = 2 * np.abs(geometry.corners(self._boxes[own], np.zeros((1, 3)))).max()
        rays = _line(aims - (span + style.clearances[1]) * directions, aims)
        distances = geometry.signed_distance(rays, self._boxes[own], poses[own])[..., 0]
        rows = np.arange(_CANDIDATES)
        starts = rays[rows, (distances < rng.uniform(*style.clearances)).argmax(-1) - 1]
        contacts = rays[rows, (distances < style.radius).argmax(-1)]

        depth = extra + rng.uniform(*style.depths)
        middles = contacts + depth / 2 * directions
        ends = middles + depth / 2 * geometry.unit(headings + rng.normal(0, 0.4, _CANDIDATES))
        centre = poses[self._object, :2]
        valid = self._clearance(starts, poses) >= style.clearances[0]
        valid &= np.abs(starts).max(-1) <= style.reach
        valid &= ~self._leaves(centre, centre + ends - contacts)
        speed = rng.uniform(*style.push_speeds)
        paths = np.stack([middles, ends], 1).clip(-style.reach, style.reach)
        # The nearest of a few comes first, which leaves more of the steps for pushing.
        rows = np.flatnonzero(valid)[:3]
        rows = rows[np.linalg.norm(starts[rows] - self._place, axis=-1).argsort()]
        return [(starts[row], [_Leg(end, speed, True) for end in paths[row]]) for row in rows]

    def _aim(self, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Picks an object; gives points [C, 2] in it, headings [C], and any gap to close."""
        rng = self._rng
        if len(poses) > 1 and rng.random() < self._style.colliding_share:
            gaps = geometry.separation(self._boxes, poses)
            self._object, other = rng.permutation(divmod(gaps.argmin(), len(poses))).tolist()
            x, y = poses[other, :2] - poses[self._object, :2]
            # A push through the centre does not slip off on the way.
            aims = np.tile(poses[self._object, :2], (_CANDIDATES, 1))
            headings = np.arctan2(y, x) + rng.normal(0, 0.2, _CANDIDATES)
            return aims, headings, float(np.clip(gaps.min(), 0, 2 * self._style.depths[1]))
        if rng.random() >= _SAME_OBJECT_SHARE:
            self._object = int(rng.integers(len(poses)))
        parts, pose = rng.choice(self._boxes[self._object], _CANDIDATES), poses[self._object]
        local = parts[:, :2] + parts[:, 2:] * rng.uniform(-0.5, 0.5, (_CANDIDATES, 2))
        aims = pose[:2] + geometry.rotate(local, pose[2])
        return aims, rng.uniform(0, 2 * np.pi, _CANDIDATES), 0.0

    def _leaves(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Whether centres [..., 2] end out of bounds, and further out than they began."""
        return (np.abs(after) > np.maximum(np.abs(before), self._style.keep_within)).any(-1)

    def _clearance(self, points: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """From points [..., 2] to the nearest object, [...]."""
        distances = geometry.signed_distance(points.reshape(-1, 2), self._boxes, poses)
        return distances.min(-1).reshape(points.shape[:-1])


def _line(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Evenly spaced points [..., S, 2] from starts to ends [..., 2]."""
    return starts[..., None, :] + _SAMPLES * (ends - starts)[..., None, :]
