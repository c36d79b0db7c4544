"""Two processes on loopback, with two CPU devices each, give what one gives."""

import sys
from unittest import mock

import jax
import numpy as np
import pytest

from kinet_jax import runs
from kinet_jax.cli import cluster
from kinet_jax.cli.flags import UsageError
from kinet_jax.cli.main import main
from kinet_jax.data.store import Dataset
from tests.scaling import job


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("two")


@pytest.fixture(scope="module")
def two(folder):
    return job.launch(job.on_processes, folder, count=2, local_devices=2)


@pytest.fixture
def mock_jax(monkeypatch):
    """Stands in for JAX, whose detection of a cluster may reach out to the network."""
    stand_in = mock.Mock(jax)
    monkeypatch.setitem(sys.modules, "jax", stand_in)
    monkeypatch.delenv("JAX_COORDINATOR_ADDRESS", raising=False)
    return stand_in


def test_they_share_the_episodes_of_the_same_data_set(two, folder, tmp_path):
    main([*job.GENERATE, f"--out={tmp_path}"])
    assert Dataset(folder / "data").fingerprint == Dataset(tmp_path).fingerprint
    episodes = [sum("episodes" in path for path in each["written"]) for each in two[0]]
    assert episodes == [3, 2]


def test_they_learn_what_one_does(two, tmp_path):
    first, second = (each["weights"] for each in two[0])
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, job.train(tmp_path)[0], atol=1e-5)


def test_one_process_opens_their_checkpoint(two, folder):
    weights, drawn = job.train(folder / "run")
    assert drawn == 0
    np.testing.assert_array_equal(weights, two[0][0]["weights"])


def test_only_the_first_writes_manifests_and_logs_and_prints(two, folder):
    (first, second), outputs = two
    assert {"data/dataset.json", "run/run.json"} <= set(first["written"])
    assert all(path.endswith(".npz") for path in second["written"])
    assert ["5 episodes" in output for output in outputs] == [True, False]


def test_a_mistake_in_either_stops_both(two):
    for refusal, failure in (each["errors"] for each in two[0]):
        assert "seed was 0, now 1" in refusal and failure == "the disk is full"


def test_each_maps_its_own_scenes(two):
    assert [each["mapped"][-1] for each in two[0]] == [1, 0.625]


@pytest.mark.slow
def test_a_whole_training_runs_on_both(tmp_path):
    main(["generate", "--episodes=20", f"--out={tmp_path / 'data'}"])
    job.launch(job.whole_training, tmp_path, count=2, local_devices=1)
    validation = runs.open_run(tmp_path / "run").validation
    assert validation["error"] < 0.5 * validation["nothing_moves"]


def test_a_cluster_is_looked_for_only_on_request(mock_jax, monkeypatch):
    monkeypatch.delenv("KINET_PROCESS", raising=False)
    assert cluster.join() == 0 and not mock_jax.distributed.initialize.called
    monkeypatch.setenv("KINET_PROCESS", "auto")
    cluster.join()
    assert "cluster_detection_method" not in mock_jax.distributed.initialize.call_args.kwargs
    mock_jax.distributed.initialize.side_effect = ValueError("no address")
    with pytest.raises(UsageError, match="found no cluster"):
        cluster.join()


@pytest.mark.parametrize(
    ("setting", "cause"), [("2/2", "INDEX/COUNT"), ("yes", "INDEX/COUNT"), ("0/2", "HOST:PORT")]
)
def test_a_wrong_launch_is_named(mock_jax, monkeypatch, setting, cause):
    monkeypatch.setenv("KINET_PROCESS", setting)
    with pytest.raises(UsageError, match=cause):
        cluster.join()
