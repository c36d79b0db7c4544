import functools

import numpy as np
import pytest
from PIL import Image

from kinet_jax.cli.main import main
from kinet_jax.data import camera, checks
from kinet_jax.data.store import Episode
from kinet_jax.errors import KinetError
from tests.data import recordings
from tests.data.recordings import assert_holds, npz, padded


@functools.cache
def recorded(kind):
    return recordings.pushes([20] * 6) if kind == "push" else recordings.streams([60] * 3, kind)


def late(episodes):
    """Each action stored with the frame that it led to."""
    return [(images, np.vstack([actions[:1], actions])) for images, actions in episodes]


@pytest.mark.parametrize("kind", ["push", "target", "delta"])
def test_correct_actions_are_confirmed(kind, source, load):
    assert checks.examine(load(npz(source, recorded(kind)), action=kind)).lag == 0


@pytest.mark.parametrize("kind", ["push", "target", "delta"])
def test_late_actions_are_refused_and_the_named_flag_mends_them(kind, source, load, tmp_path):
    npz(source, late(recorded(kind)))
    with pytest.raises(KinetError, match=r"1 frame late.*--action_lag 1 "):
        load(source, action=kind)
    assert not (tmp_path / "data").exists()
    assert_holds(load(source, action=kind, action_lag=1), recorded(kind))


@pytest.mark.parametrize("kind", ["push", "target", "delta"])
@pytest.mark.parametrize("frames", [1, 2])
def test_early_actions_are_refused_and_mended(kind, frames, source, load):
    npz(source, [(images[:-frames], actions[frames:]) for images, actions in recorded(kind)])
    with pytest.raises(KinetError, match=f"early.*--action_lag -{frames} "):
        load(source, action=kind)
    wanted = [Episode(x[frames:-frames], actions[frames:-frames]) for x, actions in recorded(kind)]
    assert_holds(load(source, action=kind, action_lag=-frames), wanted)


def test_the_lag_shows_with_one_object_noise_and_flicker(source, load):
    rng = np.random.default_rng(0)
    noisy = [
        (images * rng.uniform(0.8, 1.1, (21, 1, 1, 1)) + rng.normal(15, 2, images.shape), actions)
        for images, actions in recordings.pushes([20] * 8, objects=1)
    ]
    with pytest.raises(KinetError, match="--action_lag 1 "):
        load(npz(source, late(noisy)))


def test_the_user_may_insist_and_is_still_warned(source, load):
    report = checks.report(load(npz(source, late(recorded("push"))), action_lag=0))
    assert "WARNING: the actions are 1 frame late" in report
    assert "--action_lag 1" in report


@pytest.mark.parametrize("kind", ["push", "delta"])
@pytest.mark.parametrize("spread", [0, 1])
def test_unrelated_actions_give_no_verdict(kind, spread, source, load):
    rng = np.random.default_rng(1)
    unrelated = [(x, rng.normal(3, spread, actions.shape)) for x, actions in recorded(kind)]
    assert "action lag      unknown" in checks.report(load(npz(source, unrelated), action=kind))


def test_copies_of_one_episode_do_not_turn_chance_into_evidence(source, load):
    images, actions = recorded("push")[0]
    unrelated = np.random.default_rng(1).random(actions.shape)
    assert checks.examine(load(npz(source, [(images, unrelated)] * 20))).lag is None


def test_still_steps_and_ranges_are_measured(source, episodes, load):
    images, actions = episodes[0].images[[0, 0, 0, 0, 9]], padded(episodes[0].actions[:3])
    noise = np.random.default_rng(0).normal(0, 3, images.shape)
    found = checks.examine(load(npz(source, [(np.clip(images + noise, 0, 255), actions)])))
    assert found.still_share == 0.75
    np.testing.assert_allclose([found.low, found.high], [actions.min(0), actions.max(0)])


def test_a_moved_camera_is_named(source, episodes, load):
    views = [(x[:, :60, :60], actions) for x, actions in episodes[:4]]
    assert "steady" in checks.report(load(npz(source / "steady", views), "steady"))
    views += [(x[:, 3:63, 4:], actions) for x, actions in episodes[4:6]]
    report = checks.report(load(npz(source / "moved", views)))
    assert "moved by up to 5 px in 2 of 6 episode(s) measured, first seen in episode 4" in report


def test_a_camera_on_the_robot_is_named(source, load):
    room = recordings.table_top(side=128).astype(int) * 3 - 400
    images = np.stack([room[:64, 3 * step : 3 * step + 64] for step in range(9)]).clip(0, 255)
    assert "must be fixed" in checks.report(load(npz(source, [(images, np.ones((8, 4)))])))


def test_an_object_moving_on_a_plain_table_is_not_the_camera():
    before = np.full((64, 64, 3), 220, np.uint8)
    before[24:40, 24:40] = 30
    assert camera.shift(before, np.roll(before, 6, axis=1)) is None


def test_the_commands_report_and_draw_a_contact_sheet(source, tmp_path, capsys):
    data = tmp_path / "data"
    main(["import", "--source", str(npz(source, recorded("push"))), "--out", str(data)])
    imported = capsys.readouterr().out
    assert "120 (126 frames)" in imported
    assert "WARNING" not in imported
    main(["inspect", "--data", str(data)])
    assert capsys.readouterr().out.startswith(imported)
    sheet = np.asarray(Image.open(data / "contact_sheet.png"))
    np.testing.assert_array_equal(sheet[14:78, 2:66], recorded("push")[0].images[0])
