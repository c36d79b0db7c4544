"""Evaluates a run on recorded episodes, with no simulator and no need of ground truth."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from kinet_jax.data.store import Dataset
from kinet_jax.errors import KinetError
from kinet_jax.evaluation import diagnosis, pictures, prediction, report, sections
from kinet_jax.evaluation.config import EvaluateConfig
from kinet_jax.evaluation.report import Picture, Section
from kinet_jax.evaluation.sections import figure, number, percentage
from kinet_jax.runs import Run


def evaluate(run: Run, data: Dataset, config: EvaluateConfig, report_path: Path) -> dict[str, Any]:
    """Writes the report, and returns its figures ready for JSON."""
    report.check_destination(report_path)
    _check_fit(run, data)
    own = data.fingerprint == run.data_fingerprint
    # Other data may repeat the run's episodes, so its test split is the safest part of it too.
    indices = data.split("test") or (data.split("validation") if own else list(range(len(data))))
    indices = indices[: config.test_episodes]
    actions = np.concatenate([data.actions(index) for index in indices])
    episodes = map(data.episode, tqdm(indices, desc="held-out episodes", mininterval=1))
    results = diagnosis.measure(run.model, episodes, actions)
    results = {
        "verdict": diagnosis.verdict(results),
        "own_data": own,
        "notes": _notes(run, data, own),
        "episodes": len(indices),
        "pushes": len(actions),
        **results,
    }
    pictured = [data.episode(index) for index in indices[: sections.PICTURED_EPISODES]]
    parts = [
        _verdict_section(data, results),
        *([_tool_section(results["tool"])] if "tool" in results else []),
        _keypoints_section(results["keypoints"]),
        _calibration_section(run, results, pictures.calibration(run.model, pictured[0])),
        _dynamics_section(results["dynamics"]),
        *sections.model_at_work(run.model, pictured),
    ]
    # Only the simulator's actions are known to be in the frame of its true poses.
    simulated = "generate" in data.recipe and "generate" in run.data_recipe
    if data.has_truth and simulated and run.action_kind == "push":
        pairs = ((data.episode(index), data.truth(index)) for index in indices)
        results["prediction"] = prediction.evaluate(run.model, pairs)
        parts += sections.prediction(results["prediction"])
    report.write(report_path, f"KINet offline: {run.folder}", parts)
    return results


def _check_fit(run: Run, data: Dataset) -> None:
    if data.preprocessing.shape != run.preprocessing.shape:
        found, wanted = ("{1} x {0}".format(*each.preprocessing.shape) for each in (data, run))
        raise KinetError(
            f"{data.folder} holds pictures of {found}, but the run was trained on {wanted}"
        )
    if data.action_kind != run.action_kind:
        raise KinetError(
            f"{data.folder} holds {data.action_kind} actions, but the run takes "
            f"{run.action_kind} actions"
        )
    if (columns := data.actions(0).shape[1]) != (size := 4 if run.action_kind == "push" else 2):
        raise KinetError(f"{data.folder} holds actions of {columns} columns; the run takes {size}")


def _notes(run: Run, data: Dataset, own: bool) -> list[str]:
    notes = []
    if not own:
        notes.append(
            "This is not the data that the run was trained on; the figures hold only if its camera "
            "and its actions' unit and frame are the same."
        )
    if data.preprocessing != run.preprocessing:
        notes.append("Its frames were cropped or scaled otherwise than the run's.")
    if own and not data.split("test"):
        notes.append("The data is too small to have a test split, so its validation split is used.")
    return notes


def _verdict_section(data: Dataset, results: dict[str, Any]) -> Section:
    basis = (
        f"Measured on {results['pushes']} actions in {results['episodes']} episodes of "
        f"{data.folder}. Brackets hold 95% intervals over episodes."
    )
    return Section("Verdict", " ".join([results["verdict"]["text"], basis, *results["notes"]]))


def _tool_section(results: dict[str, Any]) -> Section:
    return Section(
        "Tool",
        "Whether the tool is seen, and goes where the actions should take it, in their unit.",
        [
            ["", "measured", "sound"],
            [
                "frames that show it",
                percentage(results["seen"]),
                f"at least {diagnosis.LEAST_NOTICED:.0%}",
            ],
            [
                "error of its next place",
                figure(results["error"]),
                f'at most {diagnosis.MOST_ERROR_SHARE:.0%} of "nothing moves"',
            ],
            ['"nothing moves"', figure(results["nothing_moves"]), ""],
        ],
    )


def _keypoints_section(results: dict[str, Any]) -> Section:
    return Section(
        "Keypoints",
        "Whether keypoints stay on things, and move when the picture does.",
        [
            ["", "measured", "sound"],
            ["keypoints in a frame", figure(results["per_frame"]), "one for each thing"],
            ["frames with as many as the last", percentage(results["same_count"]), ""],
            [
                "found again in the next frame",
                percentage(results["followed"]),
                f"at least {diagnosis.LEAST_FOLLOWED:.0%}",
            ],
            [
                "changes of the picture in which one moves",
                percentage(results["motion_noticed"]),
                f"at least {diagnosis.LEAST_NOTICED:.0%}",
            ],
            [
                "median jitter at rest (pixels)",
                number(results["jitter_pixels"]),
                f"at most {diagnosis.MOST_JITTER_PIXELS}",
            ],
        ],
    )


def _calibration_section(run: Run, results: dict[str, Any], picture: Image.Image) -> Section:
    calibration = run.model.calibration
    return Section(
        "Calibration",
        "The learned mapping from the actions to the picture. The grid should lie flat on the "
        "table, and each arrow should be where the tool went.",
        [
            ["", "measured", "sound"],
            [
                "motions in which the push meets a thing that moves its way",
                percentage(results["calibration"]["motion_explained"]),
                f"at least {diagnosis.LEAST_EXPLAINED:.0%}",
            ],
            ["side of a pixel (the actions' unit)", number(float(calibration.pixel)), ""],
            ["radius of the tool (the actions' unit)", number(float(calibration.tool_radius)), ""],
        ],
        [Picture("The frame of the actions, and three recorded pushes.", picture)],
    )


def _dynamics_section(results: dict[str, Any]) -> Section:
    rows = {
        "moved": "the model, on keypoints that moved",
        "nothing_moves": '"nothing moves"',
        "shuffled_actions": "the model, given shuffled actions",
        "still": "the model, on keypoints that stayed",
    }
    return Section(
        "Dynamics",
        "From each predicted keypoint to where the next frame shows it, in the actions' unit. A "
        f'sound model has at most {diagnosis.MOST_ERROR_SHARE:.0%} of the "nothing moves" error.',
        [["", "error"], *([label, figure(results[name])] for name, label in rows.items())],
    )
