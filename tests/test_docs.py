"""The examples in the docs, run as they stand."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
from PIL import Image

from kinet_jax.cli.main import main
from kinet_jax.evaluation import metrics
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.tables import Tables

ROOT = Path(__file__).parents[1]
SHORT_TRAINING = ["--detector_steps=400", "--dynamics_steps=100", "--decoder_steps=2"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_python(page, **names):
    exec("\n".join(blocks(page, "python")), names)
    return names


def test_the_readme_reaches_its_goal():
    table = run_python("README.md")["table"]
    assert metrics.distances_mm(table.poses, table.goal_poses).max() < 3


def test_the_interface_examples_run():
    names = run_python("docs/api.md")
    assert names["step"].status == "moving" and names["futures"].position.shape == (16, 6, 2)


def test_the_guide_leads_from_a_recording_to_a_robot_loop(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    origin_mm = np.array([400, -150] * 2)
    tables = Tables(SceneConfig(), range(20))
    images, actions = [tables.images()], []
    for _ in range(30):
        actions.append(tables.random_actions())
        tables.step(actions[-1])
        images.append(tables.images())
    Path("recording").mkdir()
    for index, (frames, pushes) in enumerate(
        zip(np.stack(images, 1), np.stack(actions, 1), strict=True)
    ):
        np.savez(f"recording/{index}.npz", images=frames, actions=1000 * pushes + origin_mm)
    robot = Tables(SceneConfig(), [0], stream=9)
    Image.fromarray(robot.images()[0]).save("now.png")
    Image.fromarray(robot.goal_images()[0]).save("goal.png")

    outputs = {}
    for line in "".join(blocks("docs/guide.md", "sh")).splitlines():
        _, command, *flags = shlex.split(line)
        main([command, *flags, *(SHORT_TRAINING if command == "train" else [])])
        outputs[command] = capsys.readouterr().out
    assert json.loads(outputs["evaluate"])["verdict"]["stage_at_fault"] is None
    assert json.loads(outputs["plan"])["status"] == "moving"

    run_python(
        "docs/guide.md",
        camera=lambda: robot.images()[0],
        goal_image=robot.goal_images()[0],
        push=lambda action: robot.step((action[None] - origin_mm) / 1000),
    )
    assert metrics.distances_mm(robot.poses, robot.goal_poses).max() < metrics.PLACED_MM
