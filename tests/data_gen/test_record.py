"""The recorder's launcher."""

import dataclasses

import numpy as np
import pytest

from data_gen import record
from data_gen.config import RigConfig
from data_gen.rig import Rig
from kinet_jax.errors import KinetError

pytestmark = pytest.mark.usefixtures("opengl")


def test_a_resumed_recording_holds_the_episodes_of_an_unbroken_one(tmp_path):
    options = record.Options(tmp_path, RigConfig("realistic", image_size=32), episodes=2, pushes=2)
    record.run(options)
    first, second = sorted(tmp_path.glob("*.npz"))
    written = second.stat().st_mtime_ns
    first.unlink()
    record.run(dataclasses.replace(options, episodes=3))
    assert second.stat().st_mtime_ns == written

    episodes = [dict(np.load(path)) for path in sorted(tmp_path.glob("*.npz"))]
    assert all(episode.keys() == {"images", "actions"} for episode in episodes)
    images, actions = (np.stack([e[name] for e in episodes], 1) for name in ("images", "actions"))
    assert images.shape == (3, 3, 32, 32, 3) and images.dtype == np.uint8
    rig = Rig(options.rig, range(3), recording=True)
    np.testing.assert_array_equal(rig.images(), images[0])
    for action, image in zip(actions, images[1:], strict=True):
        rig.step(action)
        np.testing.assert_array_equal(rig.images(), image)

    with pytest.raises(KinetError, match="other settings"):
        record.run(dataclasses.replace(options, seed=1))
