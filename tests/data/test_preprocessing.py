import dataclasses
import json

import numpy as np
import pytest

from kinet_jax.data.preprocessing import Preprocessing
from kinet_jax.errors import KinetError

FRAME = np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8)
HALVED_CROP = Preprocessing(raw_shape=(20, 30), crop=(4, 2, 16, 10), shape=(4, 6))


def test_identity_changes_nothing():
    np.testing.assert_array_equal(Preprocessing.identity(20, 30)(FRAME), FRAME)


def test_a_frame_is_cropped_then_averaged_down():
    wanted = FRAME[2:10, 4:16].reshape(4, 2, 6, 2, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(HALVED_CROP(FRAME), wanted, atol=1)


def test_it_survives_json():
    stored = json.dumps(dataclasses.asdict(HALVED_CROP))
    assert Preprocessing.from_json(json.loads(stored)) == HALVED_CROP


@pytest.mark.parametrize("frame", [FRAME[:10], FRAME / 255, FRAME[..., 0]])
def test_a_frame_from_another_camera_is_refused(frame):
    with pytest.raises(KinetError, match=r"uint8 frame of shape \(20, 30, 3\)"):
        HALVED_CROP(frame)
