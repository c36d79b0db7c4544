"""Turns streamed episodes into pushes: stretches of the tool's path, and what they moved."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

from kinet_jax import threads
from kinet_jax.compiling import quick_jit
from kinet_jax.data.store import Dataset
from kinet_jax.errors import KinetError
from kinet_jax.model import contacts, geometry, losses, stream
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.losses import Transition
from kinet_jax.model.stream import Scene
from kinet_jax.model.world import ActionBounds, Model
from kinet_jax.training import calibrate, transitions
from kinet_jax.training.find_tool import find_tool

_CALIBRATION_STEPS = 3000
_PASSES = 2
_FEWEST_CONTACTS = 40
_LONGEST = 2.5  # A push, in radii of a typical thing.
_NEAR = 2.0  # Pixels from the tool's side to a thing, beyond which a path teaches nothing.


class _Film(NamedTuple):
    """One episode as the model sees it."""

    things: Keypoints  # [T + 1, K]
    followed: Any  # bool [T + 1, K]
    places: Any  # [T + 1, 2]: of the tool.
    touches: contacts.Contact  # [T + 1, K]: the part of each thing that is nearest to the tool.


@quick_jit
def _step(model: Model, expected: Scene, image: jax.Array, action: jax.Array) -> tuple[Scene, Any]:
    scene = stream.see(model, expected, image)
    touches = jax.vmap(contacts.touch, (0, None))(scene.things, scene.drive.place)
    frame = _Film(scene.things, scene.followed & expected.located, scene.drive.place, touches)
    return stream.move_tool(model, scene, action), frame


def _films(model: Model, data: Dataset, episodes: Sequence[int], most: int) -> Iterator[_Film]:
    """The episodes, in order, until they hold `most` steps."""
    model = jax.device_put(model.replace(params={"detector": model.params["detector"]}))
    total = min(most, sum(data.lengths[index] for index in episodes))

    def watch(index: int) -> _Film:
        images, actions = data.episode(index)
        scene, frames = Scene.empty(model), []
        for image, action in zip(images, [*actions, actions[-1]], strict=True):
            scene, frame = _step(model, scene, image, action)
            frames.append(frame)
        return jax.tree.map(lambda *fields: np.stack(fields), *jax.device_get(frames))

    with tqdm(desc="following keypoints", total=total, mininterval=1) as bar:
        for film in threads.each(watch, data.enough(episodes, total)):
            yield film
            bar.update(min(len(film.places) - 1, total - bar.n))


def _gaps(film: _Film) -> np.ndarray:
    """From the tool's centre to each thing, [T + 1, K]."""
    distances = np.linalg.norm(film.touches.place - film.places[:, None], axis=-1)
    return np.where(film.things.present, distances, np.inf)


def _contacts(film: _Film, pixel: float) -> tuple[contacts.Contact, np.ndarray, np.ndarray]:
    """Where the tool surely touched: a thing that is nearest to it moved before and after."""
    shifts = np.linalg.norm(np.diff(film.things.position, axis=0), axis=-1)
    moved = film.followed[1:] & (shifts > losses.MOVED * pixel)
    gaps = _gaps(film)[1:-1]
    nearest = np.isfinite(gaps) & (gaps == gaps.min(axis=1, keepdims=True))
    times, things = np.nonzero(moved[:-1] & moved[1:] & nearest)
    speeds = np.linalg.norm(film.places[times + 1] - film.places[times], axis=1)
    touches = jax.tree.map(lambda field: field[times + 1, things], film.touches)
    return touches, film.places[times + 1], speeds


def prepare(model: Model, data: Dataset) -> Model:
    """Gives a model that has only a detector its tool, calibration and bounds."""
    tool, calibration, count = find_tool(model, data)
    if count <= 1:
        # The data shows no two things that meet, and a graph of one is several times faster.
        model = model.replace(config=dataclasses.replace(model.config, graph_size=1))
    model = model.replace(tool=tool, calibration=calibration)
    at_tool_height = np.asarray(calibration.to_image, float)
    for _ in range(_PASSES):
        pixel, rows = float(model.calibration.pixel), []
        for film in _films(model, data, data.training_order(0), _CALIBRATION_STEPS):
            rows.append((*_contacts(film, pixel), film.things.radius[film.things.present]))
        touches, ends, speeds, radii = jax.tree.map(lambda *parts: np.concatenate(parts), *rows)
        if len(ends) < _FEWEST_CONTACTS:
            raise KinetError(
                f"calibration needs {_FEWEST_CONTACTS} steps in which the tool pushes a thing, and "
                f"found {len(ends)}: record more pushing, or see `kinet inspect`"
            )
        calibration = calibrate.refine_height(model.calibration, touches, ends)
        seen = np.linalg.solve(np.asarray(calibration.to_image, float), at_tool_height)
        tool = tool._replace(
            parallax=jnp.asarray(seen[[0, 0, 1], [0, 2, 2]] / seen[2, 2], float),
            pushing_speed=jnp.asarray(np.quantile(speeds, 0.97), float),
        )
        model = model.replace(tool=tool, calibration=calibration)
    return model.replace(bounds=_bounds(model, data, float(np.median(radii))))


def _bounds(model: Model, data: Dataset, radius: float) -> ActionBounds:
    """The tool may go where targets went; under deltas, wherever the camera sees it."""
    tool, calibration = stream.tool_of(model), model.calibration
    picture = jnp.array(data.preprocessing.shape[::-1], float)
    corners = calibration.places(geometry.pixel_grid(2, 2).reshape(-1, 2) * (picture - 1))
    low = jnp.where(tool.homing, tool.low, corners.min(axis=0))
    high = jnp.where(tool.homing, tool.high, corners.max(axis=0))
    shortest, longest = 0.2 * calibration.pixel, jnp.asarray(_LONGEST * radius, float)
    return ActionBounds(
        jnp.tile(low, 2), jnp.tile(high, 2), shortest, longest, calibration.tool_radius, picture
    )


@jax.jit
def _observe(model: Model, before: Keypoints, path: jax.Array, after: Keypoints) -> Transition:
    index = contacts.involved(before, path, model.config.graph_size)
    step = losses.transition(before.take(index), path, after.take(index))
    return jax.tree.map(lambda field: field[None], step)


def _pushes(model: Model, film: _Film, rng: np.random.Generator) -> Iterator[Transition]:
    """From each frame, a path of some length up to the longest push; it spans many steps."""
    pixel, legs = float(model.calibration.pixel), model.config.rounds
    travelled = np.append(0, np.linalg.norm(np.diff(film.places, axis=0), axis=1).cumsum())
    wanted = float(model.bounds.longest) * rng.uniform(0.03, 1, len(travelled)) ** 1.5
    near = _gaps(film).min(axis=1) < float(model.calibration.tool_radius) + _NEAR * pixel
    for first in np.flatnonzero(near[:-1] | near[1:]):
        last = max(first + 1, np.searchsorted(travelled, travelled[first] + wanted[first]) - 1)
        span = slice(first, last + 1)
        marks = np.linspace(travelled[first], travelled[last], legs + 1)
        path = np.stack([np.interp(marks, travelled[span], x) for x in film.places[span].T], 1)
        before, after = (jax.tree.map(lambda x, t=t: x[t], film.things) for t in (first, last))
        kept = before.present & film.followed[first + 1 : last + 1].all(axis=0)
        after = after._replace(present=after.present & kept)
        yield _observe(model, before, path.ravel().astype(np.float32), after)


def gather(model: Model, data: Dataset, episodes: Sequence[int], most: int) -> Transition:
    """Transitions from up to `most` steps of the episodes, which are read a few at a time."""
    rng = np.random.default_rng(0)
    light = model.replace(params={})
    films = _films(model, data, episodes, most)
    return transitions.pooled((each for film in films for each in _pushes(light, film, rng)), most)
