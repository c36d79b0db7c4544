"""Measures each stage of a model on images and actions alone, and names the one at fault."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from kinet_jax import threads
from kinet_jax.data import motion
from kinet_jax.data.store import Episode
from kinet_jax.evaluation import jitted, metrics
from kinet_jax.model.world import Model

# In pixels of the working picture.
_MOVED = 0.25
_TOUCH = 1.5
# An outline is at rest if it changes by less than these grey levels and so many times the noise.
_REST_LEVELS, _REST_NOISES = 3, 2

LEAST_FOLLOWED = 0.9
LEAST_NOTICED = 0.7
MOST_JITTER_PIXELS = 0.25
LEAST_EXPLAINED = 0.75
MOST_ERROR_SHARE = 0.5  # Of the error of "nothing moves".


class _Steps(NamedTuple):
    """An episode's T pushes as its K keypoints show them, in the actions' unit."""

    present: np.ndarray  # bool [T, K]
    followed: np.ndarray  # bool [T, K]: found again in the next frame.
    shifts: np.ndarray  # [T, K, 2]: as seen.
    errors: np.ndarray  # [T, K]: of the predicted place.
    shuffled_errors: np.ndarray  # [T, K]: the same, given another push.
    gaps: np.ndarray  # [T, K]: from the push's path to the outline.
    at_rest: np.ndarray  # bool [T, K]: the picture does not change along the outline.
    changed: np.ndarray  # bool [T]: the picture changes anywhere.
    actions: np.ndarray  # [T, 4]


def measure(model: Model, episodes: Iterable[Episode], actions: np.ndarray) -> dict[str, Any]:
    """Figures for each stage, ready for JSON; shuffled actions are drawn from actions [M, 4].

    A streamed step is shuffled with the others of its episode. A figure is None where nothing
    counts towards it.
    """
    rng = np.random.default_rng(0)
    figures = []
    for watched in threads.each(functools.partial(jitted.watch, model), episodes):
        if model.tool is None:
            shuffled, tool = rng.choice(actions, len(watched.pushes)), {}
        else:
            starts, ends = np.split(watched.pushes, 2, axis=1)
            shuffled = np.hstack([starts, starts + rng.permutation(ends - starts)])
            tool = _tool_figures(watched)
        figures.append(_figures(model, _watch(model, watched, shuffled)) | tool)
    jitter = np.concatenate([episode["keypoints"].pop("jitter") for episode in figures])
    results: dict[str, Any] = {
        stage: {
            name: metrics.mean_if_any([episode[stage][name] for episode in figures])
            for name in names
        }
        for stage, names in figures[0].items()
    }
    # Shadows and faint things now and then pass for being at rest, which a median ignores.
    results["keypoints"]["jitter_pixels"] = float(np.median(jitter)) if len(jitter) else None
    return results


def _tool_figures(watched: jitted.Watched) -> dict[str, dict[str, np.ndarray]]:
    places, expected = np.split(watched.pushes, 2, axis=1)
    errors, travel = (np.linalg.norm(places[1:] - each[:-1], axis=1) for each in (expected, places))
    return {
        "tool": {"seen": np.asarray(watched.tool_seen), "error": errors, "nothing_moves": travel}
    }


def _watch(model: Model, watched: jitted.Watched, shuffled: np.ndarray) -> _Steps:
    images, actions, states, _ = watched
    rows = []
    for time, push in enumerate(actions):
        before, after = states[time : time + 2]
        found = jitted.match(before, after, nearby=True)
        end, outlines = np.asarray(found.position), jitted.outline_places(before)
        errors = [
            np.linalg.norm(end - np.asarray(predicted.position), axis=-1)
            for predicted, _ in (
                jitted.predict_with_edges(model, before, given) for given in (push, shuffled[time])
            )
        ]
        outline_pixels = np.asarray(jitted.pixels(model.calibration, outlines))
        rows.append(
            (
                before.present,
                found.present,
                end - np.asarray(before.position),
                *errors,
                _gaps(np.asarray(outlines), push),
                _at_rest(outline_pixels, images[time : time + 2]),
            )
        )
    columns = map(np.stack, zip(*rows, strict=True))
    # A tool in view changes every picture.
    changed = motion.measure(images).share > 0 if model.tool is None else np.zeros(len(rows), bool)
    return _Steps._make([*columns, changed, actions])


def _gaps(outlines: np.ndarray, push: np.ndarray) -> np.ndarray:
    """From the path of a push [4] to each of outlines [K, P, 2]."""
    offsets, path = outlines - push[:2], push[2:] - push[:2]
    along = np.clip(offsets @ path / (path @ path + 1e-30), 0, 1)
    return np.linalg.norm(offsets - along[..., None] * path, axis=-1).min(axis=1)


def _at_rest(outlines: np.ndarray, pair: np.ndarray) -> np.ndarray:
    """Whether two pictures [2, H, W, 3] agree along each of outlines [K, P, 2], in pixels."""
    change = np.abs(pair[1].astype(np.int16) - pair[0]).max(axis=-1)
    last = np.array(change.shape[::-1]) - 1
    x, y = np.moveaxis(np.nan_to_num(outlines).clip(0, last).round().astype(int), -1, 0)
    return change[y, x].mean(axis=1) < _REST_LEVELS + _REST_NOISES * np.median(change)


def _figures(model: Model, steps: _Steps) -> dict[str, dict[str, np.ndarray]]:
    """The values that one episode adds to each figure."""
    pixel = float(model.calibration.pixel)
    travel = np.linalg.norm(steps.shifts, axis=-1)
    moved = steps.followed & (travel > _MOVED * pixel)
    any_moved = moved.any(axis=1)
    touched = steps.gaps < float(model.calibration.tool_radius) + _TOUCH * pixel
    ahead = np.einsum("tkc,tc->tk", steps.shifts, steps.actions[:, 2:] - steps.actions[:, :2]) > 0
    counts = steps.present.sum(axis=1)
    return {
        "keypoints": {
            "per_frame": counts,
            "same_count": counts[1:] == counts[:-1],
            "followed": steps.followed[steps.present],
            "motion_noticed": any_moved[steps.changed],
            "jitter": travel[steps.followed & steps.at_rest] / pixel,
        },
        "calibration": {"motion_explained": (moved & touched & ahead).any(axis=1)[any_moved]},
        "dynamics": {
            "moved": steps.errors[moved],
            "nothing_moves": travel[moved],
            "shuffled_actions": steps.shuffled_errors[moved],
            "still": steps.errors[steps.followed & ~moved],
        },
    }


def verdict(results: dict[str, Any]) -> dict[str, str | None]:
    """The first stage that is poor, or None, and a sentence; each stage rests on those before."""
    stage, text = _tool_fault(results.get("tool")) or _first_fault(
        results["keypoints"], results["calibration"], results["dynamics"]
    )
    return {"stage_at_fault": stage, "text": text}


def _tool_fault(tool: dict | None) -> tuple[str, str] | None:
    if tool is None:
        return None
    if (seen := tool["seen"]["value"]) < LEAST_NOTICED:
        return "tool", (
            f"The tool is at fault: it is found in only {seen:.0%} of the frames. Check that it "
            "stays in view and looks as it did in training."
        )
    if tool["error"] and tool["error"]["value"] > MOST_ERROR_SHARE * tool["nothing_moves"]["value"]:
        return "tool", (
            "The tool is at fault: it does not follow the actions as it did in training. Check the "
            "camera, the actions' unit, frame and rate, and their timing with `kinet inspect`."
        )
    return None


def _first_fault(keypoints: dict, calibration: dict, dynamics: dict) -> tuple[str | None, str]:
    if symptom := _keypoint_symptom(keypoints):
        return "keypoints", (
            f"The keypoints are at fault: {symptom}. Look at the overlays; check the crop and the "
            "light, and that nothing but the objects moves in the picture."
        )
    if dynamics["moved"] is None:
        return "data", "Nothing moves in these episodes, so they cannot test the model."
    if (explained := calibration["motion_explained"]["value"]) < LEAST_EXPLAINED:
        return "calibration", (
            f"The calibration is at fault: only {explained:.0%} of the pushes that move something "
            "are mapped onto it. Check that the camera has not moved, that the actions have the "
            "unit and frame of the training data, and their timing with `kinet inspect`."
        )
    share = dynamics["moved"]["value"] / dynamics["nothing_moves"]["value"]
    figure = f'the held-out error is {share:.0%} of that of "nothing moves"'
    if not share <= MOST_ERROR_SHARE:
        return "dynamics", (
            f"The dynamics are at fault: keypoints and calibration are sound, but {figure}. "
            "Record more pushes that move things, or train for longer."
        )
    return None, f"Keypoints, calibration and dynamics are sound: {figure}."


def _keypoint_symptom(keypoints: dict) -> str | None:
    followed, noticed = keypoints["followed"], keypoints["motion_noticed"]
    if followed is None:
        return "none is found in any frame"
    if followed["value"] < LEAST_FOLLOWED:
        return f"only {followed['value']:.0%} are found again in the next frame"
    if noticed and noticed["value"] < LEAST_NOTICED:
        return f"one moves in only {noticed['value']:.0%} of the steps that change the picture"
    if (keypoints["jitter_pixels"] or 0) > MOST_JITTER_PIXELS:
        return f"on things at rest they wander by {keypoints['jitter_pixels']:.2f} pixels a frame"
    return None
