"""A run on disk: a folder with all that planning needs, which opens on any device."""

import contextlib
import dataclasses
import hashlib
import io
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import traverse_util

from kinet_jax import folders, processes
from kinet_jax.data import camera
from kinet_jax.data.preprocessing import Preprocessing
from kinet_jax.data.store import ActionKind, Dataset
from kinet_jax.errors import KinetError
from kinet_jax.model.calibration import Calibration
from kinet_jax.model.config import ModelConfig
from kinet_jax.model.tool import Tool
from kinet_jax.model.world import ActionBounds, Model
from kinet_jax.run_files import MANIFEST, WEIGHTS, locate

FORMAT_VERSION = 1


class Run(NamedTuple):
    folder: Path
    model: Model
    preprocessing: Preprocessing
    data_recipe: dict[str, Any]  # How its data set was made; "generate" holds the simulator's part.
    data_fingerprint: str
    validation: dict[str, float]
    view: np.ndarray | None  # A training frame, where the scene has fixed detail.
    action_kind: ActionKind


def writing(folder: Path, recipe: dict[str, Any]) -> contextlib.AbstractContextManager[dict]:
    """Begins a run, or resumes one that was begun with the same `recipe`; yields its manifest."""
    return folders.claim(folder / MANIFEST, FORMAT_VERSION, "run", recipe)


@processes.first_only
def finish(
    folder: Path, manifest: dict, model: Model, data: Dataset, validation: dict[str, float]
) -> None:
    """Writes the weights for inference, apart from the checkpoints, and seals the run."""
    tree: dict[str, Any] = {
        "params": model.params,
        "calibration": model.calibration._asdict(),
        "bounds": model.bounds._asdict(),
    }
    if model.tool is not None:
        tree["tool"] = model.tool._asdict()
    frames = [data.episode(index).images[0] for index in range(min(len(data), 4))]
    if (view := camera.fixed_view(frames)) is not None:
        tree["view"] = view
    with folders.atomic_write(folder / WEIGHTS) as file:
        np.savez(file, **traverse_util.flatten_dict(tree, sep="/"))
    sealed = {
        "complete": True,
        "weights_sha256": hashlib.sha256((folder / WEIGHTS).read_bytes()).hexdigest(),
        "model": dataclasses.asdict(model.config),
        "action_kind": data.action_kind,
        "preprocessing": dataclasses.asdict(data.preprocessing),
        "data_recipe": data.recipe,
        "validation": validation,
    }
    folders.write_json(folder / MANIFEST, manifest | sealed)


def open_run(run: str | Path, num_keypoints: int | None = None) -> Run:
    """Opens a run's folder, or a shipped one: "pretrained:top" or "pretrained:angled"."""
    folder = locate(run)
    manifest = folders.read_manifest(folder / MANIFEST, FORMAT_VERSION, "run")
    if not manifest.get("complete"):
        raise KinetError(f"{run} is unfinished or failed; run the command that began it again")
    if not (folder / WEIGHTS).is_file():
        raise KinetError(f"{folder / WEIGHTS} is missing from the run")
    weights = (folder / WEIGHTS).read_bytes()
    if hashlib.sha256(weights).hexdigest() != manifest.get("weights_sha256"):
        raise KinetError(f"{folder / WEIGHTS} is truncated, damaged or from another run")
    arrays = dict(np.load(io.BytesIO(weights)))
    view = arrays.pop("view", None)
    tree = jax.device_put(traverse_util.unflatten_dict(arrays, sep="/"))
    try:
        config = ModelConfig(**manifest["model"])
        if num_keypoints is not None:
            config = dataclasses.replace(config, num_keypoints=num_keypoints)
        return Run(
            folder,
            Model(
                tree["params"],
                Calibration(**tree["calibration"]),
                ActionBounds(**tree["bounds"]),
                config,
                Tool(**tree["tool"]) if "tool" in tree else None,
            ),
            Preprocessing.from_json(manifest["preprocessing"]),
            manifest["data_recipe"],
            manifest["recipe"]["data"],
            manifest["validation"],
            view,
            manifest["action_kind"],
        )
    except (KeyError, TypeError) as error:
        raise KinetError(f"{folder / MANIFEST} is damaged: {error}") from error


def load(run: str | Path, num_keypoints: int | None = None) -> Model:
    """The model of a run; `num_keypoints` makes room for more things than training had."""
    return open_run(run, num_keypoints).model
