import numpy as np
import pytest

from kinet_jax.evaluation import metrics

BAR = np.array([[-0.02, 0, 0.04, 0.02], [0.02, 0, 0.04, 0.02]])  # 80 x 20 mm.
ELL = np.array([[-0.015, -0.01, 0.04, 0.02], [0.015, 0.01, 0.02, 0.06]])
OVERLAPPING_BAR = np.array([[-0.01, 0, 0.06, 0.02], [0.01, 0, 0.06, 0.02], [0, 0, 0.01, 0.01]])


@pytest.mark.parametrize("boxes", [BAR, OVERLAPPING_BAR])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ((0, 0, 0), 1),
        ((0, 0, np.pi), 1),
        ((0.02, 0, 0), 60 / 100),
        ((0, 0.002, 0), 18 / 22),
        ((0, 0, np.pi / 2), 1 / 7),
        ((0.1, 0, 0), 0),
    ],
)
def test_iou_of_a_bar_is_that_of_its_areas(boxes, change, expected):
    pose = np.array([0.1, -0.2, 0])
    assert metrics.footprint_iou(boxes, pose, pose + change) == pytest.approx(expected, abs=0.003)


def test_only_a_symmetric_shape_is_posed_when_turned_round():
    poses = np.tile([0, 0, np.pi], (2, 1, 1))
    assert metrics.posed(np.stack([BAR, ELL])[:, None], poses, 0 * poses).tolist() == [True, False]


def test_scores_of_known_poses():
    # The second object of each trial is off along its length by these millimetres.
    poses = np.zeros((4, 2, 3))
    poses[:, 1, 0] = np.array([4, 6, 9, 21]) / 1000
    scores = metrics.score(np.tile(BAR, (4, 2, 1, 1)), poses, 0 * poses)
    assert {name: estimate["value"] for name, estimate in scores.items()} == pytest.approx(
        {"mean_mm": 5, "rms_mm": (574 / 8) ** 0.5, "placed": 0.75, "posed": 0.25}
    )
    assert all(each["low"] < each["value"] < each["high"] for each in scores.values())


def test_an_interval_counts_trials_and_not_the_objects_in_them():
    values = np.random.default_rng(0).normal(size=(400, 1))
    estimate = metrics.mean(np.repeat(values, 9, axis=1))
    assert estimate["high"] - estimate["low"] == pytest.approx(
        2 * 1.96 * values.std() / 20, rel=0.1
    )


def test_groups_of_any_size_are_pooled():
    assert metrics.mean([np.array([1, 2, 3]), np.array([]), np.array([10])])["value"] == 4
    assert metrics.mean_if_any([np.array([])]) is None


def test_a_perfect_share_is_still_uncertain():
    assert metrics.share(np.ones(100, bool))["low"] == pytest.approx(0.963, abs=0.001)
