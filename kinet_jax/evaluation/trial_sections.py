"""The parts that reports of closed-loop trials share."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from kinet_jax.evaluation import drawing
from kinet_jax.evaluation.config import EvaluateConfig
from kinet_jax.evaluation.report import Section

_FILM_FRAMES = 80  # More would make a report slow to write and to open.
_FILM_WIDTH = 288


def label(policy: str) -> str:
    return "KINet" if policy == "kinet" else policy.replace("_", " ")


def settings(config: EvaluateConfig, others: dict[str, Any]) -> Section:
    fields = dataclasses.asdict(config)
    plan = fields.pop("plan")
    rows = [[name, str(value)] for name, value in (others | fields | plan).items()]
    return Section("Settings", "The scene, the trials and the planner.", [["", "value"], *rows])


def stream_film(frames: Sequence[np.ndarray], goal: np.ndarray) -> bytes:
    """A GIF of a trial's frames, each uint8 [H, W, 3], beside its goal; a long one is thinned."""
    size = _FILM_WIDTH, round(_FILM_WIDTH * goal.shape[0] / goal.shape[1])

    def scaled(frame: np.ndarray) -> Image.Image:
        return Image.fromarray(frame).resize(size, Image.Resampling.NEAREST)

    times = np.unique(np.linspace(0, len(frames) - 1, _FILM_FRAMES).round().astype(int))
    pictures = [
        drawing.strip([scaled(frames[time]), scaled(goal)], [f"step {time}", "goal"])
        for time in times
    ]
    return drawing.animation(pictures, seconds_each=0.1)
