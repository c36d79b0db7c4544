import json
import types
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("gym_pusht")
zarr = pytest.importorskip("zarr")

from data_gen import pusht  # noqa: E402
from experiments import commands, pusht_trials  # noqa: E402
from experiments import pusht as launcher  # noqa: E402
from kinet_jax.errors import KinetError  # noqa: E402

SOURCE = Path(__file__).parents[3] / "shared/data/pusht/pusht_cchi_first140.zarr"
GOAL = np.array([100, 100, 300, 300, 0.05])


@pytest.fixture(scope="module")
def root():
    if not SOURCE.exists():
        pytest.skip("the PushT demonstrations are not here")
    return zarr.open_group(SOURCE, mode="r")


@pytest.fixture(scope="module")
def data(root):
    """Stands in for the imported demonstrations."""
    lengths = (np.diff(root["meta/episode_ends"][:], prepend=0) - 1).tolist()
    splits = {"validation": [1, 11], "test": [2, 12]}
    return types.SimpleNamespace(folder="data", lengths=lengths, split=splits.get)


@pytest.mark.parametrize(
    ("offsets", "loose", "strict"),
    [
        ([[0, 0, 0, 0, 0]] * 2, True, False),
        ([[50, 0, 9, 0, 6.2]] * 3, False, True),
        ([[15, 0, 15, 0, 0]] * 3, False, False),
        ([[0, 0, 0, 0, turn] for turn in (0, 0, 0.3, 0)], True, False),
    ],
)
def test_loose_counts_the_pusher_and_strict_needs_three_steps_running(offsets, loose, strict):
    assert pusht_trials.score(GOAL + offsets, GOAL) == {"loose": loose, "strict": strict}


def test_the_picture_at_a_recorded_state_is_the_recorded_frame(root):
    env = pusht.make()
    for row in (50, 100, 150):
        change = np.abs(pusht.picture(env, root["data/state"][row]) - root["data/img"][row])
        assert np.mean(change > 30) < 0.003


def test_a_demonstration_passes_its_own_pairs_and_doing_nothing_fails_them(root, data):
    pairs = pusht_trials.draw_pairs(SOURCE, data, "test", 25, count=6)
    assert {pair.episode for pair in pairs} <= {2, 12}
    actions, ends = root["data/action"][:2000], root["meta/episode_ends"][:]
    rows = iter(ends[pair.episode - 1] + pair.step for pair in pairs)

    class Replay:
        def reset(self):
            self.actions = iter(actions[next(rows) :])

        def __call__(self, observation, goal):
            assert observation.shape == goal.shape == (96, 96, 3)
            return next(self.actions)

    traces = pusht_trials.run_pairs(pusht_trials.Contender(True, lambda *_: Replay()), pairs, 50)
    np.testing.assert_allclose([t.states[0] for t in traces], [p.start for p in pairs], atol=0.5)
    assert all(trace.scores["loose"] for trace in traces)
    assert all((len(trace.actions) < 50) == trace.scores["strict"] for trace in traces)
    for trace in pusht_trials.run_pairs(pusht_trials.do_nothing(), pairs, 10):
        assert not any(trace.scores.values())


def test_data_that_is_not_the_source_step_for_step_is_refused(data):
    halved = types.SimpleNamespace(folder="data", lengths=[n // 2 for n in data.lengths])
    with pytest.raises(KinetError, match="step for step"):
        pusht_trials.draw_pairs(SOURCE, halved, "test", 25)


def test_the_launcher_pools_its_seeds_and_resumes(data, monkeypatch, tmp_path):
    calls = []

    def act(frame, goal):
        return types.SimpleNamespace(action=np.full(2, 20.0))

    def load(folder, config, seed):
        calls.append(f"tool_goal={config.tool_goal}")
        run = types.SimpleNamespace(data_recipe={}, action_kind="target")
        return types.SimpleNamespace(run=run, reset=lambda: None, act=act)

    monkeypatch.setattr(commands, "kinet", lambda *words: calls.append(words[0]) or {})
    monkeypatch.setattr(commands.runs, "open_run", lambda _: types.SimpleNamespace(validation={}))
    monkeypatch.setattr(pusht_trials.Planner, "load", load)
    monkeypatch.setattr(launcher, "Dataset", lambda _: data)
    monkeypatch.setattr(launcher, "_STEPS", {"near": 3, "far": 3, "own": 3})
    for _ in range(2):
        launcher.run(launcher.Options(SOURCE, tmp_path, ("near", "own"), trials=2, seeds=2))
    assert calls == ["import", "train", *["tool_goal=True"] * 2, *["tool_goal=False"] * 2]
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["near-demonstrations"]["trials"] == 4
    assert results["near-demonstrations"]["decision"]["median_ms"] > 0
    assert results["own-nothing"]["success"]["value"] == 0
