import tracemalloc

import numpy as np
import pytest

from kinet_jax.data import importing, store
from kinet_jax.data.store import Episode
from kinet_jax.errors import KinetError
from tests.data import recordings
from tests.data.recordings import assert_holds, npz, padded

LAYOUTS = {
    "float 0-1": lambda images: np.float32(images / 255),
    "float16 0-1": lambda images: np.float16(images / 255),
    "float 0-255": np.float64,
    "int64": np.int64,
    "channel first": lambda images: images.transpose(0, 3, 1, 2),
    "fortran order": np.asfortranarray,
    "rgba": lambda images: np.concatenate([images, np.full_like(images[..., :1], 255)], axis=-1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_image_layouts_give_the_same_pixels(layout, source, episodes, load):
    stored = [(LAYOUTS[layout](images), actions) for images, actions in episodes[:2]]
    assert_holds(load(npz(source, stored)), episodes[:2])


@pytest.mark.parametrize("channel", [0, slice(1)])
def test_grey_becomes_rgb(channel, source, episodes, load):
    images, actions = episodes[0]
    dataset = load(npz(source, [(images[..., channel], actions)]))
    assert_holds(dataset, [Episode(images[..., [0, 0, 0]], actions)])


def test_a_dark_episode_keeps_the_scale_of_the_recording(source, episodes, load):
    wanted = [episodes[0]._replace(images=episodes[0].images // 160), episodes[1]]
    assert_holds(load(npz(source, [(np.float32(x), actions) for x, actions in wanted])), wanted)


@pytest.mark.parametrize(("scale", "offset"), [(2 / 255, -1), (257, 0), (np.nan, 0)])
def test_an_unknown_pixel_scale_is_refused(scale, offset, source, episodes, load):
    images, actions = episodes[0]
    with pytest.raises(KinetError, match="pixels run from"):
        load(npz(source, [(np.float32(images) * scale + offset, actions)]))


@pytest.mark.parametrize("last", [0.0, np.nan])
def test_the_action_of_the_last_frame_is_dropped(last, source, episodes, load):
    stored = [(images, padded(actions, last)) for images, actions in episodes]
    assert_holds(load(npz(source, stored)), episodes)


def test_a_first_action_of_nan_points_to_the_lag(source, episodes, load):
    npz(source, [(x, np.roll(padded(actions, np.nan), 1, axis=0)) for x, actions in episodes])
    with pytest.raises(KinetError, match=r"action 0 .*--action_lag 1"):
        load(source)
    assert_holds(load(source, action_lag=1), episodes)


def test_bad_episodes_are_named(source, episodes, load):
    images, actions = episodes[0]
    cases = {
        "12 frames and 9 actions": (images, actions[:9]),
        "action 2 .* not finite": (images, np.where(actions == actions[2, 1], np.inf, actions)),
        "columns 0, 1, 2, and earlier": (images, actions[:, :3]),
        r"\(32, 64\).*\(64, 64\)": (images[:, :32], actions),
    }
    for number, (cause, episode) in enumerate(cases.items()):
        with pytest.raises(KinetError, match=f"episode_1.npz.*{cause}"):
            load(npz(source / str(number), [episodes[0], episode]))


def test_episodes_without_a_step_are_left_out(source, episodes, load):
    lone_frame = episodes[0].images[:1], episodes[0].actions[:0]
    assert_holds(load(npz(source, [lone_frame, episodes[1]])), episodes[1:2])
    with pytest.raises(KinetError, match="no episode"):
        load(source / "episode_0.npz")


def test_only_pushes_need_four_columns(source, episodes, load):
    images, actions = episodes[0]
    wide = np.hstack([actions[:, :3] * 0, actions])
    npz(source, [(images, wide)])
    with pytest.raises(KinetError, match=r"7 action columns.*--action delta.*--action_columns"):
        load(source)
    assert_holds(load(source, action="delta"), [Episode(images, wide)])
    assert_holds(load(source, "picked", action_columns=tuple("3456")), episodes[:1])


def test_push_columns_in_another_order_are_not_misread(source, episodes, load):
    images, actions = episodes[0]
    recordings.write_pictures(source, images)
    np.savetxt(
        source / "a.csv", actions[:, [0, 2, 1, 3]], "%.9g", ",", header="x0,x1,y0,y1", comments=""
    )
    with pytest.raises(KinetError, match=r"x0, x1, y0, y1.*--action_columns"):
        load(source)
    assert_holds(load(source, action_columns=("x0", "y0", "x1", "y1")), episodes[:1])


@pytest.mark.parametrize("header", ["end_x,end_y,start_x,start_y", "x1,y1,x0,y0", "x,y,dx,dy"])
def test_columns_that_are_not_start_then_end_are_no_push(header, source, episodes, load):
    recordings.write_pictures(source, episodes[0].images[:2])
    (source / "actions.csv").write_text(f"{header}\n1,2,3,4\n")
    with pytest.raises(KinetError, match="a push is start x, start y, end x, end y"):
        load(source)


def test_frame_skip_sums_deltas_keeps_the_last_target_and_refuses_pushes(source, episodes, load):
    images = episodes[0].images[:8]
    npz(source, [(images, np.arange(7))])
    for kind, combined in (("delta", [[3], [12]]), ("target", [[2], [5]])):
        dataset = load(source, kind, action=kind, frame_skip=3)
        assert_holds(dataset, [Episode(images[[0, 3, 6]], combined)])
    with pytest.raises(KinetError, match="pushes cannot be combined"):
        load(source, frame_skip=3)


@pytest.mark.parametrize(
    ("flags", "shape"),
    [
        ({}, (72, 128)),
        ({"size": 64}, (36, 64)),
        ({"size": 1000}, (180, 320)),
        ({"crop": (10, 20, 60, 120)}, (100, 50)),
    ],
)
def test_the_stored_preprocessing_replays_the_import(flags, shape, source, load):
    images = np.random.default_rng(0).integers(256, size=(2, 180, 320, 3), dtype=np.uint8)
    dataset = store.Dataset(load(npz(source, [(images, np.ones((1, 4)))]), **flags).folder)
    assert dataset.preprocessing.shape == shape
    np.testing.assert_array_equal(dataset.preprocessing(images[1]), dataset.episode(0).images[1])


@pytest.mark.parametrize("crop", [(0, 0, 65, 64), (9, 0, 9, 64), (0, 0, 9)])
def test_a_bad_crop_is_refused(crop, source, episodes, load):
    with pytest.raises(KinetError, match=r"--crop .*0,0,64,64"):
        load(npz(source, episodes[:1]), crop=crop)


def test_a_long_episode_is_cut_without_losing_a_step(source, episodes, load, monkeypatch):
    monkeypatch.setattr(importing, "MAX_EPISODE_STEPS", 4)
    images, actions = episodes[0]
    pieces = [Episode(images[start : start + 5], actions[start : start + 4]) for start in (0, 4, 8)]
    assert_holds(load(recordings.videos(source, episodes[:2])), [*pieces, episodes[1]])


def test_an_interrupted_import_resumes(source, episodes, load, monkeypatch):
    monkeypatch.setattr(importing, "MAX_EPISODE_STEPS", 4)
    unbroken = load(npz(source, episodes), "unbroken")
    add, added = store.Writer.add, []

    def add_but_stop_once(writer, index, episode):
        added.append(index)
        if added == list(range(8)):
            raise KeyboardInterrupt
        add(writer, index, episode)

    monkeypatch.setattr(store.Writer, "add", add_but_stop_once)
    with pytest.raises(KeyboardInterrupt):
        load(source)
    assert load(source).fingerprint == load(source).fingerprint == unbroken.fingerprint
    assert added[8:] == list(range(7, len(unbroken)))


def test_a_changed_recording_is_not_mixed_into_the_old_data_set(source, episodes, load):
    load(npz(source, episodes))
    (source / "episode_3.npz").unlink()
    with pytest.raises(KinetError, match="other settings"):
        load(source)


@pytest.mark.parametrize("write", [npz, recordings.videos, recordings.worldmodel])
def test_memory_does_not_grow_with_an_episode(write, tmp_path, episodes, load, monkeypatch):
    monkeypatch.setattr(importing, "MAX_EPISODE_STEPS", 12)
    peaks = []
    for steps in (30, 30, 300):  # The first run loads the libraries.
        images = np.resize(episodes[0].images, (steps + 1, 64, 64, 3))
        path = write(tmp_path / str(len(peaks)), [Episode(images, np.ones((steps, 4)))])
        tracemalloc.start()
        load(path, f"data_{len(peaks)}", action_lag=0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
