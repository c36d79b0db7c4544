import json

import numpy as np
import pytest

from kinet_jax.evaluation import trials
from kinet_jax.planning.config import PlanConfig
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.tables import Tables


class Pucks:
    """Tables whose one object goes as far as the push does; goals lie 20, 40 and 100 mm away."""

    def __init__(self):
        self.boxes = np.tile([0, 0, 0.04, 0.04], (3, 1, 1, 1))
        self.poses = np.zeros((3, 1, 3))
        self.goal_poses = np.array([0.02, 0.04, 0.1])[:, None, None] * [1, 0, 0]

    def step(self, actions):
        self.poses[:, 0, :2] += actions[:, 2:] - actions[:, :2]


class Oracle:
    """Pushes 20 mm towards the goal. Its last action would spoil the result if it were run."""

    def __init__(self):
        self.asked = []

    def __call__(self, worlds, tables):
        self.asked.append(tables.tolist())
        left = (worlds.goal_poses - worlds.poses)[tables, 0, 0]
        statuses = ["moving" if gap > 1e-6 else "done" for gap in left]
        return trials.Decisions(np.tile([0, 0, 0.02, 0], (len(tables), 1)), statuses)


def tables():
    return Tables(SceneConfig(), range(4), trials.TRIAL_STREAM)


def test_a_table_stops_when_its_policy_does():
    worlds, oracle = Pucks(), Oracle()
    outcome = trials.run_trials(worlds, oracle, 10)
    assert oracle.asked == [[0, 1, 2], [0, 1, 2], [1, 2], [2], [2], [2]]
    assert outcome.pushes_used.tolist() == [1, 2, 5]
    assert np.isfinite(outcome.actions).all(axis=-1).sum(axis=1).tolist() == [1, 2, 5]
    assert outcome.distances_mm[1, :, 0] == pytest.approx([40, 20] + [0] * 9)
    assert worlds.poses == pytest.approx(worlds.goal_poses)


def test_a_summary_gives_the_state_after_any_push():
    outcome = trials.run_trials(Pucks(), Oracle(), 10)
    early, last = (json.loads(json.dumps(trials.summarise(outcome, after))) for after in (2, None))
    assert early["mean_mm"]["value"] == pytest.approx(20)
    assert early["placed"]["value"] == pytest.approx(2 / 3)
    assert early["status"] == pytest.approx({"moving": 2 / 3, "done": 1 / 3, "stuck": 0})
    assert (last["pushes"], last["posed"]["value"], last["status"]["done"]) == (10, 1, 1)
    assert last["pushes_used"]["value"] == pytest.approx(8 / 3)
    with pytest.raises(ValueError, match="1 to 10"):
        trials.summarise(outcome, 11)


def test_doing_nothing_moves_nothing_and_random_pushes_do():
    idle, busy = (
        trials.run_trials(tables(), policy, 5)
        for policy in (trials.do_nothing, trials.random_pushes)
    )
    assert (idle.poses == busy.poses[:, :1]).all()
    assert (busy.poses[:, -1] != busy.poses[:, 0]).any(axis=(1, 2)).all()


def test_planners_near_their_goals_and_repeat_themselves(shipped_run):
    first, second = (
        trials.run_trials(tables(), trials.PlannerPolicy(shipped_run, PlanConfig()), 8)
        for _ in range(2)
    )
    distances = first.distances_mm.mean(axis=-1)
    assert (distances[:, -1] < distances[:, 0] - 30).all()
    np.testing.assert_array_equal(first.actions, second.actions)
