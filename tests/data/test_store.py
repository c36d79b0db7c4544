import numpy as np
import pytest

from kinet_jax.data import store
from kinet_jax.data.preprocessing import Preprocessing
from kinet_jax.errors import KinetError
from tests.data.recordings import SIDE, assert_holds

RECIPE = {"seed": 0}


def write(folder, episodes, truth=None):
    with store.writing(folder, RECIPE) as writer:
        for index, episode in enumerate(episodes):
            if not writer.has(index):
                writer.add(index, episode, truth)
        return writer.finish(len(episodes), "push", Preprocessing.identity(SIDE, SIDE))


def test_episodes_come_back_as_written(tmp_path, episodes):
    dataset = write(tmp_path, episodes)
    assert_holds(dataset, episodes)
    np.testing.assert_array_equal(dataset.actions(3), episodes[3].actions)
    assert not dataset.has_truth


def test_truth_is_kept_apart_and_leaves_the_fingerprint_alone(tmp_path, episodes):
    truth = store.Truth(np.ones((12, 2, 3)), np.ones((2, 2, 4)))
    dataset = write(tmp_path / "with", episodes[:1], truth)
    assert dataset.has_truth
    np.testing.assert_array_equal(dataset.truth(0).poses, truth.poses)
    assert dataset.fingerprint == write(tmp_path / "without", episodes[:1]).fingerprint
    assert dataset.fingerprint != write(tmp_path / "other", episodes[1:2]).fingerprint


def test_the_splits_partition_the_episodes(tmp_path, episodes):
    dataset = write(tmp_path, episodes[:10])
    parts = [dataset.split(name) for name in ("train", "validation", "test")]
    assert list(map(len, parts)) == [8, 1, 1]
    assert sorted(np.concatenate(parts)) == list(range(10))


def test_an_unfinished_data_set_is_unreadable_until_it_is_resumed(tmp_path, episodes):
    with store.writing(tmp_path / "broken", RECIPE) as writer:
        writer.add(2, episodes[2])
    with pytest.raises(KinetError, match="unfinished"):
        store.Dataset(tmp_path / "broken")
    resumed = write(tmp_path / "broken", episodes)
    assert resumed.fingerprint == write(tmp_path / "unbroken", episodes).fingerprint


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "missing"),
        (lambda path: path.write_bytes(b""), "truncated"),
        (lambda path: path.write_bytes(path.read_bytes()[:-99]), "truncated"),
        (lambda path: path.write_bytes(path.with_stem("000000").read_bytes()), "does not match"),
    ],
)
def test_a_bad_episode_file_is_named(damage, cause, tmp_path, episodes):
    dataset = write(tmp_path, episodes[:2])
    damage(tmp_path / "episodes" / "000001.npz")
    with pytest.raises(KinetError, match=f"000001.npz.*{cause}"):
        dataset.episode(1)


def test_a_manifest_that_lacks_a_field_is_named(tmp_path):
    (tmp_path / store.MANIFEST).write_text('{"format_version": 1, "complete": true}')
    with pytest.raises(KinetError, match="damaged"):
        store.Dataset(tmp_path)


def test_a_data_set_in_the_layout_of_format_1_opens(tmp_path):
    images, actions = np.full((3, 4, 6, 3), 7, np.uint8), np.float32([[1, 2], [3, 4]])
    (tmp_path / "episodes").mkdir()
    np.savez_compressed(tmp_path / "episodes/000000.npz", images=images, actions=actions)
    (tmp_path / "dataset.json").write_text("""{
        "format_version": 1, "recipe": {}, "complete": true, "action_kind": "target",
        "preprocessing": {"raw_shape": [8, 12], "crop": [0, 0, 12, 8], "shape": [4, 6]},
        "fingerprint": "0123456789abcdef", "lengths": [2]
    }""")
    data = store.Dataset(tmp_path)
    np.testing.assert_equal(tuple(data.episode(0)), (images, actions))
    assert data.action_kind == "target" and data.preprocessing.raw_shape == (8, 12)
