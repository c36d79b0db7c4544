"""Pictures of a model at work: what it sees, what it expects and how it plans."""

from collections.abc import Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from kinet_jax.data.store import Episode
from kinet_jax.evaluation import drawing, jitted, metrics
from kinet_jax.evaluation.jitted import Watched
from kinet_jax.evaluation.trials import Trials
from kinet_jax.model.world import Model

_COLUMNS = 4


def keypoints_over_frames(model: Model, episodes: Sequence[Watched]) -> Image.Image:
    """For each episode, a row of consecutive frames round its likeliest inferred edge."""
    columns = min(_COLUMNS, *(len(episode.pushes) for episode in episodes))
    pictures, captions = [], []
    for images, actions, states, _ in episodes:
        edges = [
            np.asarray(jitted.predict_with_edges(model, state, push)[1])
            * np.outer(state.present, state.present)
            for state, push in zip(states[:-1], actions, strict=True)
        ]
        first = np.clip(np.max(edges, axis=(1, 2)).argmax() - 1, 0, len(actions) - columns)
        for time in range(first, first + columns):
            marks = {"edges": edges[time], "push": actions[time]}
            pictures.append(drawing.overlay(images[time], model.calibration, states[time], **marks))
            captions.append(f"frame {time}")
    return drawing.strip(pictures, captions, columns)


def predicted_frames(model: Model, episodes: Sequence[Watched]) -> Image.Image:
    """For each episode, the push that changes its picture most: before, predicted and true."""
    pictures = []
    for images, actions, states, _ in episodes:
        time = np.abs(np.diff(images.astype(np.int16), axis=0)).sum(axis=(1, 2, 3)).argmax()
        before, push, after = images[time], actions[time], images[time + 1]
        predicted, _ = jitted.predict_with_edges(model, states[time], push)
        poses = jitted.match(jitted.encode(model, before), predicted, nearby=True)
        imagined = np.asarray(jitted.reconstruct(model, before, poses)).round()
        pictures += [
            drawing.overlay(before, model.calibration, push=push),
            drawing.overlay(imagined.astype(np.uint8), model.calibration),
            drawing.overlay(after, model.calibration, predicted),
            drawing.overlay(np.abs(imagined - after).astype(np.uint8), model.calibration),
        ]
    captions = ["before", "predicted", "true, under predicted keypoints", "difference"]
    return drawing.strip(pictures, captions * len(episodes), len(captions))


def calibration(model: Model, episode: Episode) -> Image.Image:
    """A grid over where the tool may go, and the episode's first pushes, each on its own frame."""
    pushes = np.array([model.bounds.low, model.bounds.high])
    pictures = [drawing.action_grid(episode.images[0], model.calibration, pushes)]
    captions = ["the actions' frame"]
    for image, push in zip(
        episode.images, jitted.watch(model, episode).pushes[: _COLUMNS - 1], strict=False
    ):
        pictures.append(drawing.overlay(image, model.calibration, push=push))
        captions.append("({:.3g}, {:.3g}) to ({:.3g}, {:.3g})".format(*push))
    return drawing.strip(pictures, captions)


def plan_frames(
    model: Model, trials: Trials, trial: int, frames: np.ndarray, goal_frame: np.ndarray
) -> list[Image.Image]:
    """One trial, push by push, beside its goal; preprocessed `frames` are [T + 1, H, W, 3]."""
    goal = jitted.encode(model, goal_frame)
    goal_picture = drawing.overlay(goal_frame, model.calibration)
    used, distances = trials.pushes_used[trial], trials.distances_mm[trial].mean(axis=-1)
    pictures = []
    for time, frame in enumerate(frames[: used + 1]):
        push = trials.actions[trial, time] if time < used else None
        now = drawing.overlay(frame, model.calibration, push=push, goal=goal)
        caption = f"{time} pushes: {distances[time]:.1f} mm"
        pictures.append(drawing.strip([now, goal_picture], [caption, "goal"]))
    return pictures


def distance_chart(trials: dict[str, Trials]) -> Image.Image:
    """Mean distance to the goal against pushes, with its 95% interval, for each named policy."""
    # A bare figure needs no display, and leaves the caller's pyplot alone.
    figure = Figure(figsize=(7, 3.6), dpi=110, layout="constrained")
    axes = figure.subplots()
    for name, results in trials.items():
        curve = [metrics.mean(distances) for distances in results.distances_mm.swapaxes(0, 1)]
        axes.plot([point["value"] for point in curve], label=name)
        lows, highs = [point["low"] for point in curve], [point["high"] for point in curve]
        axes.fill_between(range(len(curve)), lows, highs, alpha=0.2)
    axes.set(xlabel="pushes", ylabel="mean distance to the goal (mm)", yscale="log")
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
