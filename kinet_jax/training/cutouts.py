"""Cuts the things that moved out of real frames, as material for collages."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from kinet_jax.errors import KinetError

OUTLINE_POINTS = 48
_MAX_CUTOUTS = 1024
_MIN_PIXELS = 9
# A scene has cast shadows when they make up this share of its typical moving region.
_SHADOW_SHARE = 0.06


class Cutouts(NamedTuple):
    level: np.ndarray  # [N, S, S]: positive inside the thing, zero on its outline.
    colour: np.ndarray  # uint8 [N, S, S, 3]: its inner colours, continued past the outline.
    outline: np.ndarray  # [N, OUTLINE_POINTS, 2]: x and y in pixels from the middle.


class Material(NamedTuple):
    cutouts: Cutouts
    frames: np.ndarray  # uint8 [F, H, W, 3]: backdrops.
    coverage: np.ndarray  # int8 [F, H, W]: 1 on a thing, 0 on the table, -1 where unsure.
    has_shadows: bool


def harvest(frames: np.ndarray, moving: np.ndarray) -> Material:
    """Gathers material from frames [E, F, H, W, 3] and masks [E, F, H, W] of what can move.

    Things that ever come apart are separate, so each episode gives the frame in which its mask
    has the most regions. A region there is one thing, whatever its colours.
    """
    chosen, regions = [], []
    for episode_frames, masks in zip(frames, moving, strict=True):
        labelled = [_regions(mask) for mask in masks]
        best = int(np.argmax([labels.max() for labels in labelled]))
        chosen.append(episode_frames[best])
        regions.append(labelled[best])
    shades = [_shade(frame, labels > 0) for frame, labels in zip(chosen, regions, strict=True)]
    # Any soft rim looks like shade, so only the inside of a region tells.
    shares = [
        shade[inside].mean()
        for shade, labels in zip(shades, regions, strict=True)
        if (inside := ndimage.binary_erosion(labels > 0)).any()
    ]
    if not shares:
        raise KinetError("the keypoints collapsed: the detector found nothing that moves")
    has_shadows = bool(np.quantile(shares, 0.3) > _SHADOW_SHARE)

    things, coverages = [], []
    for frame, labels, shade in zip(chosen, regions, shades, strict=True):
        coverage = np.zeros(labels.shape, np.int8)
        for label in range(1, labels.max() + 1):
            region = labels == label
            mask = _without_shadow(region, shade) if has_shadows else region
            # A region that is mostly shade may be a grey thing; it teaches nothing either way.
            doubtful = mask.sum() < 0.35 * region.sum()
            coverage[ndimage.binary_dilation(region if doubtful else mask, iterations=2)] = -1
            inner = ndimage.binary_erosion(mask)
            if not doubtful and inner.any():
                coverage[inner] = 1
                if not (mask[[0, -1]].any() or mask[:, [0, -1]].any()):
                    things.append((frame, mask))
        coverages.append(coverage)
    if not things:
        raise KinetError("the keypoints collapsed: no moving thing lies wholly in the picture")
    return Material(_cut(things[:_MAX_CUTOUTS]), np.stack(chosen), np.stack(coverages), has_shadows)


def _regions(mask: np.ndarray) -> np.ndarray:
    labels, _ = ndimage.label(mask)
    large = np.bincount(labels.ravel()) >= _MIN_PIXELS
    return ndimage.label(mask & large[labels])[0]


def _shade(frame: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """Marks pixels [H, W] that look like the table around them, only darker."""
    table = ~ndimage.binary_dilation(moving)
    weight = ndimage.gaussian_filter(table.astype(np.float32), 4) + 1e-6
    around = ndimage.gaussian_filter(frame * table[..., None].astype(np.float32), (4, 4, 0))
    ratio = (frame + 8.0) / (around / weight[..., None] + 8.0)
    gain = ratio.mean(axis=-1)
    tint = np.abs(ratio - gain[..., None]).max(axis=-1)
    return (gain > 0.3) & (gain < 0.9) & (tint < 0.08)


def _without_shadow(region: np.ndarray, shade: np.ndarray) -> np.ndarray:
    solid = ndimage.binary_opening(ndimage.binary_fill_holes(region & ~shade), np.ones((3, 3)))
    labels, count = ndimage.label(solid)
    return labels == 1 + np.argmax(np.bincount(labels.ravel())[1:]) if count else solid


def _cut(things: list[tuple[np.ndarray, np.ndarray]]) -> Cutouts:
    boxes = [ndimage.find_objects(mask.astype(np.int8))[0] for _, mask in things]
    extents = np.array([[side.stop - side.start for side in box] for box in boxes])
    limit = int(np.quantile(extents.max(axis=1), 0.95, method="higher"))
    size = limit + 6
    cutouts = []
    for (frame, mask), box, extent in zip(things, boxes, extents, strict=True):
        if extent.max() > limit:
            continue
        margins = [((size - side) // 2, (size - side + 1) // 2) for side in extent]
        patch = np.pad(mask[box], margins)
        inner = ndimage.binary_erosion(patch)
        nearest = ndimage.distance_transform_edt(~inner, False, False, True)
        colour = np.pad(frame[box], [*margins, (0, 0)])[tuple(nearest)]
        # Masks of what moved take in every pixel that a thing grazes, so cut a little inside.
        level = ndimage.gaussian_filter(patch.astype(np.float32), 0.7) - 0.6
        rim = np.argwhere(patch & ~inner)[:, ::-1] - (size - 1) / 2
        spread = np.linspace(0, len(rim) - 1, OUTLINE_POINTS).astype(int)
        cutouts.append((level, colour, rim[spread].astype(np.float32)))
    return Cutouts(*map(np.stack, zip(*cutouts, strict=True)))
