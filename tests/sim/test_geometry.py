import numpy as np
import pytest

from kinet_jax.sim import geometry

# A T: a stem along x from -40 to 0 mm, and a bar along y from 0 to 20 mm.
TEE = np.array([[[-0.02, 0, 0.04, 0.02], [0.01, 0, 0.02, 0.06]]])


def test_signed_distance_to_a_turned_object():
    pose = np.array([[0.1, 0.2, np.pi / 2]])
    points = np.array([[0.1, 0.25], [0.1, 0.21], [0.133, 0.224]])
    distances = geometry.signed_distance(points, TEE, pose)
    np.testing.assert_allclose(distances[:, 0], [0.03, -0.01, 0.005])


def test_the_outline_encloses_both_parts_anticlockwise():
    x, y = geometry.outline(TEE, np.array([[0.1, 0.2, 1.0]]))[0].T
    assert (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2 == pytest.approx(0.002)


def test_separation_finds_a_crossing_with_no_corner_inside():
    bars = np.tile([[-0.05, 0, 0.1, 0.02], [0.05, 0, 0.1, 0.02]], (3, 1, 1))
    poses = np.array([[0, 0, 0], [0.05, 0.05, np.pi / 2], [0, -0.1, 0]])
    gaps = geometry.separation(bars, poses)
    assert gaps[0, 1] < 0
    np.testing.assert_allclose([gaps[0, 2], gaps[2, 1]], [0.08, 0.04])


def test_free_travel_ends_where_the_rod_first_touches():
    rng, pose = np.random.default_rng(0), np.array([[0, 0, 0.7]])
    bearings = rng.uniform(0, 2 * np.pi, 200)
    starts, directions = -0.06 * geometry.unit(bearings), geometry.unit(rng.normal(bearings, 0.7))
    travel = geometry.free_travel(starts, directions, TEE, pose)[:, 0]

    steps = np.arange(0, 0.15, 5e-5)
    path = starts[:, None] + steps[:, None] * directions[:, None]
    touching = geometry.signed_distance(path, TEE, pose)[..., 0] < geometry.ROD_RADIUS
    assert 0.2 < touching.any(-1).mean() < 0.8
    np.testing.assert_allclose(travel, np.where(touching, steps, np.inf).min(-1), atol=5e-5)
