"""Whole trainings, at a small size."""

import contextlib
import io
import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from kinet_jax import KinetError, devices, runs
from kinet_jax.cli.main import main
from kinet_jax.data import store
from kinet_jax.sim.config import GenerateConfig, SceneConfig
from kinet_jax.sim.generate import generate
from kinet_jax.training import calibrate, transitions
from kinet_jax.training.config import TrainConfig
from kinet_jax.training.train import train

STEPS = {"detector_steps": 400, "dynamics_steps": 100, "decoder_steps": 2}
SMALL = TrainConfig(**STEPS)
FLAGS = [f"--{name}={value}" for name, value in STEPS.items()]
FEW_TRIALS = ["--trials=4", "--trial_pushes=6", "--test_episodes=4"]


def demo(folder):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        main(["demo", f"--out={folder}", "--episodes=20", *FLAGS, *FEW_TRIALS])
    return json.loads(output.getvalue())


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="module")
def trained(results):
    return runs.open_run(results["run"])


@pytest.fixture(scope="module")
def data(trained):
    return store.Dataset(trained.folder.parent / "data")


def rewritten(data, folder, change):
    with store.writing(folder, {}) as writer:
        for index in range(len(data)):
            writer.add(index, change(data.episode(index)))
        return writer.finish(len(data), "push", data.preprocessing)


def test_a_small_run_beats_nothing_moves(trained):
    assert trained.validation["error"] < 0.5 * trained.validation["nothing_moves"]


def test_the_demo_learns_to_plan_and_resumes(results, trained):
    distances = {name: each["mean_mm"]["value"] for name, each in results["planning"].items()}
    assert distances["kinet"] < distances["do_nothing"]

    weights, report = trained.folder / "model.npz", trained.folder.parent / "report.html"
    trained_at = weights.stat().st_mtime_ns
    report.unlink()
    assert demo(trained.folder.parent) == results
    assert report.exists() and weights.stat().st_mtime_ns == trained_at


def test_killed_and_without_true_poses_it_gives_the_same_weights(data, trained, tmp_path):
    shutil.copytree(data.folder, tmp_path / "data", ignore=shutil.ignore_patterns("truth"))
    command = [sys.executable, "-m", "kinet_jax", "train", "--data=data", "--out=run", *FLAGS]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "run/logs/detector").exists():
            time.sleep(0.05)
        process.kill()
    assert not (tmp_path / "run/model.npz").exists()

    resumed = train(store.Dataset(tmp_path / "data"), tmp_path / "run", SMALL)
    first, second = (dict(np.load(run.folder / "model.npz")) for run in (trained, resumed))
    np.testing.assert_equal(first, second)


def test_other_settings_do_not_overwrite_a_run(data, trained):
    with pytest.raises(KinetError, match="other settings"):
        train(data, trained.folder, TrainConfig())


def test_frames_past_the_limit_are_refused_at_once(tmp_path):
    large = GenerateConfig(SceneConfig(image_size=264), episodes=2, pushes=1)
    with pytest.raises(KinetError, match="at most 256"):
        train(generate(tmp_path / "data", large), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_frames_in_which_nothing_moves_fail_visibly(data, tmp_path):
    def freeze(episode):
        return episode._replace(images=episode.images[[0] * len(episode.images)])

    with pytest.raises(KinetError, match="nothing moves"):
        train(rewritten(data, tmp_path / "data", freeze), tmp_path / "run", SMALL)


def test_episodes_watched_together_give_the_same_transitions(model, tmp_path, monkeypatch):
    whole = generate(tmp_path / "whole", GenerateConfig(episodes=3, pushes=6, seed=99))
    with store.writing(tmp_path / "ragged", {}) as writer:
        for index, length in enumerate([2, 6, 4]):
            images, actions = whole.episode(index)
            writer.add(index, store.Episode(images[: length + 1], actions[:length]))
        ragged = writer.finish(3, "push", whole.preprocessing)
    alone = transitions.gather(model, ragged, [0, 1, 2], 11)
    monkeypatch.setattr(devices, "chunk_size", lambda _: 2)
    together = transitions.gather(model, ragged, [0, 1, 2], 11)
    pushes = np.concatenate([ragged.actions(index) for index in range(3)])
    np.testing.assert_array_equal(together.push, pushes[:11])
    np.testing.assert_array_equal(together.seen, alone.seen)
    np.testing.assert_allclose(together.nodes.position, alone.nodes.position, atol=1e-5)
    np.testing.assert_allclose(together.twists, alone.twists, atol=1e-3)


def test_calibration_follows_any_unit_and_frame(data, model, tmp_path):
    mirrored_millimetres = 1000 * np.array([[0.6, 0.8], [0.8, -0.6]])

    def convert(places):
        return places @ mirrored_millimetres + np.array([400, -900])

    def in_other_frame(episode):
        return episode._replace(actions=convert(episode.actions.reshape(-1, 2)).reshape(-1, 4))

    other = rewritten(data, tmp_path, in_other_frame)
    found = calibrate.calibrate(other, model.params["detector"], model.config.num_keypoints)
    pixels = np.float32([[25, 25], [70, 30], [48, 70]])
    assert np.allclose(found.places(pixels), convert(model.calibration.places(pixels)), atol=1)
    assert found.tool_radius == pytest.approx(5, abs=0.5)


def test_actions_that_do_not_belong_to_the_frames_fail_visibly(data, model, tmp_path):
    def swap(episode):
        return episode._replace(actions=data.actions(0))

    with pytest.raises(KinetError, match="calibration failed"):
        calibrate.calibrate(rewritten(data, tmp_path, swap), model.params["detector"], 6)
