import numpy as np
import pytest

from kinet_jax.errors import KinetError
from kinet_jax.sim import geometry
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.tables import Tables


def play(tables, count, directions="aimed"):
    """The poses [count + 1, B, N, 3] and pushes [count, B, 4] of random play."""
    poses, pushes = [tables.poses], []
    for _ in range(count):
        pushes.append(tables.random_actions(directions))
        tables.step(pushes[-1])
        poses.append(tables.poses)
    return np.array(poses), np.array(pushes)


def objects_moved(poses):
    return (np.linalg.norm(np.diff(poses[..., :2], axis=0), axis=-1) > 0.001).sum(-1)


def test_a_table_does_not_depend_on_its_batch():
    batch, alone = Tables(SceneConfig(), [5, 2**40, 7]), Tables(SceneConfig(), [2**40])
    np.testing.assert_array_equal(play(batch, 8)[0][:, 1], play(alone, 8)[0][:, 0])
    np.testing.assert_array_equal(batch.images()[1], alone.images()[0])
    np.testing.assert_array_equal(batch.goal_images()[1], alone.render(alone.goal_poses)[0])


def test_streams_share_no_scene():
    first, second = (Tables(SceneConfig(), range(20), stream).boxes for stream in (0, 1))
    assert not np.intersect1d(first[..., 2:], second[..., 2:]).size


def test_random_pushes_are_legal_varied_and_keep_objects_in_view():
    tables = Tables(SceneConfig(), range(20))
    poses, pushes = play(tables, 90)
    lengths = np.linalg.norm(pushes[..., 2:] - pushes[..., :2], axis=-1)
    clearances = geometry.signed_distance(pushes[..., None, :2], tables.boxes, poses[:-1]).min(-1)
    np.testing.assert_allclose([lengths.min(), lengths.max()], [0.01, 0.05], atol=2e-4)
    np.testing.assert_allclose([clearances.min(), clearances.max()], [0.01, 0.03], atol=2e-4)
    assert 0.1 < (objects_moved(poses) == 0).mean() < 0.25
    assert 0.1 < (objects_moved(poses[:31]) >= 2).mean() < 0.2
    assert np.abs(poses[..., :2]).max() < 0.26


def test_uniform_directions_mostly_miss():
    poses, _ = play(Tables(SceneConfig(), range(40)), 10, "uniform")
    assert 0.1 < (objects_moved(poses) > 0).mean() < 0.4


@pytest.mark.parametrize(
    ("actions", "cause"),
    [([0, 0, 0, 0], "shape"), ([[0, 0, np.nan, 0]], "finite"), ([[0, 0, 30, 0]], "metre")],
)
def test_bad_pushes_are_refused(actions, cause):
    with pytest.raises(KinetError, match=cause):
        Tables(SceneConfig(), [0]).step(actions)


@pytest.mark.parametrize("seeds", [[], [-1]])
def test_bad_seeds_are_refused(seeds):
    with pytest.raises(KinetError, match="seed"):
        Tables(SceneConfig(), seeds)
