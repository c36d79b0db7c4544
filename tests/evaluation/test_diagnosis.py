"""Each stage of a sound model is spoiled in turn, and the verdict must name it."""

import jax
import numpy as np
import pytest

from kinet_jax.evaluation import diagnosis


@pytest.fixture(scope="module")
def episodes(unseen_data):
    return [unseen_data.episode(index) for index in range(2)]


def measure(model, episodes):
    return diagnosis.measure(model, episodes, np.concatenate([each.actions for each in episodes]))


def fault(model, episodes):
    return diagnosis.verdict(measure(model, episodes))["stage_at_fault"]


def scaled(model, stage, factor):
    spoiled = jax.tree.map(lambda weights: factor * weights, model.params[stage])
    return model.replace(params=model.params | {stage: spoiled})


def test_a_sound_model_passes_and_needs_the_right_actions(shipped_run, episodes):
    results = measure(shipped_run.model, episodes)
    assert diagnosis.verdict(results)["stage_at_fault"] is None
    assert (
        results["dynamics"]["shuffled_actions"]["value"] > 3 * results["dynamics"]["moved"]["value"]
    )
    assert results["keypoints"]["per_frame"]["value"] == pytest.approx(3, abs=0.05)


def test_a_blind_detector_is_blamed_on_the_keypoints(shipped_run, episodes):
    assert fault(scaled(shipped_run.model, "detector", 0), episodes) == "keypoints"


def test_actions_in_another_frame_are_blamed_on_the_calibration(shipped_run, episodes):
    swapped = [each._replace(actions=each.actions[:, [1, 0, 3, 2]]) for each in episodes]
    assert fault(shipped_run.model, swapped) == "calibration"


def test_a_spoiled_network_is_blamed_on_the_dynamics(shipped_run, episodes):
    assert fault(scaled(shipped_run.model, "interaction", -4), episodes) == "dynamics"


def test_a_frozen_camera_is_blamed_on_the_data(shipped_run, episodes):
    images, _ = episodes[0]
    frozen = episodes[0]._replace(images=np.broadcast_to(images[0], images.shape))
    assert fault(shipped_run.model, [frozen]) == "data"
