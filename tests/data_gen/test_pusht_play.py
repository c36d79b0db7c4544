import numpy as np
import pytest

from data_gen import pusht, pusht_play
from kinet_jax.data.importing import ImportConfig, import_recording
from kinet_jax.sim import geometry

pytest.importorskip("gym_pusht")


def test_play_pushes_half_of_the_time_from_all_sides_and_keeps_off_the_walls():
    env = pusht.make(pixels=False, endless=True)
    trials = [pusht_play.play_once(env, 120, seed) for seed in range(6)]
    states = np.array([list(map(pusht.state_of, trial.infos)) for trial in trials])
    assert np.linalg.norm(np.diff(states[..., :2], axis=1), axis=-1).max() < 60
    pushing = np.abs(np.diff(states[..., 2:], axis=1)).max(-1) > 1e-3
    assert 0.35 < pushing.mean() < 0.65

    states = states[:, 1:][pushing]
    poses = np.array(list(map(pusht_play.centred_poses, states)))
    assert np.mean(np.abs(geometry.corners(pusht.BOXES, poses)).max((1, 2, 3, 4)) > 245) < 0.05
    pushers = states[:, None, :2] - pusht.MIDDLE
    gaps = geometry.signed_distance(pushers, pusht.BOXES, poses)
    assert np.median(gaps) == pytest.approx(pusht.PUSHER_RADIUS, abs=1)
    x, y = geometry.rotate(pushers - poses[..., :2], -poses[..., 2])[:, 0].T
    assert np.histogram(np.arctan2(y, x), 4, (-np.pi, np.pi))[0].min() > 0.1 * len(x)


def test_a_recording_imports_as_targets(tmp_path):
    pusht_play.run(pusht_play.Options(tmp_path / "play", episodes=2, steps=10, workers=1))
    data = import_recording(tmp_path / "play", tmp_path / "data", ImportConfig("target"))
    trial = pusht_play.play_once(pusht.make(endless=True), 10, seed=1)
    np.testing.assert_array_equal(data.episode(1).images, trial.observations)
    np.testing.assert_array_equal(data.episode(1).actions, trial.actions)
