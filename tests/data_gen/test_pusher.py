"""The recorder's physics, on pushes with known answers."""

import numpy as np
import pytest

from data_gen.pusher import Pusher
from data_gen.shapes import Part, Shape
from kinet_jax.sim.geometry import ROD_RADIUS

SIDE = 0.04
TOUCH = -SIDE / 2 - ROD_RADIUS  # Where the rod meets an object at the origin, coming along +x.
POSES = np.array([[0.0, 0, 0], [SIDE + 0.01, 0, 0], [0, SIDE + 0.002, 0]])


@pytest.fixture(params=["cuboids", "discs"])
def push(request):
    shape = Shape((Part(0, 0, SIDE, SIDE, request.param == "discs"),), np.zeros((2, 4)))
    pusher = Pusher([shape] * 3)

    def along_x(start, end, y=0.0):
        return pusher.push(POSES, np.array([start, y]), np.array([end, y])) - POSES

    return along_x


@pytest.mark.parametrize("depth", [0.0003, 0.0005, 0.001, 0.002, 0.004, 0.008])
def test_an_object_stops_where_the_rod_stops_and_its_neighbours_stay(push, depth):
    change = push(TOUCH - 0.01, TOUCH + depth)
    np.testing.assert_allclose(change[0, :2], [depth, 0], atol=1e-4)
    assert not change[1:].any()


def test_one_object_pushes_another(push):
    np.testing.assert_allclose(push(TOUCH - 0.01, TOUCH + 0.02)[:, 0], [0.02, 0.01, 0], atol=5e-4)


def test_an_off_centre_push_turns_the_object_away(push):
    assert push(TOUCH - 0.01, TOUCH + 0.01, y=0.012)[0, 2] < -0.05


@pytest.mark.parametrize(
    ("start", "end"), [(0, 0.03), (TOUCH + 0.001, 0), (-0.1, -0.1), (-0.1, TOUCH - 0.001)]
)
def test_a_push_that_starts_on_an_object_or_falls_short_moves_nothing(push, start, end):
    assert not push(start, end).any()
