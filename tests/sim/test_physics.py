import numpy as np
import pytest

from kinet_jax.sim import geometry, physics_mjx, strokes
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.physics_c import CPhysics
from kinet_jax.sim.tables import Tables
from tests.sim import reference

BAR = np.array([[-0.015, 0, 0.03, 0.04], [0.015, 0, 0.03, 0.04]])


def crowded(num_objects, count):
    """Tables on which random pushes have brought objects together, and the next pushes."""
    worlds = Tables(SceneConfig(num_objects), range(count))
    for _ in range(15):
        worlds.step(worlds.random_actions())
    return worlds, worlds.random_actions().astype(float)


def distances(before, after):
    return np.linalg.norm((after - before)[..., :2], axis=-1)


def push_bars(positions, push):
    """The change of pose of bars in a row along x."""
    poses = np.array([[[x, 0, 0] for x in positions]], float)
    return (
        CPhysics(np.tile(BAR, (1, len(positions), 1, 1))).push(poses, np.array([push])) - poses
    )[0]


@pytest.mark.parametrize("depth", [0.0001, 0.0003, 0.001, 0.03])
def test_a_central_push_moves_an_object_by_its_depth(depth):
    moved = push_bars([0], [0, -0.04, 0, -0.025 + depth])
    np.testing.assert_allclose(moved[0, :2], [0, depth], atol=4e-5)


def test_an_off_centre_push_turns_an_object_away():
    assert push_bars([0], [0.02, -0.04, 0.02, -0.01])[0, 2] > 0.2


def test_a_push_passes_along_a_row_and_no_further():
    moved = push_bars([0, 0.065, 0.13, 0.21], [-0.04, 0, -0.015, 0])
    np.testing.assert_allclose(moved[:3, 0], [0.02, 0.015, 0.01], atol=3e-4)
    assert (moved[3] == 0).all()


@pytest.mark.parametrize(
    "push",
    [[0, 0, 0.05, 0], [0, -0.024, 0, 0], [0, -0.04, 0, -0.04], [-0.05, -0.026, 0.05, -0.026]],
    ids=["starts on it", "starts against it", "has no length", "passes by"],
)
def test_pushes_that_move_nothing(push):
    assert (push_bars([0], push) == 0).all()


def test_a_fine_step_changes_little():
    worlds, pushes = crowded(3, 60)
    coarse = CPhysics(worlds.boxes).push(worlds.poses, pushes)
    fine = CPhysics(worlds.boxes, timestep=0.001).push(worlds.poses, pushes)
    errors = distances(coarse, fine)[distances(worlds.poses, fine) > 0.001]
    assert errors.mean() < 2e-4
    assert np.quantile(errors, 0.95) < 5e-4


def test_pushes_match_a_compiled_model_with_a_slow_rod():
    worlds, pushes = crowded(3, 20)
    expected = reference.slow_pushes(worlds, pushes)
    moved = distances(worlds.poses, expected) > 0.001
    worlds.step(pushes)
    assert distances(worlds.poses, expected)[moved].mean() < 4e-4


def test_leaving_out_unreachable_objects_changes_nothing(monkeypatch):
    worlds, pushes = crowded(8, 40)
    some = CPhysics(worlds.boxes).push(worlds.poses, pushes)
    stroke = strokes.plan_stroke(worlds.boxes, worlds.poses, pushes)
    assert stroke.reachable.mean() < 0.5
    everything = stroke._replace(reachable=np.ones_like(stroke.reachable))
    monkeypatch.setattr(strokes, "plan_stroke", lambda *_: everything)
    assert distances(some, CPhysics(worlds.boxes).push(worlds.poses, pushes)).max() < 2e-4
    assert geometry.separation(worlds.boxes, some).min() > -2e-4


@pytest.mark.slow
def test_mjx_agrees_with_c(capfd):
    worlds, pushes = crowded(2, 16)
    expected = CPhysics(worlds.boxes).push(worlds.poses, pushes)
    on_mjx = np.asarray(physics_mjx.push(worlds.boxes, worlds.poses, pushes))

    moved = distances(worlds.poses, expected)
    assert (moved > 0.001).all(-1).any(), "some push should move both objects"
    assert distances(expected, on_mjx)[moved > 0.001].mean() < 3e-4
    assert distances(expected, on_mjx).max() < 0.001
    missed = (moved == 0).all(-1)
    np.testing.assert_array_equal(on_mjx[missed], worlds.poses[missed].astype(np.float32))
    assert capfd.readouterr().out == ""
