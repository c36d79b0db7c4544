"""Keypoints, pushes and the calibration drawn on frames; strips and animations of the results."""

import io
import itertools
from collections.abc import Sequence

import numpy as np
from matplotlib import ticker
from PIL import Image, ImageDraw, ImageFont

from kinet_jax.evaluation import jitted
from kinet_jax.model.calibration import Calibration
from kinet_jax.model.keypoints import Keypoints

_SIDE = 288  # Small frames are enlarged to about this many pixels.
_OVERSAMPLING = 2  # Pillow draws lines without anti-aliasing.
_GAP, _CAPTION = 4, 20
_FONT_SIZE = 13
_FAINTEST_EDGE = 0.1
_KEYPOINT, _GOAL, _EDGE, _PUSH = "yellow", "dodgerblue", "cyan", "red"
_GRID, _RIM = "white", "black"


class _Canvas:
    """An enlarged frame that is drawn on in the unit and frame of the actions."""

    def __init__(self, frame: np.ndarray, calibration: Calibration):
        self._calibration = calibration
        self._scale = _OVERSAMPLING * max(1, round(_SIDE / max(frame.shape[:2])))
        size = (frame.shape[1] * self._scale, frame.shape[0] * self._scale)
        self._image = Image.fromarray(frame).resize(size, Image.Resampling.NEAREST)
        self._pen = ImageDraw.Draw(self._image)

    def _points(self, places: np.ndarray) -> np.ndarray:
        return (np.asarray(jitted.pixels(self._calibration, places)) + 0.5) * self._scale

    def _stroke(self, points: np.ndarray, colour: str, width: float) -> None:
        # A dark rim keeps a mark visible on any table.
        for fill, extra in ((_RIM, 1), (colour, 0)):
            self._pen.line(points.ravel().tolist(), fill, round(_OVERSAMPLING * (width + extra)))

    def line(self, ends: np.ndarray, colour: str, width: float) -> None:
        self._stroke(self._points(ends), colour, width)

    def arrow(self, push: np.ndarray) -> None:
        start, end = self._points(np.reshape(push, (2, 2)))
        back = (start - end) * 6 * _OVERSAMPLING / (np.linalg.norm(start - end) + 1e-9)
        side = 0.6 * np.array([-back[1], back[0]])
        self._stroke(np.array([start, end, end + back + side, end, end + back - side]), _PUSH, 2)

    def dots(self, places: np.ndarray, colour: str, radius: float, rim: str | None = None) -> None:
        for point in self._points(places).tolist():
            self._pen.circle(point, radius * _OVERSAMPLING, colour, rim, _OVERSAMPLING)

    def label(self, place: np.ndarray, text: str) -> None:
        font = ImageFont.load_default(_OVERSAMPLING * (_FONT_SIZE - 2))
        margin = np.array([font.getlength(text) / 2, _OVERSAMPLING * _FONT_SIZE / 2])
        x, y = self._points(place).clip(margin, self._image.size - margin).tolist()
        self._pen.rectangle(self._pen.textbbox((x, y), text, font, "mm", stroke_width=3), _GRID)
        self._pen.text((x, y), text, _RIM, font, "mm")

    def outlines(self, keypoints: Keypoints, colour: str) -> None:
        for outline in np.asarray(jitted.outline_places(keypoints))[np.asarray(keypoints.present)]:
            self.dots(outline, colour, 0.7)

    def finish(self) -> Image.Image:
        return self._image.reduce(_OVERSAMPLING)


def overlay(
    frame: np.ndarray,
    calibration: Calibration,
    keypoints: Keypoints | None = None,
    *,
    edges: np.ndarray | None = None,
    push: np.ndarray | None = None,
    goal: Keypoints | None = None,
) -> Image.Image:
    """A preprocessed frame, uint8 [H, W, 3], enlarged and marked.

    Keypoints are yellow, the goal's outlines blue, the push [4] red, and edges [K, K] cyan and as
    thick as they are likely.
    """
    canvas = _Canvas(frame, calibration)
    if goal is not None:
        canvas.outlines(goal, _GOAL)
    if keypoints is not None:
        canvas.outlines(keypoints, _KEYPOINT)
        present, places = np.flatnonzero(keypoints.present), np.asarray(keypoints.position)
        for pair in itertools.combinations(present, 2):
            if edges is not None and (chance := np.asarray(edges)[pair]) > _FAINTEST_EDGE:
                canvas.line(places[list(pair)], _EDGE, 4 * chance)
        for index in present:
            canvas.dots(places[[index]], _KEYPOINT, 3.5, _RIM)
    if push is not None:
        canvas.arrow(push)
    return canvas.finish()


def action_grid(frame: np.ndarray, calibration: Calibration, pushes: np.ndarray) -> Image.Image:
    """A frame under a labelled grid of the actions' frame, which spans pushes [M, 4]."""
    canvas = _Canvas(frame, calibration)
    places = pushes.reshape(-1, 2)
    low, high = places.min(axis=0), places.max(axis=0)
    labels = []
    for axis, name in enumerate("xy"):
        for value in ticker.MaxNLocator(5, steps=[1, 2, 5]).tick_values(low[axis], high[axis]):
            if low[axis] <= value <= high[axis]:
                ends = np.stack([low, high])
                ends[:, axis] = value
                canvas.line(ends, _GRID, 0.5)
                labels.append((1.06 * ends[0] - 0.06 * ends[1], f"{name} {value + 0:g}"))
    for label in labels:
        canvas.label(*label)
    return canvas.finish()


def strip(
    pictures: Sequence[Image.Image], captions: Sequence[str] = (), columns: int | None = None
) -> Image.Image:
    """Pictures of one size side by side, in rows of `columns`, each under its caption."""
    columns = columns or len(pictures)
    header = _CAPTION if captions else 0
    across, down = pictures[0].width + _GAP, pictures[0].height + header + _GAP
    rows = -(-len(pictures) // columns)
    sheet = Image.new("RGB", (columns * across - _GAP, rows * down - _GAP), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(_FONT_SIZE)
    for index, (picture, caption) in enumerate(itertools.zip_longest(pictures, captions)):
        left, top = index % columns * across, index // columns * down
        sheet.paste(picture, (left, top + header))
        pen.text((left + 2, top + 2), caption or "", "black", font)
    return sheet


def animation(pictures: Sequence[Image.Image], seconds_each: float = 0.3) -> bytes:
    """A looping GIF that lingers on its last picture."""
    durations = [1000 * seconds_each] * (len(pictures) - 1) + [2000]
    # One palette keeps still parts from flickering, and lets the file hold only what changes.
    palette = strip([pictures[0], pictures[len(pictures) // 2], pictures[-1]]).quantize(
        255, Image.Quantize.MAXCOVERAGE
    )
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in pictures)
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return file.getvalue()
