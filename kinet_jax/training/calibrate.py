"""Finds the camera from pushes alone: a push that moved a thing ends against its outline."""

import itertools
from collections.abc import Callable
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
from kinet_jax.model import contacts, detector, grouping, keypoints
from kinet_jax.model.calibration import Calibration
from kinet_jax.training import crops

_WANTED = 1500
_FEWEST = 40
_REFINEMENTS = 4


class _Sightings(NamedTuple):
    pushes: np.ndarray  # [M, 4]
    maps: np.ndarray  # [M, H, W]: the one thing that each push moved, after it.


def _sight(data: Dataset, params: detector.Params, count: int) -> _Sightings:
    @quick_jit
    def look(image: jax.Array, before: jax.Array) -> tuple[jax.Array, ...]:
        pieces = detector.find_pieces(params, image, count)
        totals = pieces.maps.sum(axis=(1, 2))[:, None] * jnp.ones(6)
        maps, _ = grouping.group(pieces, totals, grouping.Gallery.empty(), count)
        areas = maps.sum(axis=(1, 2))
        fresh = jnp.sum(maps * (before < 0.2), axis=(1, 2)) / (areas + 1)
        largest, second = jax.lax.top_k(fresh, 2)[0]
        return maps.sum(axis=0), maps[fresh.argmax()], (largest > 0.1) & (second < 0.05)

    def watch(index: int) -> list[tuple[np.ndarray, np.ndarray]]:
        images, actions = data.episode(index)
        covered, found = look(images[0], np.zeros(images.shape[1:3], np.float32))[0], []
        for image, push in zip(images[1:], actions, strict=True):
            covered, one, alone = look(image, covered)
            if alone and np.any(push[:2] != push[2:]):
                found.append((push, np.asarray(one, np.float16)))
        return found

    seen = itertools.chain.from_iterable(threads.each(watch, data.split("train")))
    rows = list(tqdm(itertools.islice(seen, _WANTED), "calibrating", _WANTED, mininterval=1))
    if len(rows) < _FEWEST:
        raise KinetError(
            f"calibration needs {_FEWEST} pushes that move one keypoint, and found {len(rows)}: "
            "record more pushes that hit something, or see `kinet inspect`"
        )
    pushes, maps = crops.stack(rows)
    return _Sightings(pushes.astype(float), maps)


def project(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    mapped = np.column_stack([points, np.ones(len(points))]) @ homography.T
    return mapped[:, :2] / mapped[:, 2:]


def _homography(entries: np.ndarray) -> np.ndarray:
    return np.append(entries[:8], 1).reshape(3, 3)


def _rough_fit(pushes: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """The homography that puts each moved thing a fixed way beyond the end of its push."""
    rows, columns = maps.sum(axis=2, dtype=float), maps.sum(axis=1, dtype=float)
    centres = np.column_stack([s @ np.arange(s.shape[1]) / s.sum(axis=1) for s in (columns, rows)])
    ends, strokes = pushes[:, 2:], pushes[:, 2:] - pushes[:, :2]
    headings = strokes / np.linalg.norm(strokes, axis=1, keepdims=True)
    affine = np.linalg.lstsq(np.column_stack([ends, np.ones(len(ends))]), centres)[0].T

    def misses(entries: np.ndarray) -> np.ndarray:
        return (project(_homography(entries), ends + entries[8] * headings) - centres).ravel()

    fit = optimize.least_squares(misses, np.append(affine, [0, 0, 0]), loss="soft_l1")
    if np.median(np.abs(fit.fun)) > 0.5 * np.median(np.abs(centres - np.median(centres, axis=0))):
        raise KinetError(
            "calibration failed: things do not move where the pushes end. An action must be "
            "(start x, start y, end x, end y), and lead from its frame to the next"
        )
    return _homography(fit.x)


def pixel_size(to_image: np.ndarray, place: np.ndarray) -> float:
    """The side of a pixel at a place [2] on the table."""
    return float(np.abs(np.linalg.det(to_image / (to_image[2] @ np.append(place, 1)))) ** -0.5)


@quick_jit
def _touches(calibration: Calibration, maps: jax.Array, ends: jax.Array) -> contacts.Contact:
    def touch(inputs: tuple[jax.Array, jax.Array]) -> contacts.Contact:
        one, end = inputs
        nodes = keypoints.describe(one[None].astype(float), jnp.ones((*one.shape, 3)), calibration)
        return contacts.touch(nodes.take(jnp.array(0)), end)

    return jax.lax.map(touch, (maps, ends))


def _refine(
    calibration: Calibration,
    touches: contacts.Contact,
    ends: np.ndarray,
    homography: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
) -> Calibration:
    """Makes the gap between each push's end and the nearest outline one constant: the tool.

    `homography` builds the camera from the entries that are free, which begin at `start`.
    """
    places, normals, _ = (np.asarray(part, float) for part in touches)
    leans = np.asarray(calibration.lean(jnp.asarray(places)))
    facing = np.sign(np.sum(normals * leans, axis=1, keepdims=True))
    pixels = project(np.asarray(calibration.to_image), places + facing * leans / 2)
    pixel = float(calibration.pixel)

    def gaps(entries: np.ndarray) -> np.ndarray:
        rim = project(np.linalg.inv(homography(entries[:-4])), pixels)
        smear = np.abs(np.sum(normals * (entries[-4] * places + entries[-3:-1]), axis=1)) / 2
        return (np.sum(normals * (ends - rim), axis=1) + smear - entries[-1]) / pixel

    # No parallax is a saddle, so the fit starts from several leans.
    middle = np.median(ends, axis=0)
    outwards = np.append(1, -middle) / np.median(np.linalg.norm(ends - middle, axis=1))
    fits = [
        optimize.least_squares(
            gaps,
            np.hstack([start, calibration.parallax + pixel * nudge, calibration.tool_radius]),
            loss="cauchy",
            f_scale=0.15,
            x_scale="jac",
            max_nfev=40,
        )
        for nudge in (outwards, *np.eye(3)[1:])
    ]
    best = min(fits, key=lambda fit: fit.cost).x
    to_image = homography(best[:-4])
    return assemble(to_image, best[-4:-1], best[-1], pixel_size(to_image, middle))


def refine_height(
    calibration: Calibration, touches: contacts.Contact, places: np.ndarray
) -> Calibration:
    """Moves a calibration to the height of the things that a tool at places [M, 2] touched.

    A camera sees two level planes alike but for a scale and a shift.
    """

    def homography(entries: np.ndarray) -> np.ndarray:
        scale, x, y = entries
        return np.asarray(calibration.to_image) @ [[scale, 0, x], [0, scale, y], [0, 0, 1]]

    return _refine(calibration, touches, places, homography, np.array([1.0, 0, 0]))


def assemble(*fields: np.ndarray | float) -> Calibration:
    return Calibration(*(jnp.asarray(field, jnp.float32) for field in fields))


def calibrate(data: Dataset, params: detector.Params, num_keypoints: int) -> Calibration:
    """Fits the homography, the parallax and the tool's radius to the training pushes."""
    pushes, maps = _sight(data, params, num_keypoints)
    middle = np.median(pushes[:, 2:], axis=0)
    scale = np.median(np.linalg.norm(pushes[:, 2:] - middle, axis=1))
    pushes = (pushes - np.tile(middle, 2)) / scale

    to_image = _rough_fit(pushes, maps)
    fit = assemble(to_image, np.zeros(3), 0.0, pixel_size(to_image, np.zeros(2)))
    for _ in range(_REFINEMENTS):
        touches = _touches(fit, maps, pushes[:, 2:])
        fit = _refine(fit, touches, pushes[:, 2:], _homography, np.ravel(fit.to_image)[:8])

    standardise = np.array([[1, 0, -middle[0]], [0, 1, -middle[1]], [0, 0, scale]]) / scale
    slope, offset = float(fit.parallax[0]), np.asarray(fit.parallax[1:])
    return assemble(
        np.asarray(fit.to_image) @ standardise,
        np.hstack([slope, scale * offset - slope * middle]),
        scale * float(fit.tool_radius),
        scale * float(fit.pixel),
    )
