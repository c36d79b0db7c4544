"""Work for the tests to run both in their own process and on several devices or processes."""

import contextlib
import functools
import os
import pickle
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import optax

import kinet_jax
from kinet_jax import KinetError, devices, processes, runs
from kinet_jax.cli.main import main
from kinet_jax.training import loop

STAGE = loop.Stage("pairs", 100, 0.01, 0)
BATCHES = (8, 7, 2)  # On four devices: even, uneven, and fewer examples than devices.
GENERATE = ["generate", "--episodes=5", "--pushes=2", "--image_size=32"]


def contrastive_loss(params, batch, key):
    """Every example has its own key, and all the others as negatives."""
    noise = jax.vmap(lambda key: jax.random.normal(key, (3,)))(jax.random.split(key, len(batch)))
    logits = jnp.tanh((batch + 0.1 * noise) @ params) @ batch.T
    return -jnp.diagonal(jax.nn.log_softmax(logits)).mean(), {}


def train(run, size=8, most=STAGE.steps):
    """Returns the weights and the number of batches drawn; it is interrupted after `most`."""
    drawn = []

    def sample(rng):
        if len(drawn) == most:
            raise KeyboardInterrupt
        drawn.append(rng.normal(size=(size, 3)))
        return drawn[-1]

    return loop.fit(run, STAGE, contrastive_loss, jnp.zeros((3, 3)), sample), len(drawn)


def map_scenes(count, chunk):
    def halve(limit, value):  # Each scene loops for as long as it needs.
        return jax.lax.while_loop(lambda x: x > limit, lambda x: x / 2, value)

    mapped = jax.jit(functools.partial(devices.map_scenes, halve, chunk=chunk))
    return mapped(1.0, (np.arange(count, dtype=np.float32),))


def dynamics_gradients(folder):
    """The gradients of the real loss, on the batch that the test left in `folder`."""
    model, optimiser = kinet_jax.load("pretrained:top"), optax.sgd(1.0)
    start = {name: model.params[name] for name in ("interaction", "posterior")}

    def loss(params, batch, key):
        return kinet_jax.dynamics_loss(model.replace(params=params), devices.split(batch), key)

    step = jax.jit(functools.partial(kinet_jax.train_step, loss, optimiser))
    batch = pickle.loads((folder / "batch").read_bytes())
    after = step(start, optimiser.init(start), batch, jax.random.key(0))[0]
    return jax.tree.map(np.subtract, start, jax.device_get(after))


def on_devices(folder):
    with (
        mock.patch.object(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0),
        contextlib.suppress(KeyboardInterrupt),
    ):
        train(folder / "broken", most=70)
    mapped = map_scenes(12, chunk=1)
    return {
        "weights": {size: train(folder / str(size), size)[0] for size in BATCHES},
        "shards": [each.data.shape for each in jax.jit(devices.split)(np.ones(8)).global_shards],
        "mapped": [np.asarray(mapped), np.asarray(map_scenes(13, chunk=3))],
        "mapped_on": len(mapped.devices()),
    }


def _keep_to_loopback():
    # Left alone, Gloo listens on whatever address the host's name has.
    gloo = jax._src.lib._jax
    gloo.make_gloo_tcp_collectives = functools.partial(
        gloo.make_gloo_tcp_collectives, hostname="127.0.0.1"
    )


def whole_training(folder):
    _keep_to_loopback()
    steps = "--detector_steps=400", "--dynamics_steps=100", "--decoder_steps=2"
    main(["train", f"--data={folder / 'data'}", f"--out={folder / 'run'}", *steps])


def on_processes(folder):
    _keep_to_loopback()
    written, replace = [], Path.replace

    def record(partial, path):
        written.append(str(path.relative_to(folder)))
        return replace(partial, path)

    with mock.patch.object(Path, "replace", record):
        main([*GENERATE, f"--out={folder / 'data'}"])
        with runs.writing(folder / "run", {"seed": 0}):
            train(folder / "run")
            weights = train(folder / "run", most=0)[0]  # From the checkpoint.
    errors = []
    try:
        with runs.writing(folder / "run", {"seed": 1}):
            pass
    except KinetError as error:
        errors.append(str(error))
    try:
        with processes.together():
            if processes.index() == 1:
                raise OSError("the disk is full")
    except (KinetError, OSError) as error:
        errors.append(str(error))
    mapped = np.asarray(map_scenes(5 + processes.index(), chunk=1))
    return {"written": written, "weights": weights, "errors": errors, "mapped": mapped}


def launch(work, folder, count, local_devices):
    """Runs `work(folder)` in `count` processes, and returns the result and stdout of each."""
    settings = {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()}
    settings |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(local_devices)}
    settings["KINET_PROCESS"] = ""
    if count > 1:
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        settings |= {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address}
    with contextlib.ExitStack() as stack:
        children = []
        for index in range(count):
            child = subprocess.Popen(
                [sys.executable, __file__, work.__name__, folder],
                env=settings | ({"KINET_PROCESS": f"{index}/{count}"} if count > 1 else {}),
                stdout=subprocess.PIPE,
                text=True,
            )
            children.append(stack.enter_context(child))
            stack.callback(child.kill)
        outputs = [child.communicate(timeout=600)[0] for child in children]
    assert [child.returncode for child in children] == [0] * count
    results = [pickle.loads((folder / f"result{index}").read_bytes()) for index in range(count)]
    return results, outputs


if __name__ == "__main__":
    out = Path(sys.argv[2])
    result = globals()[sys.argv[1]](out)
    (out / f"result{processes.index()}").write_bytes(pickle.dumps(result))
