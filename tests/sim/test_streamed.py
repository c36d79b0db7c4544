import numpy as np
import pytest

from kinet_jax.errors import KinetError
from kinet_jax.sim import geometry, holder, streamed
from kinet_jax.sim.camera import place_camera
from kinet_jax.sim.config import GenerateConfig, SceneConfig
from kinet_jax.sim.generate import generate
from kinet_jax.sim.streamed import StreamedTables

SCENE = SceneConfig()
SEEDS = range(4)


def clearances(boxes, poses, rods):
    return geometry.signed_distance(rods[..., None, :], boxes, poses).min((-2, -1))


def test_the_rod_lags_keeps_to_its_speed_and_stays_within_reach():
    tables = StreamedTables(SCENE, SEEDS)
    start = tables.rods
    tables.step(start + np.array([0.01, 0]))
    np.testing.assert_allclose(tables.rods - start, [[0.006, 0]] * 4, atol=1e-9)
    path = [tables.rods]
    for _ in range(70):
        tables.step(np.full((4, 2), 9.0))
        path.append(tables.rods)
    speeds = np.linalg.norm(np.diff(path, axis=0), axis=-1)
    assert speeds.max() == pytest.approx(streamed.TOP_SPEED)
    np.testing.assert_allclose(tables.rods, streamed.REACH, atol=1e-6)


@pytest.mark.parametrize("action", ["target", "delta"])
def test_idle_actions_stop_a_moving_rod(action):
    tables = StreamedTables(SCENE, SEEDS, action=action)
    tables.step(np.full((4, 2), 0.1))
    rods = tables.rods
    tables.step(tables.idle_actions())
    np.testing.assert_allclose(tables.rods, rods, atol=1e-9)


def test_play_pushes_objects_into_each_other_and_never_passes_through_one():
    tables = StreamedTables(SCENE, SEEDS)
    for poses, rods in ((tables.poses, tables.rods), (tables.goal_poses, tables.goal_rods)):
        assert clearances(tables.boxes, poses, rods).min() > holder.RADIUS
    poses, gaps = [tables.poses], []
    for _ in range(200):
        tables.step(tables.random_actions())
        poses.append(tables.poses)
        gaps.append(clearances(tables.boxes, tables.poses, tables.rods))
    moved = np.any(np.diff(poses, axis=0), axis=-1).sum(-1)
    assert 0.15 < np.mean(moved > 0) < 0.6 and np.any(moved > 1)
    assert np.min(gaps) > geometry.ROD_RADIUS - 5e-4
    assert np.mean(np.array(gaps) > holder.RADIUS) > 0.3
    assert np.abs(np.array(poses)[..., :2]).max() < 0.24


def test_the_holder_is_drawn_whole_over_the_rod_even_at_the_end_of_its_reach():
    tables = StreamedTables(SCENE, SEEDS)
    tables.rods = streamed.REACH * np.array([[1, 1], [-1, 1], [1, -1], [-1, -1]])
    bare = tables.render(tables.poses).astype(float)
    shares = (bare - tables.images())[..., 0] / (bare[0, 0, 0, 0] * (1 - holder.COLOUR[0]))
    centres = place_camera(SCENE).project(tables.rods, holder.HEIGHT)
    radius = holder.RADIUS * abs(centres[0, 0] - 48) / streamed.REACH
    np.testing.assert_allclose(shares.sum((1, 2)), np.pi * radius**2, rtol=0.05)
    columns = shares.sum(1) @ (np.arange(96) + 0.5) / shares.sum((1, 2))
    np.testing.assert_allclose(columns, centres[:, 0], atol=0.1)


@pytest.mark.parametrize("action", ["target", "delta"])
def test_recorded_commands_lead_from_frame_to_frame(action, tmp_path):
    config = GenerateConfig(episodes=4, steps=40, action=action)
    data = generate(tmp_path, config)
    assert data.action_kind == action and data.lengths == [40] * 4
    tables = StreamedTables(SCENE, SEEDS, action=action)
    for actions in np.stack([data.actions(index) for index in SEEDS], 1):
        tables.step(actions)
    np.testing.assert_array_equal(tables.images(), [data.episode(i).images[-1] for i in SEEDS])


@pytest.mark.parametrize("settings", [{"steps": 5}, {"action": "delta", "pushes": 5}])
def test_a_flag_of_the_other_kind_of_action_is_refused(settings):
    with pytest.raises(KinetError, match="does not apply"):
        GenerateConfig(**settings)
