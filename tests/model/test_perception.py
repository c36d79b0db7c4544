"""From pictures to keypoints."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kinet_jax.evaluation import jitted
from kinet_jax.model import grouping, pieces, world
from kinet_jax.model.tracking import Past

BAR = [[-0.02, 0, 0.04, 0.03], [0.02, 0, 0.04, 0.03]]
ELL = [[-0.01, -0.005, 0.03, 0.06], [0.02, 0.015, 0.03, 0.02]]
RED, BLUE = (0.8, 0.1, 0.1), (0.1, 0.2, 0.8)


def positions(keypoints):
    found = np.asarray(keypoints.position)[np.asarray(keypoints.present)]
    return found[np.argsort(found[:, 1])]


def test_keypoints_lie_on_the_true_centres(model, unseen_data):
    for index in range(len(unseen_data)):
        found = positions(jitted.encode(model, unseen_data.episode(index).images[0]))
        true = unseen_data.truth(index).poses[0, :, :2]
        assert len(found) == len(true)
        assert np.linalg.norm(true[:, None] - found, axis=-1).min(axis=1).max() < 0.0015


def test_an_empty_table_has_no_keypoints(model, photograph):
    keypoints = jitted.encode(model, photograph([BAR], [[5, 5, 0]], [RED]))
    assert not keypoints.present.any()
    assert all(np.isfinite(field).all() for field in keypoints)


@pytest.mark.parametrize("turn", [0.1, -1.3, 2.9])
def test_matching_finds_each_thing_and_its_turn(model, photograph, turn):
    before = photograph([ELL, BAR], [[-0.1, -0.1, 0.2], [0.1, 0.1, 0]], [RED, BLUE])
    after = photograph([ELL, BAR], [[0.1, 0.1, 0.2 + turn], [-0.1, -0.1, 0]], [RED, BLUE])
    keypoints = jitted.encode(model, before)
    target = jitted.match(keypoints, jitted.encode(model, after))
    ell = np.linalg.norm(keypoints.position + 0.1, axis=-1).argmin()
    assert np.allclose(target.position[ell], 0.1, atol=0.006)
    assert target.angle[ell] == pytest.approx(turn, abs=0.04)


def test_identical_things_take_the_nearest_goals(model, photograph):
    now = photograph([BAR, BAR], [[0, -0.1, 0], [0, 0.1, 0]], [RED, RED])
    goal = photograph([BAR, BAR], [[0, 0.13, 0], [0, -0.13, 0]], [RED, RED])
    keypoints = jitted.encode(model, now)
    target = jitted.match(keypoints, jitted.encode(model, goal))
    shifts = np.linalg.norm(target.position - keypoints.position, axis=-1)[keypoints.present]
    assert shifts == pytest.approx([0.03, 0.03], abs=0.002)


def test_things_of_one_colour_that_are_pushed_flush_stay_two(model, photograph):
    apart = photograph([BAR, BAR], [[0, -0.05, 0], [0, 0.015, 0]], [RED, RED])
    flush = photograph([BAR, BAR], [[0, -0.015, 0], [0, 0.015, 0]], [RED, RED])
    follow, push = jax.jit(world.follow), np.float32([0, -0.08, 0, -0.035])
    past, _ = follow(model, Past.empty(model.config.num_keypoints), apart, push)
    _, keypoints = follow(model, past, flush, push)
    assert len(positions(jitted.encode(model, flush))) == 1
    assert positions(keypoints) == pytest.approx(np.array([[0, -0.015], [0, 0.015]]), abs=0.004)

    # Even with no picture of the two apart in the gallery, and with no drift of their shapes.
    past = Past.empty(model.config.num_keypoints)._replace(expected=past.expected)
    radii = np.sort(keypoints.radius[keypoints.present])
    for _ in range(10):
        past, keypoints = follow(model, past, flush, np.float32([0.2, 0.2, 0.21, 0.2]))
    assert np.sort(keypoints.radius[keypoints.present]) == pytest.approx(radii, rel=1e-3)


def regions(*boxes, seam=None):
    """The pieces and totals of rectangles (row, column, height, width), with a seam in a column."""
    logits = np.full((40, 40, 2), -10, np.float32)
    for row, column, height, width in boxes:
        logits[row : row + height, column : column + width, 0] = 10
    if seam:
        logits[:, seam[0] : seam[0] + 2, 1] = seam[1]
    cut = jax.jit(pieces.cut, static_argnums=1)(logits, 3, 10.0)
    row, column = np.mgrid[:40, :40]
    fields = np.dstack([np.ones((40, 40, 4)), column, row])
    return cut, jnp.einsum("mhw,hwc->mc", cut.maps, fields)


def areas(view, gallery):
    maps, _ = jax.jit(grouping.group, static_argnums=3)(*view, gallery, 3)
    return np.round(maps.sum(axis=(1, 2))).tolist()


def test_what_has_stood_alone_settles_a_doubtful_seam():
    empty = grouping.Gallery.empty()
    whole = grouping.note(empty, *regions((30, 2, 6, 20)))
    halves = grouping.note(empty, *regions((30, 2, 6, 10), (30, 25, 6, 10)))
    likely, unlikely = (regions((2, 2, 6, 20), seam=(11, odds)) for odds in (1, -1))
    assert areas(likely, empty) == areas(unlikely, halves) == [60, 60, 0]
    assert areas(unlikely, empty) == areas(likely, whole) == [120, 0, 0]


def test_a_sliver_joins_its_neighbour_and_a_speck_is_dropped():
    view = regions((2, 2, 4, 12), (30, 30, 2, 2), seam=(11, 10))
    assert areas(view, grouping.Gallery.empty()) == [48, 0, 0]
