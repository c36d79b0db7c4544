"""Telling things from their shadows."""

import numpy as np

from kinet_jax.training import cutouts

GREY, RED = (150, 150, 150), (200, 30, 30)


def harvest(*bars):
    """Bars of (colour, first row, rows) that cross a white table together."""
    frames = np.full((2, 4, 40, 60, 3), 250, np.uint8)
    for time in range(4):
        for colour, row, rows in bars:
            frames[:, time, row : row + rows, 3 + 14 * time : 13 + 14 * time] = colour
    return cutouts.harvest(frames, np.any(frames != 250, axis=-1))


def test_grey_beside_a_thing_is_its_shadow():
    material = harvest((RED, 10, 10), (GREY, 20, 5))
    assert material.style.has_shadows and material.style.extent == 10


def test_grey_on_its_own_is_a_thing():
    material = harvest((RED, 3, 10), (GREY, 20, 10))
    assert not material.style.has_shadows and len(material.cutouts.level) == 4
