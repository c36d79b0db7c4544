"""Trials in one jitted scan, against the loop on the host."""

from unittest import mock

import numpy as np
import pytest

from kinet_jax import KinetError, PlanConfig
from kinet_jax.evaluation import closed_loop, scanned, trials
from kinet_jax.evaluation.config import EvaluateConfig
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.streamed import open_tables
from kinet_jax.sim.tables import Tables


def tables():
    """Two tables; the second begins at its goal."""
    pair = Tables(SceneConfig(), range(2), stream=9)
    pair.goal_poses[1] = pair.poses[1]
    return pair


@pytest.mark.slow
@pytest.mark.parametrize("mjx", [False, True])
def test_the_scan_follows_the_host_loop(shipped_run, mjx):
    policy = trials.PlannerPolicy(shipped_run, PlanConfig(), seed=3)
    host = trials.run_trials(tables(), policy, 4)
    # A chunk of two takes the path of an accelerator.
    scan = scanned.run_trials(shipped_run, tables(), PlanConfig(), 4, seed=3, chunk=2, mjx=mjx)
    assert scan.statuses.tolist() == host.statuses.tolist() == [["moving"] * 4, ["done"] * 4]
    # The two physics back ends differ a little, so later pushes may too.
    np.testing.assert_allclose(scan.actions[:, 0], host.actions[:, 0], atol=1e-4)
    np.testing.assert_allclose(scan.poses[:, :2, :, :2], host.poses[:, :2, :, :2], atol=1e-3)
    np.testing.assert_allclose(scan.poses[1], host.poses[1], atol=1e-6)
    assert np.all(np.diff(scan.distances_mm[0].mean(axis=-1)) < 0)
    scanned_mm, host_mm = (trials.summarise(each)["mean_mm"]["value"] for each in (scan, host))
    assert scanned_mm == pytest.approx(host_mm, abs=3)


@pytest.mark.slow
def test_evaluate_scans_on_an_accelerator(shipped_run, monkeypatch, tmp_path):
    monkeypatch.setattr(closed_loop, "jax", mock.Mock(default_backend=lambda: "gpu"))
    monkeypatch.setattr(scanned, "run_trials", scan := mock.Mock(wraps=scanned.run_trials))
    config = EvaluateConfig(trials=2, trial_pushes=3, test_episodes=2)
    planning = closed_loop.evaluate(shipped_run, config, tmp_path / "report.html")["planning"]
    assert scan.call_count == 1
    assert planning["kinet"]["mean_mm"]["value"] < planning["do_nothing"]["mean_mm"]["value"] - 20


@pytest.mark.parametrize(
    ("scene", "action"),
    [
        (SceneConfig(look="realistic"), "push"),
        (SceneConfig(image_size=64), "push"),
        (SceneConfig(), "target"),
    ],
)
def test_tables_that_need_the_host_are_refused(shipped_run, scene, action):
    assert scanned.can_scan(shipped_run, tables())
    with pytest.raises(KinetError, match="scanned trials need"):
        scanned.run_trials(shipped_run, open_tables(scene, [0], action=action), PlanConfig(), 1)
