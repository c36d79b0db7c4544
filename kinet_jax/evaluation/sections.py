"""The sections that the closed-loop and the offline report share, and how figures are spelled."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kinet_jax.data.store import Episode
from kinet_jax.evaluation import jitted, pictures
from kinet_jax.evaluation.metrics import Estimate
from kinet_jax.evaluation.report import Picture, Section
from kinet_jax.model.world import Model

PICTURED_EPISODES = 3


def number(value: float | None) -> str:
    """Three significant digits, never with an exponent."""
    if value is None:
        return "none"
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def figure(estimate: Estimate | None) -> str:
    if estimate is None:
        return "none"
    return f"{number(estimate['value'])} ({number(estimate['low'])} to {number(estimate['high'])})"


def percentage(estimate: Estimate | None) -> str:
    if estimate is None:
        return "none"
    return "{value:.1%} ({low:.1%} to {high:.1%})".format(**estimate)


def prediction(results: dict[str, Any]) -> list[Section]:
    """Shows what `prediction.evaluate` returns."""
    columns = {
        "moved_mm": "moved objects",
        "nothing_moves_mm": '"nothing moves"',
        "displacement_mm": "their displacement alone",
        "still_mm": "still objects",
    }
    errors = Section(
        "Prediction against true poses",
        f"The error of predicted centres in mm, on {results['episodes']} held-out episodes. The "
        "displacement's error leaves out the offset between a keypoint and its object's centre. "
        f"Frames with one keypoint for each object: {percentage(results['right_keypoint_count'])}.",
        [
            ["open-loop pushes", *columns.values()],
            *(
                [pushes, *(figure(scores[name]) for name in columns)]
                for pushes, scores in results["after_pushes"].items()
            ),
        ],
    )
    return [errors, _futures(results["futures"])] if results["futures"] else [errors]


def _futures(results: dict[str, Any]) -> Section:
    return Section(
        "Sampled futures",
        "The spread of next centres drawn from the prior, against the real error of the "
        f"displacement. Their rank correlation is {results['rank_correlation']:.2f}. The samples' "
        f"90% disc holds the real outcome in {percentage(results['coverage_90'])} of cases.",
        [
            ["quartile of spread", "spread (mm)", "error (mm)"],
            *(
                [str(index), number(part["spread_mm"]), number(part["error_mm"])]
                for index, part in enumerate(results["by_spread_quartile"], 1)
            ),
        ],
    )


def model_at_work(model: Model, episodes: Sequence[Episode]) -> list[Section]:
    watched = [jitted.watch(model, episode) for episode in episodes]
    return [
        Section(
            "Keypoints and inferred edges",
            "Each thing should have one keypoint and an outline round its base (yellow). An edge "
            "(cyan) is as thick as the model thinks it likely that the push (red) moves both ends.",
            pictures=[
                Picture(
                    "One held-out episode a row.", pictures.keypoints_over_frames(model, watched)
                )
            ],
        ),
        Section(
            "Predicted against true next frames",
            "The predicted frame is decoded from the frame before and the predicted keypoints.",
            pictures=[
                Picture(
                    "The push that changes each episode's picture most.",
                    pictures.predicted_frames(model, watched),
                )
            ],
        ),
    ]
