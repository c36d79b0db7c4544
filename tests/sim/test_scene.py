import subprocess
import sys

import numpy as np
import pytest

from kinet_jax.errors import KinetError
from kinet_jax.sim import geometry
from kinet_jax.sim.config import GenerateConfig, SceneConfig
from kinet_jax.sim.scene import sample_scene


@pytest.mark.parametrize(
    ("shapes", "count", "lengths"),
    [("train", 1, (0.02, 0.06)), ("train", 10, (0.02, 0.06)), ("unseen", 5, (0.06, 0.18))],
)
def test_scenes_follow_the_task(shapes, count, lengths):
    for seed in range(20):
        scene = sample_scene(SceneConfig(count, shapes), np.random.default_rng(seed))
        centres, sizes = scene.boxes[..., :2], scene.boxes[..., 2:]
        is_width = (sizes >= 0.02) & (sizes <= 0.04)
        is_length = (sizes >= lengths[0]) & (sizes <= lengths[1])
        assert (is_width & is_length[..., ::-1]).any(-1).all()
        np.testing.assert_allclose(centres[:, 1, 0] - centres[:, 0, 0], sizes[..., 0].mean(-1))
        np.testing.assert_allclose((sizes.prod(-1)[..., None] * centres).sum(1), 0, atol=1e-12)
        for poses in (scene.start_poses, scene.goal_poses):
            assert np.abs(poses[:, :2]).max() <= 0.2
            assert geometry.separation(scene.boxes, poses).min() > 0


def test_doing_nothing_scores_about_210_mm():
    scenes = [sample_scene(SceneConfig(), np.random.default_rng(seed)) for seed in range(300)]
    moves = np.array([scene.goal_poses - scene.start_poses for scene in scenes])
    assert np.linalg.norm(moves[..., :2], axis=-1).mean() == pytest.approx(0.21, abs=0.015)


@pytest.mark.parametrize(
    ("config", "settings", "cause"),
    [
        (SceneConfig, {"num_objects": 0}, "1 to 10"),
        (SceneConfig, {"num_objects": 11}, "1 to 10"),
        (SceneConfig, {"num_objects": 6, "shapes": "unseen"}, "1 to 5"),
        (SceneConfig, {"camera": "side"}, "top, angled"),
        (SceneConfig, {"image_size": 0}, "image_size"),
        (SceneConfig, {"camera": "angled", "camera_tilt": 30}, "70 degrees"),
        (SceneConfig, {"camera_yaw": float("nan")}, "camera_yaw"),
        (GenerateConfig, {"episodes": 0}, "episodes"),
        (GenerateConfig, {"seed": -1}, "seed"),
    ],
)
def test_impossible_settings_are_refused(config, settings, cause):
    with pytest.raises(KinetError, match=cause):
        config(**settings)


def test_scenes_load_neither_jax_nor_mujoco():
    check = "import sys, kinet_jax.sim.scene; assert not {'jax', 'mujoco'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
