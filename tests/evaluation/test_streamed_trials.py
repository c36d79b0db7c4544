"""Trials of streamed actions, on the table and in environments, with scripted planners."""

import json
import types

import numpy as np
import pytest
from PIL import Image

from kinet_jax import runs
from kinet_jax.cli.main import main
from kinet_jax.errors import KinetError
from kinet_jax.evaluation import environments, in_environment, trials
from kinet_jax.sim.config import GenerateConfig, SceneConfig
from kinet_jax.sim.streamed import StreamedTables

gymnasium = pytest.importorskip("gymnasium")

SIZE = 16
GOAL = np.array([12, 3])


def picture(place):
    frame = np.zeros((SIZE, SIZE, 3), np.uint8)
    frame[tuple(np.rint(place).astype(int))] = 255
    return frame


class Dot(gymnasium.Env):
    """A dot that goes where it is told, or by as much as it is told."""

    def __init__(self, action="target"):
        self.relative = action == "delta"
        self.action_space = gymnasium.spaces.Box(-SIZE * self.relative, SIZE - 1, (2,))
        pixels = gymnasium.spaces.Box(0, 255, (SIZE, SIZE, 3), np.uint8)
        self.observation_space = gymnasium.spaces.Dict({"pixels": pixels})

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        print("a chatty environment")
        self.place = self.np_random.integers(0, 5, 2).astype(float)
        return {"pixels": picture(self.place)}, {}

    def step(self, action):
        self.place = np.clip(action + self.relative * self.place, 0, SIZE - 1)
        arrived = bool(np.abs(self.place - GOAL).max() < 0.01)
        return {"pixels": picture(self.place)}, 0.0, arrived, False, {"place": self.place}


gymnasium.register("Dot-v0", Dot)


class DotPlanner:
    """Reads both dots from the pictures, and closes at most 4 pixels in a decision."""

    def __init__(self, run, *_):
        self.run = run

    def reset(self):
        self.decisions = 0

    def act(self, frame, goal):
        self.decisions += 1
        now, wanted = (np.argwhere(each[..., 0])[0] for each in (frame, goal))
        action = np.clip(wanted - now, -4, 4) + now * (self.run.action_kind == "target")
        return types.SimpleNamespace(action=action, status="moving")


@pytest.fixture
def fake_run(shipped_run, tmp_path, monkeypatch):
    def install(kind, recipe):
        fields = {"folder": tmp_path, "action_kind": kind, "data_recipe": recipe}
        run = types.SimpleNamespace(model=shipped_run.model, **fields)
        monkeypatch.setattr(runs, "open_run", lambda *_: run)
        return run

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(in_environment, "Planner", DotPlanner)
    Image.fromarray(picture(GOAL)).save("goal.png")
    return install


def evaluate(capsys, *flags):
    main(["evaluate", "--run=run", *flags])
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("kind", ["target", "delta"])
def test_a_run_that_skipped_frames_holds_a_target_and_splits_a_delta(fake_run, kind):
    planner = DotPlanner(fake_run(kind, {"frame_skip": 2}))
    policy = environments.PlannerPolicy(planner)
    trial = environments.run_trial(Dot(kind), policy, picture(GOAL), 20, seed=0)
    assert trial.passed and planner.decisions == (len(trial.actions) + 1) // 2
    np.testing.assert_array_equal(trial.actions[0], trial.actions[1])
    start = np.argwhere(trial.observations[0]["pixels"])[0, 0]
    assert trial.infos[2]["place"][0] == start + 4


def test_a_trial_ends_with_its_judge_its_budget_or_its_episode():
    def steps(env, *judge):
        policy = environments.ConstantPolicy(np.array([0.0, 1.0]))
        trial = environments.run_trial(env, policy, None, 30, *judge, seed=0)
        return trial.passed, len(trial.actions)

    assert steps(Dot("delta")) == (False, 30)
    assert steps(gymnasium.wrappers.TimeLimit(Dot("delta"), 3)) == (False, 3)
    assert steps(Dot("delta"), lambda info, _: "place" in info) == (True, 1)
    assert not environments.own_success({"is_success": False}, True)


def test_observations_and_actions_that_do_not_fit_are_named():
    with pytest.raises(KinetError, match="has none"):
        environments.frame_of(np.zeros(5))
    with pytest.raises(KinetError, match=r"'top'.* and .*'wrist'"):
        environments.frame_of({"top": picture(GOAL), "arm": {"wrist": picture(GOAL)}})
    with pytest.raises(KinetError, match=r"shape \(4,\) do not fit"):
        environments.run_trial(Dot(), environments.ConstantPolicy(np.zeros(4)), None, 1)


def test_evaluate_reports_an_environments_own_success(fake_run, capsys, tmp_path):
    fake_run("delta", {})
    flags = ["--env=Dot-v0", '--env_kwargs={"action": "delta"}', "--goal=goal.png"]
    results = evaluate(capsys, *flags, "--trials=3", "--trial_steps=5")
    success = {name: row["success"]["value"] for name, row in results["planning"].items()}
    assert success == {"kinet": 1, "do_nothing": 0, "random_actions": 0}
    assert 0 < results["decision"]["median_ms"] <= results["decision"]["p99_ms"]
    assert "image/gif" in (tmp_path / "report_env.html").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--env=Dot-v0"], "needs --goal"),
        (["--goal=goal.png"], "go with --env"),
        (["--env=Dot-v0", "--goal=goal.png", "--env_kwargs=[1"], "JSON object"),
        (["--env=Dot-v0", "--goal=goal.png", '--env_kwargs={"size": 1}'], "cannot make"),
        (["--env=absent_package:Dot-v0", "--goal=goal.png"], "absent_package"),
    ],
)
def test_a_mistaken_environment_gets_one_line(fake_run, capsys, flags, cause):
    fake_run("target", {})
    with pytest.raises(SystemExit):
        evaluate(capsys, *flags)
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_stopped_table_holds_its_rod_while_the_others_go_on():
    def policy(worlds, tables):
        statuses = ["done" if table == 0 else "moving" for table in tables]
        return trials.Decisions(np.zeros((len(tables), 2)), statuses)

    worlds = StreamedTables(SceneConfig(), range(2))
    start = worlds.rods
    assert trials.run_trials(worlds, policy, 3).pushes_used.tolist() == [0, 3]
    assert (worlds.rods == start).all(axis=1).tolist() == [True, False]


def test_evaluate_plans_on_the_streamed_table(fake_run, capsys, monkeypatch, tmp_path):
    class Brief(DotPlanner):
        decisions = 0

        def act(self, frame, goal):
            self.decisions += 1
            status = "moving" if self.decisions <= 3 else "stuck"
            return types.SimpleNamespace(action=np.zeros(2, np.float32), status=status)

    fake_run("target", {"generate": GenerateConfig(action="target").recipe})
    monkeypatch.setattr(trials, "Planner", Brief)
    results = evaluate(capsys, "--trials=4", "--trial_steps=6")
    used = {name: row["steps_used"]["value"] for name, row in results["planning"].items()}
    assert used == {"kinet": 3, "do_nothing": 0, "random_actions": 6}
    assert "prediction" not in results
    assert "after 3 steps, stuck" in (tmp_path / "report.html").read_text()
