"""What can be said of a data set before any training."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from kinet_jax.data import camera, lag, motion
from kinet_jax.data.store import Dataset, Episode

_SAMPLE_STEPS = 2000
_MOSTLY = 0.8
_WHOLE_VIEW = 0.3  # No pusher changes this share of the picture in one step.


@dataclasses.dataclass(frozen=True)
class Findings:
    """Counts and ranges cover the whole data set; the rest is measured on a sample."""

    low: np.ndarray  # [A]: each action column's least value.
    high: np.ndarray  # [A]
    sampled_steps: int
    still_share: float  # Share of steps in which nothing moves.
    typical_change: float  # Median share of the picture that a step changes.
    lag: int | None  # In steps; None if the data does not tell.
    camera_shifts: dict[int, float]  # Pixels, for the sampled episodes in which it can be told.


def sample(count: int, read: Callable[[int], Iterable[Episode]]) -> Iterator[tuple[int, Episode]]:
    """Episodes from all over a recording, the first one first, until there are enough steps."""
    steps = 0
    for index in [0, *(1 + np.random.default_rng(0).permutation(count - 1)).tolist()]:
        for episode in read(index):
            yield index, episode
            steps += len(episode.actions)
            if steps >= _SAMPLE_STEPS:
                return


def examine(dataset: Dataset) -> Findings:
    reference = dataset.episode(0).images[0].copy()
    steps, shifts = [], {}
    for index, (images, actions) in sample(len(dataset), lambda index: [dataset.episode(index)]):
        steps.append((motion.measure(images), actions))
        # Its own first frame too, since the table may differ from one episode to the next.
        measured = [camera.shift(start, images[-1]) for start in (reference, images[0])]
        if known := [shift for shift in measured if shift is not None]:
            shifts[index] = max(known)
    shares = np.concatenate([measured.share for measured, _ in steps])
    extremes = np.array(
        [np.quantile(dataset.actions(index), (0, 1), axis=0) for index in range(len(dataset))]
    )
    return Findings(
        low=extremes.min(axis=(0, 1)),
        high=extremes.max(axis=(0, 1)),
        sampled_steps=len(shares),
        still_share=float(np.mean(shares == 0)),
        typical_change=float(np.median(shares)),
        lag=lag.find(steps, dataset.action_kind),
        camera_shifts=shifts,
    )


def report(dataset: Dataset) -> str:
    """The findings as text, one a line; those that call for action say WARNING."""
    found, lengths = examine(dataset), dataset.lengths
    (raw_height, raw_width), crop, (height, width) = dataclasses.astuple(dataset.preprocessing)
    names = dataset.recipe.get("columns") or range(len(found.low))
    ranges = zip(names, found.low, found.high, strict=True)
    lines = {
        "episodes": f"{len(dataset):,}, of {min(lengths)} to {max(lengths)} steps",
        "steps": f"{sum(lengths):,} ({sum(lengths) + len(lengths):,} frames)",
        "frames": f"{width} x {height}, from {raw_width} x {raw_height}"
        + ("" if crop == (0, 0, raw_width, raw_height) else f" cropped to {crop}"),
        "actions": dataset.action_kind,
        **{f"  column {name}": f"{low:.4g} to {high:.4g}" for name, low, high in ranges},
        "still steps": f"{found.still_share:.0%} of {found.sampled_steps:,} sampled"
        + ("; WARNING: there is little to learn from" if found.still_share > _MOSTLY else ""),
        "action lag": _describe_lag(found, dataset),
        "camera": _describe_camera(found),
    }
    return "\n".join(f"{label:<15} {text}" for label, text in lines.items())


def describe_lag(frames: int) -> str:
    when = "late (stored after the change that they made)" if frames > 0 else "early"
    return f"the actions are {abs(frames)} frame{'s' * (abs(frames) > 1)} {when}"


def _describe_lag(found: Findings, dataset: Dataset) -> str:
    if found.lag is None:
        return (
            "unknown: too few steps, or the actions do not explain what moves; "
            "make sure that action t leads from frame t to frame t + 1"
        )
    if found.lag == 0:
        return "none: each action explains the change that follows it"
    frames = found.lag * dataset.recipe.get("frame_skip", 1)
    mended = frames + (dataset.recipe.get("action_lag") or 0)
    return f"WARNING: {describe_lag(frames)}; import into a new folder with --action_lag {mended}"


def _describe_camera(found: Findings) -> str:
    if found.typical_change > _WHOLE_VIEW:
        return (
            f"WARNING: a step changes {found.typical_change:.0%} of the picture; "
            "the camera must be fixed, not on the robot"
        )
    shifts = found.camera_shifts
    if not shifts:
        return "unknown: the scene has too little fixed detail to tell"
    moved = sorted(index for index, shift in shifts.items() if shift >= camera.MOVED_PIXELS)
    if not moved:
        return f"steady in the {len(shifts)} episode(s) measured"
    return (
        f"WARNING: moved by up to {max(shifts.values()):.0f} px in {len(moved)} of {len(shifts)} "
        f"episode(s) measured, first seen in episode {moved[0]}"
    )
