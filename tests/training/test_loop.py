"""The training loop: resuming, and failing without loss."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kinet_jax import KinetError
from kinet_jax.training import loop

STAGE = loop.Stage("line", 300, 0.1, 0)
START = {"slope": jnp.zeros(2)}


@pytest.fixture(autouse=True)
def frequent_checkpoints(monkeypatch):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0)


def loss(params, batch, key):
    noise = 0.01 * jax.random.normal(key, (len(batch),))
    return jnp.mean((batch @ (params["slope"] - np.array([2, -1])) + noise) ** 2), {}


class Batches:
    """Counts its batches; after `last` of them it gives `spoil(batch)`."""

    def __init__(self, last=None, spoil=None):
        self.count, self.last, self.spoil = 0, last, spoil

    def __call__(self, rng):
        self.count += 1
        batch = rng.normal(size=(8, 2))
        return self.spoil(batch) if self.last and self.count > self.last else batch


def interrupt(_):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("spoil", "error"), [(interrupt, KeyboardInterrupt), (lambda batch: batch * np.nan, KinetError)]
)
def test_a_broken_stage_resumes_from_its_last_good_checkpoint(tmp_path, spoil, error):
    unbroken = loop.fit(tmp_path / "unbroken", STAGE, loss, START, Batches())
    assert unbroken["slope"] == pytest.approx([2, -1], abs=0.01)
    with pytest.raises(error):
        loop.fit(tmp_path, STAGE, loss, START, Batches(120, spoil))
    rest = Batches()
    resumed = loop.fit(tmp_path, STAGE, loss, START, rest)
    assert rest.count == 200
    np.testing.assert_array_equal(resumed["slope"], unbroken["slope"])
    assert list(tmp_path.glob("logs/line/events.*"))


def test_a_damaged_checkpoint_is_named(tmp_path):
    loop.fit(tmp_path, STAGE, loss, START, Batches())
    for path in (tmp_path / "checkpoints").rglob("d/*"):
        path.write_bytes(b"")
    with pytest.raises(KinetError, match="is damaged"):
        loop.fit(tmp_path, STAGE, loss, START, Batches())
