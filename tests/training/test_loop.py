"""The training loop: resuming, and failing without loss."""

import signal
import threading
import time

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from kinet_jax import KinetError
from kinet_jax.training import checkpoints, log, loop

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
    ("spoil", "error"),
    [
        (interrupt, KeyboardInterrupt),
        (lambda batch: batch[99], IndexError),
        (lambda batch: batch * np.nan, KinetError),
    ],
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


def test_a_batch_in_parts_teaches_what_the_whole_does(tmp_path):
    def keyless(params, batch, key):
        return jnp.mean((jnp.tanh(batch @ params["slope"]) - batch[:, 0]) ** 2), {}

    stage = loop.Stage("line", 40, 0.1, 0)
    whole, parts = (
        loop.fit(tmp_path / str(separable), stage, keyless, START, Batches(), separable)["slope"]
        for separable in (False, True)
    )
    assert whole[0] > 0.5 and parts == pytest.approx(whole, abs=1e-5)


def test_a_checkpoint_with_adams_moments_resumes(tmp_path):
    params = {"slope": np.float32([1.9, -0.9])}
    adam = optax.flatten(optax.chain(optax.clip_by_global_norm(1.0), optax.adam(lambda step: 1)))
    with checkpoints.opened(tmp_path, STAGE.name) as saved:
        saved.store.save(250, jax.device_get({"params": params, "moments": adam.init(params)}))
    rest = Batches()
    assert loop.fit(tmp_path, STAGE, loss, START, rest)["slope"] == pytest.approx([2, -1], abs=0.01)
    assert rest.count == 50


def test_a_damaged_checkpoint_is_named(tmp_path):
    loop.fit(tmp_path, STAGE, loss, START, Batches())
    for path in (tmp_path / "checkpoints").rglob("d/*"):
        path.write_bytes(b"")
    with pytest.raises(KinetError, match="is damaged"):
        loop.fit(tmp_path, STAGE, loss, START, Batches())


def test_a_checkpoint_of_other_shapes_is_refused(tmp_path):
    loop.fit(tmp_path, STAGE, loss, START, Batches())
    wider = jax.tree.map(lambda weights: np.stack([weights] * 2), START)
    with pytest.raises(KinetError, match="is damaged"):
        loop.fit(tmp_path, STAGE, loss, wider, Batches())


def test_ctrl_c_stops_the_sampler_too(tmp_path):
    def press(batch):
        batches.last = None
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return batch

    batches, handler = Batches(30, press), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            loop.fit(tmp_path, STAGE, loss, START, batches)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert batches.count < 60
    assert not any(thread.name.startswith("kinet") for thread in threading.enumerate())


def test_a_slow_sampler_shows_in_the_pace_but_its_set_up_does_not(tmp_path):
    delays = [0.01] * 39 + [0.5]

    def sample(rng):
        time.sleep(delays.pop())
        return rng.normal(size=(8, 2))

    for _ in range(2):  # A finished stage keeps its pace.
        loop.fit(tmp_path, loop.Stage("line", 40, 0.1, 0), loss, START, sample)
    pace = log.read_pace(tmp_path, "line")
    assert pace.steps == 39 and pace.first_step_seconds > 0.5
    assert pace.waiting_seconds > 0.05 and 0 < pace.waiting_share < 1
