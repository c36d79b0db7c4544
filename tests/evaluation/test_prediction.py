from types import SimpleNamespace

import numpy as np
import pytest

from kinet_jax.data.store import Truth
from kinet_jax.evaluation import futures, prediction

BOXES = np.tile([0, 0, 0.04, 0.04], (2, 1, 1))
STEP = 0.01


def sliding(pushes):
    """The first of two objects goes 10 mm along x at each push."""
    poses = np.zeros((pushes + 1, 2, 3))
    poses[:, 0, 0], poses[:, 1, 1] = STEP * np.arange(pushes + 1), 0.1
    return Truth(poses, BOXES)


def perfect(truth, horizon):
    pushes = len(truth.poses) - 1
    times = np.minimum(np.arange(pushes)[:, None] + np.arange(horizon + 1), pushes)
    return truth.poses[times, :, :2]


def values(scores):
    return {name: estimate and estimate["value"] for name, estimate in scores.items()}


def test_an_offset_in_perception_counts_in_the_centre_but_not_the_displacement():
    truths = [sliding(12), sliding(3)]
    scores = prediction.score([np.add(perfect(truth, 5), [0, 0.002]) for truth in truths], truths)
    assert list(scores) == ["1", "5"]
    assert values(scores["5"]) == pytest.approx(
        {"moved_mm": 2, "nothing_moves_mm": 50, "displacement_mm": 0, "still_mm": 2}
    )


def test_an_object_without_a_keypoint_is_predicted_not_to_move():
    truth = sliding(4)
    scores = prediction.score([np.nan * perfect(truth, 10)], [truth])
    assert values(scores["1"]) == pytest.approx(
        {"moved_mm": 10, "nothing_moves_mm": 10, "displacement_mm": 10, "still_mm": 0}
    )
    assert scores["10"]["moved_mm"] is None


@pytest.mark.parametrize(
    ("places", "present", "expected"),
    [
        ([[0.03, 0], [0, 0], [0.001, 0]], [True, False, True], [2, 0]),
        ([[0.02, 0], [0.3, 0]], [True, True], [-1, 0]),
    ],
)
def test_each_object_gets_a_present_keypoint_of_its_own_or_none(places, present, expected):
    keypoints = SimpleNamespace(position=np.array(places), present=np.array(present))
    poses = np.array([[0, 0, 0], [0.03, 0, 0]])
    assert prediction.assign(keypoints, BOXES, poses).tolist() == expected


def noisy_futures(confidence):
    """Scores samples whose spread is the real one divided by `confidence`."""
    rng, truth = np.random.default_rng(0), sliding(2000)
    spread = rng.uniform(1e-4, 2e-3, (2000, 1, 1, 1)) * [[1], [0]]
    forecast = perfect(truth, 1)
    forecast[:, 1:] += spread * rng.normal(size=(2000, 1, 2, 2))
    noise = spread / confidence * rng.normal(size=(2000, futures.SAMPLES, 2, 2))
    return futures.score([forecast], [forecast[:, 1:] + noise], [truth])


def test_honest_samples_cover_nine_outcomes_in_ten_and_rank_the_errors():
    scores = noisy_futures(confidence=1)
    assert scores["coverage_90"]["value"] == pytest.approx(0.9, abs=0.02)
    assert scores["rank_correlation"] > 0.5
    assert np.all(np.diff([part["error_mm"] for part in scores["by_spread_quartile"]]) > 0)


def test_overconfident_samples_show_and_a_deterministic_model_has_none():
    assert noisy_futures(confidence=3)["coverage_90"]["value"] < 0.3
    assert noisy_futures(confidence=np.inf) is None


def test_the_shipped_model_beats_nothing_moves(shipped_run, unseen_data):
    episodes = [(unseen_data.episode(index), unseen_data.truth(index)) for index in range(2)]
    results = prediction.evaluate(shipped_run.model, episodes)
    assert list(results["after_pushes"]) == ["1", "5", "10"]
    for scores in map(values, results["after_pushes"].values()):
        assert scores["moved_mm"] < 0.3 * scores["nothing_moves_mm"]
    assert results["right_keypoint_count"]["value"] > 0.95
