"""The way round things, and steering along it, on problems with known answers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kinet_jax.compiling import hasty_jit
from kinet_jax.model import geometry, tool, world
from kinet_jax.model.keypoints import OUTLINE_POINTS, Keypoints
from kinet_jax.planning import routes, steering, triage


def discs(*centres, radius=0.04):
    angles = np.arange(OUTLINE_POINTS) * np.pi * (3 - 5**0.5)
    normals = jnp.stack([geometry.direction(angles)] * len(centres))
    ones = jnp.ones(len(centres))
    return Keypoints.absent(len(centres))._replace(
        position=jnp.array(centres, float),
        angle=0 * ones,
        present=ones > 0,
        radius=radius / 2**0.5 * ones,
        grain=radius / 7 * ones,
        outline=radius * normals,
        normals=normals,
        moments=jnp.zeros_like(Keypoints.absent(len(centres)).moments),
    )


def test_a_route_goes_round_a_thing_on_its_open_side(model):
    things, start, end = discs([0, 0], [0, 0.085]), np.array([-0.046, 0]), np.array([0.046, 0])
    path = np.asarray(jax.jit(routes.find)(model, things, start, jnp.zeros(2), end))
    points = np.concatenate(np.linspace(path[:-1], path[1:], 20))
    assert np.allclose(path[[0, -1]], [start, end]) and points[:, 1].max() < 0.01
    assert np.linalg.norm(points, axis=1).min() > 0.04 + model.calibration.tool_radius - 1e-3
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).sum() < 1.4 * np.pi * 0.046


@pytest.mark.parametrize(
    ("homing", "response"),
    [(1, [0.3, 0.1, 0, 0, 0, 0]), (0, [0, 0.5, 0.3, 0.2, 0, 0])],
    ids=["lagging targets", "delayed deltas"],
)
def test_steering_turns_a_corner_and_stops_at_the_end(homing, response):
    limits = jnp.full(2, -200.0), jnp.full(2, 200.0), 30.0, 15.0, 10.0, 10.0
    known = tool.Tool(homing, jnp.array(response), None, None, None, None, *limits)
    drive, corner, end = tool.Drive.at_rest(known, jnp.zeros(2)), [60, 0], [60, 60]
    steer, places = jax.jit(steering.steer), []
    for _ in range(30):
        path = np.array([drive.place, corner if drive.place[0] < 57 else drive.place, end], float)
        action = steer(known, drive, path, np.full(2, 10.0), np.full(2, 2.0))
        assert geometry.length(action - drive.action) <= 15.001
        drive = tool.move(known, drive, action)
        places.append(drive.place)
    x, y = np.transpose(places)
    assert np.minimum(np.abs(y), np.abs(x - 60)).max() < 4
    assert np.allclose(places[-5:], end, atol=0.5)


def test_skipping_the_edges_of_lone_pushes_changes_no_prediction(model):
    things = discs([0, 0], [0.07, 0], [-0.1, 0.2], radius=0.03)
    headings = geometry.direction(np.linspace(0, 2 * np.pi, 40))
    pushes = jnp.hstack([-0.04 * headings, 0.005 * headings])

    def positions(predict):
        return hasty_jit(jax.vmap(lambda push: predict(model, things, push).position))(pushes)

    exact = positions(world.predict)
    assert np.sum(geometry.length(exact[:, 1] - things.position[1]) > 1e-3) > 3
    assert np.allclose(positions(triage.predict), exact, atol=1e-5)
