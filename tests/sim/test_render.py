import dataclasses

import jax
import mujoco
import numpy as np
import pytest

from experiments.speed import plain_mujoco
from kinet_jax.sim import camera, geometry, render
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.tables import Tables

SUPERSAMPLING = 5


def photograph(tables, index):
    """A table as OpenGL draws it, larger and then averaged down."""
    size = tables.config.image_size
    model = plain_mujoco.build(tables, index)
    try:
        renderer = mujoco.Renderer(model, size * SUPERSAMPLING, size * SUPERSAMPLING)
    except Exception as error:
        pytest.skip(f"no OpenGL: {error}")
    with renderer:
        image = plain_mujoco.photograph(renderer, plain_mujoco.place(model, tables.poses[index]))
    return image.reshape(size, SUPERSAMPLING, size, SUPERSAMPLING, 3).mean((1, 3))


@pytest.mark.parametrize(
    "config",
    [
        SceneConfig(10),
        SceneConfig(10, camera="angled"),
        SceneConfig(5, "unseen", "angled", camera_yaw=110, camera_tilt=20),
    ],
    ids=["top", "angled", "oblique"],
)
def test_frames_match_opengl(config):
    tables = Tables(config, range(3))
    for _ in range(15):  # So that objects touch and hide each other.
        tables.step(tables.random_actions())
    for index, image in enumerate(tables.images()):
        errors = np.abs(image - photograph(tables, index)).max(-1)
        on_objects = (image != image[0, 0]).any(-1)
        assert errors[on_objects].mean() < 5
        assert errors.max() < 75  # The share of a pixel at a corner is approximate.


def test_a_twentieth_of_a_pixel_shows():
    tables = Tables(SceneConfig(1), range(8))
    tables.looks = tables.looks._replace(colours=0 * tables.looks.colours)
    view, poses = camera.place_camera(tables.config), tables.poses * [0.1, 0.1, 1]
    misses = []
    for _ in range(20):
        poses = poses + np.array([3e-4, 2e-4, 0])
        image = tables.render(poses)[..., 0].astype(float)
        ink, centres = image[:, :1, :1] - image, np.arange(96) + 0.5
        centroid = np.stack([ink.sum(1), ink.sum(2)], 1) @ centres / ink.sum((1, 2))[:, None]
        misses.append(centroid - view.project(poses[:, 0, :2], geometry.OBJECT_HEIGHT))
    assert np.abs(misses).max() < 0.05


@pytest.mark.parametrize("yaw", [0, 30])
@pytest.mark.parametrize("name", ["top", "angled"])
def test_cameras_just_see_the_whole_table(name, yaw):
    view = camera.place_camera(SceneConfig(camera=name, camera_yaw=yaw))
    corners = 0.3 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    pixels = view.project(corners, 0)
    assert 38 < np.abs(pixels - 48).max() < 48.001
    np.testing.assert_allclose(np.transpose(view.unproject(*pixels.T, 0)), corners)


def test_windows_cut_off_nothing(monkeypatch):
    config = SceneConfig(8, camera="angled", look="realistic", image_size=64)
    tables = Tables(config, range(8))
    scenes = tables.looks, tables.boxes, tables.poses * [1.6, 1.6, 1]  # Out to the frame's edge.
    frames = render.render(config, *scenes).astype(int)
    monkeypatch.setattr(render, "_window", lambda *_: config.image_size)
    whole = jax.jit(jax.vmap(lambda *scene: render.render_frame(config, *scene)))(*scenes)
    assert np.abs(frames - whole).max() <= 1


def test_the_realistic_look_changes_the_pictures_and_nothing_else():
    config = SceneConfig(look="realistic")
    real, again = Tables(config, range(4)), Tables(config, range(4))
    first, second = real.images().astype(int), real.images().astype(int)
    np.testing.assert_array_equal(first, again.images())
    assert 0.3 < np.abs(first - second).mean() < 5, "each frame has its own sensor noise"
    assert np.abs(first[0] - first[1]).mean() > 10, "each scene has its own table and light"
    plain = Tables(dataclasses.replace(config, look="plain"), range(4))
    np.testing.assert_array_equal(real.random_actions(), plain.random_actions())

    # White objects under light from +x, on a white table: only shadows and sides are dark.
    looks = plain.looks._replace(
        colours=np.ones((4, 3, 2, 3)), light=np.tile([0.7, 0, 0.7], (4, 1))
    )
    poses = np.tile([[0, 0, 0], [0, 0.15, 0], [0, -0.15, 0]], (4, 1, 1))
    dark = np.asarray(render.render(config, looks, plain.boxes, poses))[..., 0] < 130
    assert dark[:, :, :48].sum() > 200
    assert dark[:, :, 48:].sum() < 20
