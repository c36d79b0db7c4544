"""From a data set to a run, stage by stage."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp

from kinet_jax import runs, threads
from kinet_jax.compiling import hasty_jit
from kinet_jax.data.store import Dataset
from kinet_jax.errors import KinetError
from kinet_jax.model import losses
from kinet_jax.model.calibration import Calibration
from kinet_jax.model.world import ActionBounds, Model
from kinet_jax.training import calibrate, decoding, dynamics, perception, streamed, transitions
from kinet_jax.training.config import TrainConfig
from kinet_jax.training.loop import Stage

_LARGEST_SIDE = 256  # Pixels. In larger frames a thing outgrows what the detector sees at once.
_VALIDATION_PUSHES = 512
# A model whose held-out error is above this share of "nothing moves" has learned nothing useful.
_USEFUL = 0.8


def train(
    data: Dataset,
    out: str | Path,
    config: TrainConfig = TrainConfig(),
    before_dynamics: Callable[[], object] = lambda: None,
) -> runs.Run:
    """Trains on images and actions, resuming if `out` holds the same run unfinished.

    From the call of `before_dynamics` on, training leaves all cores but one mostly idle.
    """
    if data.action_kind != "push" and (size := data.actions(0).shape[1]) != 2:
        raise KinetError(
            f"{data.folder} holds {data.action_kind} actions of {size} columns; import again with "
            "--action_columns set to the two that move the tool over the table"
        )
    if (side := max(data.preprocessing.shape)) > _LARGEST_SIDE:
        raise KinetError(
            f"{data.folder} holds frames of {side} pixels; training takes at most {_LARGEST_SIDE}"
        )
    if not data.split("validation"):
        raise KinetError(f"{data.folder} has one episode; training holds some out, so needs more")
    out = Path(out)
    with runs.writing(
        out, {"data": data.fingerprint, "train": dataclasses.asdict(config)}
    ) as manifest:
        if not manifest["complete"]:
            model = _learn(data, out, config, before_dynamics)
            runs.finish(out, manifest, model, data, _validate(model, data))
    return runs.open_run(out)


def _learn(
    data: Dataset, out: Path, config: TrainConfig, before_dynamics: Callable[[], object]
) -> Model:
    def stage(name: str, steps: int) -> Stage:
        return Stage(name, steps, config.learning_rate, config.seed)

    clips = perception.sample_clips(data, config.seed)
    detector = perception.train_detector(
        out, stage("detector", config.detector_steps), clips, config.bfloat16
    )
    unknown = ActionBounds(*(jnp.zeros(shape) for shape in (4, 4, (), (), (), 2)))
    model = Model({"detector": detector}, Calibration.identity(), unknown, config.model)
    if data.action_kind == "push":
        calibration = calibrate.calibrate(data, detector, config.model.num_keypoints)
        model = model.replace(calibration=calibration)
    else:
        model = streamed.prepare(model, data)

    pool = _gather(model, data, data.training_order(config.seed), config.max_pushes)
    if model.tool is None:
        model = model.replace(bounds=dynamics.action_bounds(model, pool, data.preprocessing.shape))
    before_dynamics()
    examples = threads.beside(functools.partial(decoding.examples, model, clips))
    model = dynamics.train_dynamics(
        out, stage("dynamics", config.dynamics_steps), model, pool, config.contrastive_weight
    )
    decoder = stage("decoder", config.decoder_steps)
    return decoding.train_decoder(out, decoder, model, *examples.result())


def _gather(model: Model, data: Dataset, episodes: list[int], most: int) -> losses.Transition:
    return (transitions if model.tool is None else streamed).gather(model, data, episodes, most)


@hasty_jit
def _errors(model: Model, pool: losses.Transition) -> list[jax.Array]:
    _, parts = losses.dynamics_loss(model, pool, jax.random.key(0), 0)
    return [parts[name] * model.calibration.pixel for name in ("forward", "nothing_moves")]


def _validate(model: Model, data: Dataset) -> dict[str, float]:
    """Held-out pose errors for each push, in the actions' unit; refuses a model that is useless."""
    pool = _gather(model, data, data.split("validation"), _VALIDATION_PUSHES)
    error, still = map(float, _errors(model, pool))
    followed = int(pool.seen.sum()) / max(1, int(pool.nodes.present.sum()))
    if followed < 0.5:
        raise KinetError(
            f"the keypoints collapsed: only {followed:.0%} are found again in the next frame"
        )
    if not error < _USEFUL * still:
        raise KinetError(
            f'the model does not beat "nothing moves": its held-out error is {error:.3g} against '
            f"{still:.3g}. Record more pushes, or check the actions with `kinet inspect`"
        )
    return {"error": error, "nothing_moves": still, "keypoints_followed": followed}
