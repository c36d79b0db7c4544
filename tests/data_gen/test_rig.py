"""The recorder's tables, pictures and actions."""

import dataclasses

import numpy as np
import pytest

from data_gen import camera
from data_gen.config import RigConfig
from data_gen.rig import Rig, to_actions, to_table
from data_gen.studio import shared_studio
from kinet_jax.errors import KinetError
from kinet_jax.sim import geometry

PLAIN, REALISTIC = RigConfig(), RigConfig("realistic", table="varied")


def clean_pictures(config, seeds=range(4)):
    rig = Rig(config, seeds)
    return np.stack(list(map(shared_studio(config).photograph, rig.shapes, rig.looks, rig.poses)))


def test_actions_are_millimetres_in_a_turned_and_shifted_frame():
    push = np.array([0, 0, 0.01, 0])
    start, end = to_actions(push).reshape(2, 2)
    assert np.linalg.norm(end - start) == pytest.approx(10, abs=1e-3)
    assert np.abs(start).min() > 100 and np.abs(end - start).min() > 1
    np.testing.assert_allclose(to_table(to_actions(push)), push, atol=1e-7)


@pytest.mark.parametrize("config", [PLAIN, REALISTIC])
def test_random_pushes_mostly_move_one_object_and_sometimes_two(config):
    rig, counts = Rig(config, range(30)), []
    for _ in range(30):
        before = rig.poses
        rig.step(rig.random_actions())
        distances = np.linalg.norm((rig.poses - before)[..., :2], axis=-1)
        assert distances.max() < 0.05
        counts.append((distances > 0.001).sum(-1))
    assert np.mean(np.array(counts) >= 1) > 0.7
    assert 0.07 < np.mean(np.array(counts) >= 2) < 0.25
    assert np.abs(rig.poses[..., :2]).max() < 0.28


def test_boxes_are_centred_on_the_pose_and_objects_start_apart():
    rig = Rig(REALISTIC, range(40))
    areas = rig.boxes[..., 2:].prod(-1, keepdims=True)
    np.testing.assert_allclose((areas * rig.boxes[..., :2]).sum(-2) / areas.sum(-2), 0, atol=1e-9)
    for poses in (rig.poses, rig.goal_poses):
        assert geometry.separation(rig.boxes, poses).min() > 0


def test_a_table_depends_only_on_its_seed_and_trials_are_not_recordings():
    alone, together = Rig(REALISTIC, [5]), Rig(REALISTIC, [4, 5])
    for rig in (alone, together):
        rig.step(rig.random_actions())
    np.testing.assert_array_equal(alone.poses[0], together.poses[1])
    assert not np.allclose(Rig(REALISTIC, [5], recording=True).goal_poses, alone.goal_poses)


def test_same_colour_makes_two_objects_alike():
    for look in Rig(dataclasses.replace(REALISTIC, same_colour=1.0), range(5)).looks:
        assert np.ptp(look.colours[:2], axis=(0, 1)).max() == 0
        assert look.patterns[0] == look.patterns[1]


def test_a_non_finite_action_is_refused():
    with pytest.raises(KinetError, match="finite"):
        Rig(PLAIN, [0]).step(np.full((1, 4), np.nan))


@pytest.mark.usefixtures("opengl")
class TestPictures:
    @pytest.mark.parametrize("config", [PLAIN, RigConfig(camera_tilt=40, camera_azimuth=110)])
    def test_objects_appear_where_their_poses_project(self, config):
        rig = Rig(dataclasses.replace(config, num_objects=1), range(8))
        for poses, images in ((rig.poses, rig.images()), (rig.goal_poses, rig.goal_images())):
            for pose, image in zip(poses[:, 0], images.astype(int), strict=True):
                rows, columns = np.nonzero(np.abs(image - image[0, 0]).max(-1) > 8)
                expected = camera.mount(config).project(
                    np.append(pose[:2], geometry.OBJECT_HEIGHT / 2)
                )
                np.testing.assert_allclose([columns.mean(), rows.mean()], expected - 0.5, atol=0.8)

    def test_edges_are_anti_aliased(self):
        (image,) = Rig(RigConfig(num_objects=1), [0]).images()
        flat_colours = 6  # The table, the top and four sides.
        assert len(np.unique(image.reshape(-1, 3), axis=0)) > flat_colours

    def test_only_noise_differs_between_two_realistic_frames(self):
        rig = Rig(REALISTIC, range(3))
        assert 0.3 < np.abs(rig.images().astype(int) - rig.images()).mean() < 4

    def test_light_scales_the_picture(self):
        darker = clean_pictures(dataclasses.replace(REALISTIC, light_scale=0.75))
        assert darker.mean() / clean_pictures(REALISTIC).mean() == pytest.approx(0.75, abs=0.02)

    def test_a_camera_shifted_by_one_pixel_of_table_shifts_the_picture(self):
        config = RigConfig("realistic", camera_tilt=0, camera_azimuth=0)
        shifted = clean_pictures(dataclasses.replace(config, camera_shift_mm=600 / 128))
        difference = shifted[:, :, :-1].astype(int) - clean_pictures(config)[:, :, 1:]
        assert np.abs(difference).mean() < 0.5

    @pytest.mark.parametrize(("table", "same"), [("fixed", True), ("varied", False)])
    def test_the_table_top_is_fixed_or_varies(self, table, same):
        first, second = clean_pictures(RigConfig("realistic", table=table), [0, 1])[:, :15, :, 1]
        assert (np.corrcoef(first.flat, second.flat)[0, 1] > 0.95) == same
