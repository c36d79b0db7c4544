import functools
import json
import sys
from pathlib import Path

import av
import h5py
import numpy as np
import pytest
import zarr

from kinet_jax.data import formats
from kinet_jax.errors import KinetError
from tests.data import recordings
from tests.data.recordings import assert_holds, write_csv, write_pictures, write_video

SHARED = Path(__file__).parents[3] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public recordings are absent")

WRITERS = {
    "npz": recordings.npz,
    "videos": recordings.videos,
    "pictures": recordings.pictures,
    "zarr": recordings.replay_buffer,
    "zarr zipped": recordings.zipped_replay_buffer,
    "zarr folder zipped": functools.partial(recordings.zipped_replay_buffer, with_folder=True),
    "lerobot v2": recordings.lerobot_v2,
    "lerobot v3": recordings.lerobot_v3,
    "lerobot v3 pictures": functools.partial(recordings.lerobot_v3, dtype="image"),
    "stable-worldmodel": recordings.worldmodel,
    "robomimic": recordings.robomimic,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_imports_to_the_same_data(name, source, episodes, load):
    assert_holds(load(WRITERS[name](source, episodes)), episodes)


@pytest.mark.parametrize("codec", ["libsvtav1", "libx264"])
def test_compressed_video_gives_the_right_frames_though_timestamps_drift(codec, source, load):
    episodes = recordings.pushes([18] * 6)
    dataset = load(recordings.lerobot_v3(source, episodes, codec, clock_rate=1.03))
    for index, episode in enumerate(episodes):
        got, wanted = np.float32(dataset.episode(index).images), np.float32(episode.images)
        errors = np.square(got[:, None] - wanted).mean(axis=(2, 3, 4))
        assert errors.argmin(axis=1).tolist() == list(range(len(wanted)))
        assert errors.diagonal().max() < 20


def test_lerobot_episodes_that_were_unlisted_leave_the_others_in_place(source, episodes, load):
    listed = [0, 2, 3, 7, 9]
    dataset = load(recordings.lerobot_v3(source, episodes, listed=listed))
    assert_holds(dataset, [episodes[index] for index in listed])


@pytest.mark.parametrize(
    ("footage", "table"),
    [
        ("{}/video.mp4", "{}/actions.csv"),
        ("videos/{}.mp4", "actions/{}.csv"),
        ("take_{}_top.mp4", "take_{}.csv"),
        ("take_{}", "take_{}.csv"),
        ("{}/frames", "{}/log.csv"),
    ],
)
def test_footage_finds_its_table(footage, table, source, episodes, load):
    for index, (images, actions) in enumerate(episodes[:3]):
        write = write_video if footage.endswith(".mp4") else write_pictures
        write(source / footage.format(index), images)
        write_csv(source / table.format(index), actions)
    assert_holds(load(source), episodes[:3])


def test_stray_files_beside_pictures_are_ignored(source, episodes, load):
    folder = recordings.pictures(source, episodes[:1]) / "episode_0"
    write_pictures(folder, episodes[1].images[:1], "goal.png")
    (folder / "._frame_0.png").write_text("left by macOS")
    (folder / "meta.json").write_text("{}")
    assert_holds(load(source), episodes[:1])


def _two_keys(source, images, actions):
    source.mkdir()
    np.savez(source / "0.npz", top=images, wrist=255 - images, actions=actions)
    return source


def _two_videos(source, images, actions):
    write_video(source / "0" / "top.mp4", images)
    write_video(source / "0" / "wrist.mp4", 255 - images)
    write_csv(source / "0" / "actions.csv", actions)
    return source


def _two_runs_of_pictures(source, images, actions):
    write_pictures(source, images, "top_{}.png")
    write_pictures(source, 255 - images, "wrist_{}.png")
    write_csv(source / "actions.csv", actions)
    return source


def _two_observations(source, images, actions):
    path = recordings.robomimic(source, [(255 - images, actions)])
    with h5py.File(path, "a") as file:
        file.move("data/demo_0/obs/agentview_image", "data/demo_0/obs/wrist")
        file["data/demo_0/obs/top"] = images
    return path


def _two_features(source, images, actions):
    path = recordings.lerobot_v2(source, [recordings.Episode(images, actions)]) / "meta/info.json"
    info = json.loads(path.read_text())
    info["features"]["observation.images.wrist"] = info["features"][recordings.CAMERA]
    path.write_text(json.dumps(info))
    return source


@pytest.mark.parametrize(
    "write", [_two_keys, _two_videos, _two_runs_of_pictures, _two_observations, _two_features]
)
def test_several_cameras_are_listed_until_one_is_picked(write, source, episodes, load):
    path = write(source, *episodes[0])
    with pytest.raises(KinetError, match=r"several cameras \(\S*top, \S*wrist\).*--camera"):
        load(path)
    with pytest.raises(KinetError, match=r"no camera 'side'.*top"):
        load(path, camera="side")
    assert_holds(load(path, camera="top"), episodes[:1])


def test_other_keys_are_found_or_listed(source, episodes, load):
    images, actions = episodes[0]
    source.mkdir()
    np.savez(source / "0.npz", observation=images, depth=images[..., 0], command=actions)
    with pytest.raises(KinetError, match=r"command.*--action_key"):
        load(source)
    assert_holds(load(source, action_key="command"), episodes[:1])


class _Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was run",)


def test_pickles_are_never_run(source, episodes, load):
    images, actions = episodes[0]
    with pytest.raises(KinetError, match=r"episode_0\.npz"):
        load(recordings.npz(source, [(images, np.full(actions.shape, _Trap()))]))
    for order in "CF":
        trapped = np.full((2, 8, 8, 3), _Trap(), order=order)
        with pytest.raises(KinetError, match=r"episode_0\.npz"):
            load(recordings.npz(source / order, [(trapped, actions[:1])]))


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("npz", "episode_1.npz"),
        ("videos", "episode_1.mp4"),
        ("videos", "episode_1.json"),
        ("pictures", "episode_1/frame_2.png"),
        ("zarr", "replay.zarr/data/img/0.0.0.0"),
        ("zarr zipped", "replay.zarr.zip"),
        ("lerobot v2", "data/chunk-000/episode_000001.parquet"),
        ("lerobot v3", "meta/info.json"),
        ("robomimic", "demos.hdf5"),
    ],
)
def test_a_truncated_file_gets_one_line(name, file, source, episodes, load):
    path = WRITERS[name](source, episodes[:2])
    content = (source / file).read_bytes()
    (source / file).write_bytes(content[: len(content) // 2])
    with pytest.raises(KinetError, match=rf"\A{source}.* cannot be read: .+\Z"):
        load(path)


def test_a_lost_picture_is_named(source, episodes, load):
    (recordings.pictures(source, episodes[:1]) / "episode_0" / "frame_4.png").unlink()
    with pytest.raises(KinetError, match=r"jumps from frame_3\.png to frame_5\.png"):
        load(source)


def test_a_lost_table_is_named(source, episodes, load):
    (recordings.videos(source, episodes[:2]) / "episode_1.json").unlink()
    with pytest.raises(KinetError, match=r"episode_1\.mp4 has no table"):
        load(source)


def test_a_lost_zarr_chunk_is_named(source, episodes, load, caplog):
    path = recordings.replay_buffer(source, episodes)
    (path / "data/img/1.0.0.0").unlink()
    load(path, action_lag=0)
    assert "lacks 1 chunks" in caplog.text


def test_a_path_without_a_recording_is_refused(source, load):
    with pytest.raises(KinetError, match="does not exist"):
        load(source)
    source.mkdir()
    with pytest.raises(KinetError, match="not a recording"):
        load(source)


@pytest.mark.parametrize(
    ("name", "library", "reader", "extra"),
    [
        ("zarr", "zarr", "replay_buffer", "zarr"),
        ("videos", "av", "video", "video"),
        ("lerobot v3", "pyarrow", "lerobot", "lerobot"),
        ("robomimic", "hdf5plugin", "hdf5", "hdf5"),
    ],
)
def test_a_missing_extra_is_named(
    name, library, reader, extra, source, episodes, load, monkeypatch
):
    path = WRITERS[name](source, episodes[:1])
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"{formats.__name__}.{reader}", raising=False)
    monkeypatch.delattr(formats, reader, raising=False)
    with pytest.raises(KinetError, match=rf'needs {library}.*pip install "\.\[{extra}\]"'):
        load(path)


@needs_shared
def test_pusht_imports_whole(load):
    dataset = load(SHARED / "pusht", action="target")
    stored = zarr.open_group(SHARED / "pusht" / "pusht_cchi_first140.zarr", mode="r")
    bounds = [0, *stored["meta/episode_ends"][:]]
    assert dataset.lengths == (np.diff(bounds) - 1).tolist()
    for index in range(len(dataset)):
        (images, actions), (start, end) = dataset.episode(index), bounds[index : index + 2]
        assert np.array_equal(images, stored["data/img"][start:end])
        assert np.array_equal(actions, stored["data/action"][start : end - 1])


@needs_shared
def test_language_table_imports_whole(load):
    folder = SHARED / "language_table"
    with av.open(folder / "example.mp4") as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    actions = np.float32(json.loads((folder / "example.json").read_text())["actions"])
    dataset = load(folder, action="delta")
    assert (dataset.lengths, dataset.preprocessing.shape) == ([17], (72, 128))
    assert_holds(dataset, [recordings.Episode(list(map(dataset.preprocessing, frames)), actions)])
