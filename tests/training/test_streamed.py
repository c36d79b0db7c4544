"""Streamed actions, from a recording to a planner, on deltas in a mirrored frame of millimetres."""

import dataclasses

import jax
import numpy as np
import pytest

from kinet_jax import KinetError, Planner, Scene, plan, runs, see
from kinet_jax.compiling import hasty_jit
from kinet_jax.data import store
from kinet_jax.evaluation import jitted, metrics, offline
from kinet_jax.evaluation.config import EvaluateConfig
from kinet_jax.model import geometry
from kinet_jax.sim.config import GenerateConfig, SceneConfig
from kinet_jax.sim.generate import generate
from kinet_jax.sim.streamed import StreamedTables
from kinet_jax.training import find_tool, perception
from kinet_jax.training.config import TrainConfig
from kinet_jax.training.train import train

FRAME = 1000 * np.array([[0.6, 0.8], [0.8, -0.6]])
SCENE = SceneConfig(num_objects=1)


def rewritten(data, folder, kind, change):
    with store.writing(folder, {}) as writer:
        for index in range(len(data)):
            images, actions = data.episode(index)
            writer.add(index, store.Episode(images, change(actions)))
        return writer.finish(len(data), kind, data.preprocessing)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    config = GenerateConfig(SCENE, episodes=10, steps=150, action="delta")
    return generate(tmp_path_factory.mktemp("recorded"), config)


@pytest.fixture(scope="module")
def data(recorded, tmp_path_factory):
    return rewritten(recorded, tmp_path_factory.mktemp("data"), "delta", lambda each: each @ FRAME)


@pytest.fixture(scope="module")
def seeing(model):
    """The shipped model, whose detector spares these tests the longest stage of training."""
    detector = model.params["detector"]
    things = detector["things"] | {"least_area": np.float32(8)}
    return model.replace(params={"detector": detector | {"things": things}})


@pytest.fixture(scope="module")
def trained(data, seeing, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(perception, "train_detector", lambda *_: seeing.params["detector"])
        config = TrainConfig(dynamics_steps=400, decoder_steps=2)
        return train(data, tmp_path_factory.mktemp("run"), config)


def test_the_rod_under_the_holder_is_measured_in_the_actions_unit(trained):
    assert trained.model.calibration.tool_radius == pytest.approx(5, abs=1.5)
    assert trained.model.tool.speed == pytest.approx(12, abs=1.5)
    assert trained.validation["error"] < 0.5 * trained.validation["nothing_moves"]


def test_targets_give_the_camera_and_the_servo(seeing, tmp_path):
    targets = generate(tmp_path, GenerateConfig(episodes=4, steps=150, action="target"))
    tool, calibration, things = find_tool.find_tool(seeing, targets)
    places = np.float32([[0, 0], [0.15, -0.1]])
    assert np.allclose(calibration.pixels(places), seeing.calibration.pixels(places), atol=0.7)
    assert np.allclose(tool.response, [0.6, 0, 0, 0, 0, 0], atol=0.1) and things == 3


def test_a_thing_keeps_its_shape_and_place_under_the_tool(trained, recorded, data):
    watched = jitted.watch(trained.model, data.episode(1))
    things = jax.tree.map(lambda *fields: np.stack(fields), *watched.things)
    assert np.all(things.present.sum(axis=1) == 1) and watched.tool_seen.mean() > 0.9
    seen = things.position[things.present]
    true = recorded.truth(1).poses[:, 0, :2] @ FRAME
    assert np.linalg.norm(np.diff(true, axis=0), axis=1).sum() > 30
    assert np.linalg.norm((seen - seen[0]) - (true - true[0]), axis=1).max() < 4
    assert np.ptp(things.radius[things.present]) < 1


def test_it_places_the_thing_and_then_the_tool_within_the_limits(trained):
    planner, tool = Planner.load(trained.folder), trained.model.tool
    for seed in range(2):
        table = StreamedTables(SCENE, [seed], stream=9, action="delta")
        goal, actions = table.goal_images()[0], [np.zeros(2)]
        planner.reset()
        while (step := planner.act(table.images()[0], goal)).status == "moving":
            actions.append(step.action)
            table.step(step.action[None] @ np.linalg.inv(FRAME))
            assert len(actions) < 400
        assert step.status == "done"
        assert metrics.distances_mm(table.poses, table.goal_poses).max() < metrics.PLACED_MM
        assert metrics.distances_mm(table.rods, table.goal_rods) < metrics.PLACED_MM
        assert np.linalg.norm(actions, axis=1).max() <= 1.001 * tool.longest_command
        assert np.linalg.norm(np.diff(actions, axis=0), axis=1).max() <= 1.001 * tool.largest_change


def test_a_tool_that_is_not_seen_is_not_moved(trained):
    table = StreamedTables(SCENE, [0], stream=9, action="delta")
    without_tool = table.render(table.poses)[0]
    step = Planner(trained).act(without_tool, table.goal_images()[0])
    assert step.status == "stuck" and np.allclose(step.action, 0, atol=1e-3)


def test_one_picture_tells_the_tool_from_the_thing(trained):
    table = StreamedTables(SCENE, [0], stream=9, action="delta")
    image = table.images()[0]
    scene = hasty_jit(see)(trained.model, Scene.empty(trained.model), image)
    assert scene.driven.sum() == 1 and scene.things.present.sum() == 1
    to_thing = scene.things.position[scene.things.present.argmax()] - scene.drive.place
    true = (table.poses[0, 0, :2] - table.rods[0]) @ FRAME
    assert geometry.length(to_thing - true) < 4


def test_the_offline_report_names_the_tool_when_actions_do_not_fit(trained, data, tmp_path):
    def verdict(data):
        config = dataclasses.replace(EvaluateConfig(), test_episodes=1)
        return offline.evaluate(trained, data, config, tmp_path / "report.html")["verdict"]

    assert verdict(data)["stage_at_fault"] is None
    swapped = rewritten(data, tmp_path / "data", "delta", lambda each: -each)
    assert verdict(swapped)["stage_at_fault"] == "tool"


def test_actions_that_drive_nothing_fail_visibly(seeing, data, tmp_path):
    noise = np.random.default_rng(0).normal
    unrelated = rewritten(data, tmp_path, "delta", lambda each: noise(size=each.shape))
    with pytest.raises(KinetError, match="no keypoint follows the actions"):
        find_tool.find_tool(seeing, unrelated)


def test_more_than_two_columns_are_refused_with_the_flag(data, tmp_path):
    wide = rewritten(data, tmp_path / "data", "delta", lambda each: each[:, [0, 1, 1]])
    with pytest.raises(KinetError, match="--action_columns"):
        train(wide, tmp_path / "run")


def test_each_kind_of_model_names_its_own_functions(trained, model, data):
    image = data.episode(0).images[0]
    with pytest.raises(KinetError, match="plan_streamed"):
        plan(runs.load(trained.folder), image, image, jax.random.key(0))
    with pytest.raises(KinetError, match="whole pushes"):
        Scene.empty(model)
