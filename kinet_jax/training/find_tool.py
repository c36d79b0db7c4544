"""Finds which keypoint streamed actions drive, how it follows them, and so the camera."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import optimize
from tqdm import tqdm

from kinet_jax import threads
from kinet_jax.compiling import quick_jit
from kinet_jax.data.store import Dataset
from kinet_jax.errors import KinetError
from kinet_jax.model import geometry, stream, world
from kinet_jax.model.calibration import Calibration
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.tool import HISTORY, Tool
from kinet_jax.model.world import Model
from kinet_jax.training import calibrate

_FRAMES = 4000
_FRAMES_PER_EPISODE = 120
_FEWEST_STEPS = 100
_CANDIDATES = 40
_UNEXPLAINED = 0.6  # The most of its motion that the actions may leave unexplained.
_NOISE = 0.2  # Pixels.
_USUAL, _EXTREME = 0.99, 0.999  # Quantiles.


class _Frames(NamedTuple):
    keypoints: Keypoints  # [F, K], in pixels.
    actions: np.ndarray  # [F, 2]: the one after each frame.
    times: np.ndarray  # [F]: within the episode.


class _Track(NamedTuple):
    """M steps of one look, each with the frames that lead up to it, newest first."""

    pixels: np.ndarray  # [M, HISTORY + 1, 2]: the first is after the step.
    actions: np.ndarray  # [M, HISTORY, 2]
    keypoints: Keypoints  # [M]


@quick_jit
def _encode(model: Model, image: jax.Array) -> Keypoints:
    keypoints = world.encode(model, image)
    few = np.s_[:, :16]
    return keypoints._replace(outline=keypoints.outline[few], normals=keypoints.normals[few])


def _watch(model: Model, data: Dataset) -> _Frames:
    def watch(index: int) -> list[tuple]:
        images, actions = data.episode(index)
        # A few long episodes have to give more each.
        times = range(len(actions))[: max(_FRAMES_PER_EPISODE, _FRAMES // len(data))]
        return jax.device_get([(_encode(model, images[at]), actions[at], at) for at in times])

    rows = []
    with tqdm(desc="finding the tool", total=_FRAMES, mininterval=1) as bar:
        for seen in threads.each(watch, data.training_order(0)):
            rows += seen
            bar.update(len(seen))
            if len(rows) >= _FRAMES:
                break
    return _Frames(*jax.tree.map(lambda *fields: np.stack(fields), *rows))


def _track(frames: _Frames, colour: jax.Array, radius: jax.Array) -> _Track:
    looks = np.asarray(stream.unlikeness(frames.keypoints, colour, radius))
    rows = np.arange(len(looks))
    chosen = jax.tree.map(lambda field: field[rows, looks.argmin(axis=1)], frames.keypoints)
    windows = rows[frames.times >= HISTORY, None] - np.arange(HISTORY + 1)
    windows = windows[(looks.min(axis=1) < stream.UNLIKE / 2)[windows].all(axis=1)]
    return _Track(
        chosen.position[windows].astype(float),
        frames.actions[windows[:, 1:]].astype(float),
        jax.tree.map(lambda field: field[windows[:, 0]], chosen),
    )


def _regress(inputs: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A linear fit that bears outliers: its weights, and each row's miss."""
    weights = np.ones((len(inputs), 1))
    for _ in range(5):
        fit = np.linalg.lstsq(weights * inputs, weights * outputs)[0]
        misses = np.linalg.norm(inputs @ fit - outputs, axis=1)
        weights = (misses[:, None] + np.median(misses) + 1e-12) ** -0.5
    return fit, misses


def _unexplained(track: _Track) -> float:
    """The share of a track's motion that no linear response to the actions gives."""
    if len(track.pixels) < _FEWEST_STEPS:
        return np.inf
    steps = track.pixels[:, 0] - track.pixels[:, 1]
    inputs = [track.actions.reshape(len(steps), -1), track.pixels[:, 1], np.ones(len(steps))]
    lengths = _regress(np.column_stack(inputs), steps)[1], np.linalg.norm(steps, axis=1)
    missed, moved = np.quantile(lengths, 0.8, axis=1) + _NOISE / 4
    return float(missed / moved)


def _driven_track(frames: _Frames) -> _Track:
    present = np.argwhere(frames.keypoints.present)
    if not len(present):
        raise KinetError("the keypoints collapsed: none is found in any frame")
    picks = np.random.default_rng(0).choice(present, _CANDIDATES)
    looks = [(frames.keypoints.colour[*at], frames.keypoints.radius[*at]) for at in picks]
    best = min((_track(frames, *each) for each in looks), key=_unexplained)
    if _unexplained(best) > _UNEXPLAINED:
        raise KinetError(
            "no keypoint follows the actions. The tool must be in view and at least 5 pixels "
            "across, and an action its x and y; see `kinet inspect`"
        )
    typical = (
        jnp.median(field, axis=0) for field in (best.keypoints.colour, best.keypoints.radius)
    )
    return _track(frames, *typical)


def _fit_response(track: _Track, homing: bool) -> tuple[np.ndarray, np.ndarray]:
    """The homography from the tool's places to its pixels, and its response.

    Deltas have no origin, and no unit for places: the origin is put amid the tool's sightings,
    and the unit is such that the tool in the end travels what it is told to.
    """
    middle = np.median(track.pixels[:, 0], axis=0)
    spread = np.std(track.pixels[:, 0] - middle)
    pixels = (track.pixels - middle) / spread
    if homing:
        inputs = np.column_stack([pixels.mean(axis=1), np.ones(len(pixels))])
        affine = _regress(inputs, track.actions.mean(axis=1))[0].T
    else:
        linear = _regress(pixels[:, 0] - pixels[:, -1], track.actions.sum(axis=1))[0].T
        affine = np.column_stack([linear, np.zeros(2)])
    rough = np.vstack([affine, [0, 0, 1]])

    def unpack(entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        warp = np.eye(3) + np.append(entries[:8], 0).reshape(3, 3)
        warp[:2, 2] *= homing
        return rough @ warp, entries[8:] if homing else entries[8:] / entries[8:].sum()

    def misses(entries: np.ndarray) -> np.ndarray:
        to_table, response = unpack(entries)
        places = calibrate.project(to_table, pixels[:, 1:].reshape(-1, 2)).reshape(-1, HISTORY, 2)
        ends = places[:, 0] + response @ (track.actions - homing * places)
        return spread * (calibrate.project(np.linalg.inv(to_table), ends) - pixels[:, 0]).ravel()

    start = np.concatenate([np.zeros(8), 0.5 ** np.arange(1, HISTORY + 1)])
    to_table, response = unpack(
        optimize.least_squares(misses, start, loss="soft_l1", f_scale=_NOISE, max_nfev=60).x
    )
    to_pixels = np.array([[spread, 0, middle[0]], [0, spread, middle[1]], [0, 0, 1]])
    return to_pixels @ np.linalg.inv(to_table), response


def find_tool(model: Model, data: Dataset) -> tuple[Tool, Calibration, int]:
    """The tool, a calibration that holds at its height, and how many things a frame may show.

    Only the model's detector and config are used.
    """
    frames = _watch(model.replace(calibration=Calibration.identity()), data)
    track, homing = _driven_track(frames), data.action_kind == "target"
    to_image, response = _fit_response(track, homing)

    places = calibrate.project(np.linalg.inv(to_image), track.pixels[:, :2].reshape(-1, 2))
    after, before = places.reshape(-1, 2, 2).swapaxes(0, 1)
    pixel = calibrate.pixel_size(to_image, np.median(before, axis=0))
    speed = np.quantile(np.linalg.norm(after - before, axis=1), _USUAL)
    commands = track.actions[:, 0] - homing * before
    changes = track.actions[:, 0] - track.actions[:, 1]
    ranges = [np.quantile(data.actions(index), [0, 1], axis=0) for index in data.split("train")]
    learned = dict(
        homing=homing,
        response=response,
        colour=np.median(track.keypoints.colour, axis=0),
        radius=pixel * np.median(track.keypoints.radius),
        cover=pixel * (np.median(geometry.length(track.keypoints.outline).max(axis=1)) + 1),
        parallax=np.array([1, 0, 0]),
        low=np.min(ranges, axis=(0, 1)),
        high=np.max(ranges, axis=(0, 1)),
        longest_command=np.quantile(np.linalg.norm(commands, axis=1), _EXTREME),
        largest_change=np.quantile(np.linalg.norm(changes, axis=1), _EXTREME),
        speed=speed,
        pushing_speed=speed,
    )
    tool = Tool(**{name: jnp.asarray(value, float) for name, value in learned.items()})
    calibration = calibrate.assemble(to_image, np.zeros(3), float(tool.radius), pixel)
    things = int(np.quantile(frames.keypoints.present.sum(axis=1), 0.9, method="lower")) - 1
    return tool, calibration, things
