"""Cuts the things that moved out of real frames, as material for collages."""

import statistics
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from kinet_jax import threads
from kinet_jax.errors import KinetError

OUTLINE_POINTS = 128
_MAX_CUTOUTS = 1024
_MIN_PIXELS = 9
# A scene has cast shadows when they make up this share of its typical moving region.
_SHADOW_SHARE = 0.04
_GREY_SHARE = 0.6
_PATCHY = 18.0  # Levels of colour, RMS.
_SQUARE = np.ones((2, 2), bool)


class Cutouts(NamedTuple):
    level: np.ndarray  # [N, S, S]: positive inside the thing, zero on its outline.
    colour: np.ndarray  # uint8 [N, S, S, 3]: its inner colours, continued past the outline.
    outline: np.ndarray  # [N, OUTLINE_POINTS, 2]: x and y in pixels from the middle.


class Style(NamedTuple):
    """What the recording is like, so that collages can be like it."""

    extent: float  # The root of a typical thing's area, in pixels.
    patchy_share: float  # Of things that have more than one hue.
    has_shadows: bool
    noise: float  # The typical difference between two pictures of bare table, in 0..255.


class Material(NamedTuple):
    cutouts: Cutouts
    frames: np.ndarray  # uint8 [F, H, W, 3]: backdrops.
    coverage: np.ndarray  # int8 [F, H, W]: 1 on a thing, 0 on the table, -1 where unsure.
    style: Style


class _Matte(NamedTuple):
    contrast: np.ndarray  # [H, W]: the distance in colour from the bare table.
    differs: np.ndarray  # bool [H, W]: by more than noise, inside what moves.
    shade: np.ndarray  # bool [H, W]: differs, but only as a darker table would.


def harvest(frames: np.ndarray, moving: np.ndarray) -> Material:
    """Gathers material from frames [E, F, H, W, 3] and generous masks [E, F, H, W] of what moves.

    Things that ever come apart are separate, so each episode gives the frame in which its mask
    has the most regions. A region there is one thing, whatever its colours.
    """

    def choose(index: int) -> tuple[np.ndarray, _Matte]:
        clip, masks = frames[index], moving[index]
        best = int(np.argmax([_regions(mask).max() for mask in masks]))
        return clip[best], _matte(clip[best], masks[best], _bare_table(clip, masks, best))

    chosen, mattes = zip(*threads.each(choose, range(len(frames))), strict=True)
    if not any(matte.differs.any() for matte in mattes):
        raise KinetError("the keypoints collapsed: the detector found nothing that moves")
    shares = [_shadow_share(matte) for matte in mattes if matte.differs.any()]
    has_shadows = bool(np.quantile(shares, 0.3) > _SHADOW_SHARE)

    masks, coverages = zip(*(_things(matte, has_shadows) for matte in mattes), strict=True)
    # A frame with an unusual number of things has likely joined two, or broken one.
    usual = statistics.mode([len(found) for found in masks if found] or [0])
    things = [
        (frame, mask)
        for frame, found in zip(chosen, masks, strict=True)
        for mask in found
        if len(found) == usual
    ]
    for found, coverage in zip(masks, coverages, strict=True):
        if len(found) < usual:
            coverage[coverage > 0] = -1  # Or it would teach that there is no seam.
    if not things:
        raise KinetError("the keypoints collapsed: no moving thing lies wholly in the picture")
    style = Style(
        extent=float(np.sqrt(np.median([mask.sum() for _, mask in things]))),
        patchy_share=float(np.mean([_is_patchy(*thing) for thing in things])),
        has_shadows=has_shadows,
        noise=float(np.median([np.median(matte.contrast) for matte in mattes])),
    )
    return Material(_cut(things[:_MAX_CUTOUTS]), np.stack(chosen), np.stack(coverages), style)


def _shadow_share(matte: _Matte) -> float:
    """The share of what moves that is cast shadow."""
    regions, _ = ndimage.label(matte.differs)
    shaded = np.bincount(regions.ravel(), matte.shade.ravel()) / np.bincount(regions.ravel())
    # A shadow lies beside what casts it, so a region that is nearly all shade is a grey thing.
    beside = matte.differs & (shaded < _GREY_SHARE)[regions]
    # Any soft rim looks like shade, so only patches of it tell.
    return ndimage.binary_opening(matte.shade & beside, _SQUARE).sum() / max(beside.sum(), 1)


def _is_patchy(frame: np.ndarray, mask: np.ndarray) -> bool:
    """Whether a thing's colours differ by more than light and dark."""
    colours = frame[ndimage.binary_erosion(mask)].astype(float)
    spreads = np.linalg.svd(colours, compute_uv=False)
    return len(spreads) > 1 and spreads[1] > _PATCHY * np.sqrt(len(colours))


def _regions(mask: np.ndarray) -> np.ndarray:
    labels, _ = ndimage.label(mask)
    large = np.bincount(labels.ravel()) >= _MIN_PIXELS
    return ndimage.label(mask & large[labels])[0]


def _bare_table(clip: np.ndarray, moving: np.ndarray, index: int) -> np.ndarray:
    """Frame `index` [H, W, 3] without its things, filled from other frames or from around."""
    bare = ~ndimage.binary_dilation(moving, np.ones((1, 3, 3)))[..., None]
    clip = clip.astype(np.float32)
    gains = np.median(((clip[index] + 5) / (clip + 5))[:, ::4, ::4], axis=(1, 2), keepdims=True)
    total, weight = (gains * clip * bare).sum(axis=0), bare.sum(axis=0, dtype=np.float32)
    total, weight = (x + 0.01 * ndimage.gaussian_filter(x, (4, 4, 0)) for x in (total, weight))
    return total / (weight + 1e-12)


def _matte(frame: np.ndarray, moving: np.ndarray, table: np.ndarray) -> _Matte:
    contrast = np.linalg.norm(frame - table, axis=-1)
    differs = moving & (contrast > max(4 * float(np.median(contrast)), 8))
    gain = (frame * table).sum(axis=-1) / (np.sum(table**2, axis=-1) + 1)
    tint = np.linalg.norm(frame - gain[..., None] * table, axis=-1)
    # Compression bleeds a thing's colour into the shadow beside it.
    allowed = 0.05 * np.linalg.norm(table, axis=-1) + 0.25 * ndimage.maximum_filter(tint, 5)
    return _Matte(contrast, differs, differs & (gain > 0.3) & (gain < 1) & (tint < allowed))


def _things(matte: _Matte, has_shadows: bool) -> tuple[list[np.ndarray], np.ndarray]:
    """Masks [H, W] of the things wholly in the frame, and its coverage as in `Material`."""
    # An outline runs where the contrast has fallen to about half.
    strong = matte.differs & (matte.contrast > 0.45 * ndimage.maximum_filter(matte.contrast, 3))
    strong &= matte.contrast > 0.2 * ndimage.maximum_filter(matte.contrast, 7)
    solid = ndimage.binary_fill_holes(strong & ~matte.shade if has_shadows else strong)
    labels = _regions(ndimage.binary_opening(solid, _SQUARE))
    patches = _regions(ndimage.binary_fill_holes(strong))
    coverage = -ndimage.binary_dilation(solid, iterations=2).astype(np.int8)
    masks = []
    for label in range(1, patches.max() + 1):
        patch = patches == label
        mask = patch & (labels > 0)
        inner = ndimage.binary_erosion(mask)
        # A patch that is mostly shade may be a grey thing; it teaches nothing either way.
        if mask.sum() < 0.5 * patch.sum() or len(np.unique(labels[mask])) != 1 or not inner.any():
            coverage[ndimage.binary_dilation(patch, iterations=2)] = -1
            continue
        coverage[inner] = 1
        if not (mask[[0, -1]].any() or mask[:, [0, -1]].any()):
            masks.append(mask)
    return masks, coverage


def _cut(things: list[tuple[np.ndarray, np.ndarray]]) -> Cutouts:
    boxes = [ndimage.find_objects(mask.astype(np.int8))[0] for _, mask in things]
    extents = np.array([[side.stop - side.start for side in box] for box in boxes])
    limit = int(np.quantile(extents.max(axis=1), 0.95, method="higher"))
    size = limit + 6
    cutouts = []
    # Scattered outline points stay spread out when a collage stretches a part of the piece.
    rng = np.random.default_rng(0)
    for (frame, mask), box, extent in zip(things, boxes, extents, strict=True):
        if extent.max() > limit:
            continue
        margins = [((size - side) // 2, (size - side + 1) // 2) for side in extent]
        patch = np.pad(mask[box], margins)
        inner = ndimage.binary_erosion(patch)
        nearest = ndimage.distance_transform_edt(
            ~inner, return_distances=False, return_indices=True
        )
        colour = np.pad(frame[box], [*margins, (0, 0)])[tuple(nearest)]
        level = ndimage.gaussian_filter(patch.astype(np.float32), 0.6) - 0.5
        rim = np.argwhere(patch & ~inner)[:, ::-1] - (size - 1) / 2
        spread = np.linspace(0, len(rim) - 1, OUTLINE_POINTS).astype(int)
        outline = rim[spread] + rng.uniform(-0.4, 0.4, (OUTLINE_POINTS, 2))
        cutouts.append((level, colour, outline.astype(np.float32)))
    return Cutouts(*map(np.stack, zip(*cutouts, strict=True)))
