"""`kinet evaluate`, `plan` and `demo`, as a user runs them."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from kinet_jax.cli.main import main
from kinet_jax.cli.plan import read_frame
from kinet_jax.data import store
from kinet_jax.data.preprocessing import Preprocessing
from kinet_jax.planning.planner import Planner

SHIPPED = "--run=pretrained:top"
FEW_TRIALS = ["--trials=4", "--trial_pushes=6", "--test_episodes=4"]


@pytest.fixture(autouse=True)
def in_empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pictures(unseen_data):
    """Saves an episode's first and last frames, and gives the flags that name them."""
    images = unseen_data.episode(0).images
    Image.fromarray(images[0]).save("now.png")
    Image.fromarray(images[-1]).save("goal.png")
    return ["--image=now.png", "--goal=goal.png"]


def kinet(capsys, *arguments):
    main(arguments)
    return json.loads(capsys.readouterr().out)


def kinet_afresh(*arguments):
    """A command's results in a process of its own, and the packages that it imported."""
    command = [sys.executable, "-X", "importtime", "-m", "kinet_jax", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return json.loads(result.stdout), set(re.findall(r"\| +(\w+)", result.stderr))


def refusal(capsys, *arguments):
    capsys.readouterr()
    with pytest.raises(SystemExit) as exit_:
        main(arguments)
    output = capsys.readouterr()
    assert exit_.value.code and not output.out and output.err.count("\n") == 1
    return output.err


def record(folder, episodes, action_kind="push"):
    """Stores episodes as an import does: with no truth."""
    with store.writing(folder, {"source": "camera"}) as writer:
        for index, episode in enumerate(episodes):
            writer.add(index, episode)
        shape = episodes[0].images.shape[1:3]
        writer.finish(len(episodes), action_kind, Preprocessing.identity(*shape))


def test_evaluate_beats_the_baselines_and_writes_one_whole_file(capsys, tmp_path):
    results = kinet(capsys, "evaluate", SHIPPED, *FEW_TRIALS)
    distances = {name: each["mean_mm"]["value"] for name, each in results["planning"].items()}
    assert distances["kinet"] < 0.85 * min(distances["do_nothing"], distances["random_pushes"])
    assert [path.name for path in tmp_path.iterdir()] == [results["report"]] == ["report.html"]
    page = (tmp_path / "report.html").read_text()
    assert set(re.findall(r'(?:src|href)="([^;"]*)', page)) == {"data:image/png", "data:image/gif"}
    assert "Worst: trial" in page


def test_offline_evaluation_needs_neither_truth_nor_a_simulator(unseen_data, tmp_path):
    record("recorded", [unseen_data.episode(index) for index in range(2)])
    results, imported = kinet_afresh("evaluate", SHIPPED, "--data=recorded")
    assert "jax" in imported and "mujoco" not in imported
    assert results["verdict"]["stage_at_fault"] is None
    assert not results["own_data"] and "prediction" not in results
    assert "not the data that the run was trained on" in (tmp_path / results["report"]).read_text()


def test_offline_evaluation_scores_the_test_split_against_truth_if_any(capsys, unseen_data):
    results = kinet(capsys, "evaluate", SHIPPED, f"--data={unseen_data.folder}")
    true = results["prediction"]["after_pushes"]["1"]["nothing_moves_mm"]["value"]
    assert results["episodes"] == 1
    assert 1000 * results["dynamics"]["nothing_moves"]["value"] == pytest.approx(true, rel=0.2)


def test_evaluate_refuses_data_that_does_not_fit(capsys, unseen_data):
    episode = unseen_data.episode(0)
    record("small", [episode._replace(images=episode.images[:, :48, :64])])
    record("streamed", [episode], "target")
    assert "64 x 48, but" in refusal(capsys, "evaluate", SHIPPED, "--data=small")
    assert "target actions" in refusal(capsys, "evaluate", SHIPPED, "--data=streamed")
    assert "not with --data" in refusal(capsys, "evaluate", SHIPPED, "--data=a", "--shapes=unseen")


def test_evaluate_refuses_what_it_cannot_simulate(capsys, shipped_run, tmp_path):
    manifest = shutil.copytree(shipped_run.folder, tmp_path / "run") / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"data_recipe": {}}))
    assert "pass --data" in refusal(capsys, "evaluate", "--run=run")
    assert "is not a run" in refusal(capsys, "evaluate", "--run=nowhere")
    assert "num_objects must be" in refusal(capsys, "evaluate", SHIPPED, "--num_objects=0")
    assert "trials must be" in refusal(capsys, "evaluate", SHIPPED, "--trials=0")


@pytest.mark.parametrize("arguments", [("evaluate", SHIPPED), ("demo", "--out=.")])
def test_a_file_in_the_reports_place_is_refused_before_any_work(arguments, capsys, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert "not a kinet report" in refusal(capsys, *arguments)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_plan_prints_a_push(capsys, pictures, unseen_data):
    result = kinet(capsys, "plan", SHIPPED, *pictures)
    assert result["status"] == "moving" and len(result["action"]) == 4
    found = np.array([each["position"] + each["goal"]["position"] for each in result["keypoints"]])
    true = np.hstack(unseen_data.truth(0).poses[[0, -1], :, :2])
    assert np.abs(found[:, None] - true).max(axis=-1).min(axis=0).max() < 0.005


def test_a_second_plan_needs_only_jax_and_decides_as_the_planner(capsys, pictures, shipped_run):
    kinet(capsys, "plan", SHIPPED, *pictures)
    swapped = "--image=goal.png", "--goal=now.png"
    result, imported = kinet_afresh("plan", SHIPPED, *swapped, "--seed=7")
    assert "jax" in imported and not imported & {"flax", "optax", "mujoco", "matplotlib", "orbax"}
    step = Planner(shipped_run, seed=7).act(read_frame("goal.png"), read_frame("now.png"))
    assert (result["action"], result["status"]) == (step.action.tolist(), step.status)
    errors = step.plan.errors[step.plan.keypoints.present].tolist()
    assert [each["goal"]["error"] for each in result["keypoints"]] == errors


def test_plan_warns_of_more_things_than_keypoints(capsys, photograph):
    bar = [[0, 0, 0.05, 0.02], [0, 0, 0.02, 0.02]]
    poses = [[0.15 * (index % 3 - 1), 0.15 * (index // 3 - 1), 0] for index in range(7)]
    Image.fromarray(photograph([bar] * 7, poses, [[0.8, 0.1, 0.1]] * 7)).save("crowd.png")
    with pytest.warns(UserWarning, match="at least 7 things"):
        kinet(capsys, "plan", SHIPPED, "--image=crowd.png", "--goal=crowd.png")


def test_plan_notices_a_run_that_changed_since_the_last_call(capsys, pictures, shipped_run):
    folder = shutil.copytree(shipped_run.folder, Path("run"))
    kinet(capsys, "plan", "--run=run", *pictures)
    room = (
        np.random.default_rng(0).integers(0, 256, (24, 24, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    )
    np.savez(folder / "model.npz", **dict(np.load(folder / "model.npz")) | {"view": room})
    assert "truncated, damaged" in refusal(capsys, "plan", "--run=run", *pictures)

    digest = {"weights_sha256": hashlib.sha256((folder / "model.npz").read_bytes()).hexdigest()}
    manifest = folder / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | digest))
    Image.fromarray(np.roll(room, 5, axis=1)).save("now.png")
    for _ in range(2):
        assert "moved by 5 pixels" in refusal(capsys, "plan", "--run=run", *pictures)
    assert "is not a run" in refusal(capsys, "plan", "--run=nowhere", *pictures)


def test_plan_names_the_picture_that_it_cannot_use(capsys, pictures, tmp_path):
    goal = tmp_path / "goal.png"
    goal.write_bytes(goal.read_bytes()[:100])
    assert "cannot read goal.png" in refusal(capsys, "plan", SHIPPED, *pictures)
    Image.new("RGB", (64, 48)).save(goal)
    assert "goal.png is 64 x 48" in refusal(capsys, "plan", SHIPPED, *pictures)
    goal.unlink()
    assert "cannot read goal.png" in refusal(capsys, "plan", SHIPPED, *pictures)


@pytest.mark.parametrize(
    ("mode", "name"),
    [("RGBA", "a.png"), ("L", "a.png"), ("P", "a.png"), ("I;16", "a.png"), ("CMYK", "a.jpg")],
)
def test_pictures_of_any_kind_are_read_as_rgb(mode, name, tmp_path):
    grey = Image.new("RGB", (6, 4), (102, 102, 102))
    (Image.new(mode, (6, 4), 102 * 257) if mode == "I;16" else grey.convert(mode)).save(name)
    np.testing.assert_array_equal(read_frame(tmp_path / name), np.asarray(grey), strict=True)
