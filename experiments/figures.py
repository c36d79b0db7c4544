"""The jobs that draw the paper's figures, and the animation for the README."""

import dataclasses
import itertools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors

from experiments import contenders, jobs, measurements, trainings
from experiments.jobs import Job, Result
from experiments.markdown import LABELS
from experiments.options import Options, View
from kinet_jax import folders, runs
from kinet_jax.evaluation import drawing, jitted, metrics, pictures, prediction
from kinet_jax.evaluation.trials import Trials
from kinet_jax.model.world import Model
from kinet_jax.sim.config import SceneConfig

_GRAPH_EPISODES = 3
_TSNE_TABLES, _TSNE_FRAMES = 4, 30
_STRIP_FRAMES = 6
_STRIP_SCENES = (SceneConfig(3), SceneConfig(5), SceneConfig(2, "unseen"), SceneConfig(4, "unseen"))
_LARGEST_ANIMATION = 400_000  # Bytes.


def _write(options: Options, name: str, picture: Image.Image | Figure) -> Result:
    with folders.atomic_write(options.out / name) as file:
        if isinstance(picture, Figure):
            picture.savefig(file, format="png", dpi=110)
        else:
            picture.save(file, "PNG", optimize=True)
    return {"file": name}


def distance_curves(options: Options, closed_loops: dict[str, Job]) -> Job:
    """Figure 2, from trials of three objects seen from the top."""

    def work(folder: Path) -> Result:
        curves = {name: _curves(jobs.load(job)) for name, job in closed_loops.items()}
        figure = Figure(figsize=(10, 3.8), layout="constrained")
        titles = {"position_mm": "mean distance (mm)", "pixel": "RMS pixel difference (of 255)"}
        for axes, (kind, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
            for name, curve in curves.items():
                values, lows, highs = np.array([list(point.values()) for point in curve[kind]]).T
                axes.plot(values, label=LABELS[name])
                axes.fill_between(range(len(values)), lows, highs, alpha=0.2)
            axes.set(xlabel="pushes", ylabel=title, ylim=(0, None))
            axes.grid(alpha=0.3)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
        return _write(options, "figure2.png", figure) | {"curves": curves}

    return Job(options.out, "figure2", work, needs=tuple(closed_loops.values()))


def _curves(outcome: Trials) -> dict[str, list[metrics.Estimate]]:
    tables = measurements.tables(SceneConfig(), range(len(outcome.poses)))
    goals = tables.goal_images().astype(np.float32)
    pixels = (
        np.sqrt(np.mean((tables.render(poses) - goals) ** 2, axis=(1, 2, 3)))
        for poses in outcome.poses.swapaxes(0, 1)
    )
    return {
        "position_mm": list(map(metrics.mean, outcome.distances_mm.swapaxes(0, 1))),
        "pixel": list(map(metrics.mean, pixels)),
    }


def inferred_graph(options: Options, view: View) -> Job:
    run = trainings.kinet(options, view)

    def work(folder: Path) -> Result:
        pairs = itertools.islice(measurements.held_out(options, view), _GRAPH_EPISODES)
        model = runs.load(run.folder)
        watched = [jitted.watch(model, episode) for episode, _ in pairs]
        sheet = pictures.keypoints_over_frames(model, watched)
        return _write(options, f"graph_{view}.png", sheet)

    return Job(options.out, f"graph-{view}", work, needs=(run,))


def node_features(options: Options) -> Job:
    """A t-SNE of the nodes of a dozen objects, each seen in many poses."""
    run = trainings.kinet(options, "top")

    def work(folder: Path) -> Result:
        features, objects = _appearances(runs.load(run.folder))
        points = TSNE(perplexity=_TSNE_FRAMES / 2, random_state=0).fit_transform(features)
        figure = Figure(figsize=(5, 5), layout="constrained")
        axes = figure.subplots()
        axes.scatter(points[:, 0], points[:, 1], c=objects, cmap="tab20", s=14)
        axes.set(title="t-SNE of node features; one colour an object", xticks=[], yticks=[])
        nearest = NearestNeighbors(n_neighbors=1).fit(features).kneighbors()[1][:, 0]
        purity = float(np.mean(objects[nearest] == objects))
        return _write(options, "tsne.png", figure) | {"nearest_is_same_object": purity}

    return Job(options.out, "tsne", work, needs=(run,))


def _appearances(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Nodes' shapes, colours and sizes [M, F], with each kind equally spread, and whose [M]."""
    tables = measurements.tables(SceneConfig(), range(_TSNE_TABLES))
    # The starts of other trials serve as new poses.
    others = measurements.tables(SceneConfig(), range(_TSNE_TABLES * _TSNE_FRAMES)).poses
    rows, objects = [], []
    for poses in np.split(others, _TSNE_FRAMES):
        for table, image in enumerate(tables.render(poses)):
            nodes = jitted.encode(model, image)
            # The lengths of moments, unlike their phases, stay as an object turns.
            kinds = np.linalg.norm(nodes.moments, axis=-1), nodes.colour, np.log(nodes.radius)
            owned = prediction.assign(nodes, tables.boxes[table], poses[table])
            for index in np.flatnonzero(owned >= 0):
                rows.append([np.asarray(kind)[owned[index]].ravel() for kind in kinds])
                objects.append(table * len(owned) + index)
    columns = [np.stack(kind) for kind in zip(*rows, strict=True)]
    return np.hstack([kind / kind.var(axis=0).sum() ** 0.5 for kind in columns]), np.array(objects)


def _median_trial(scene: SceneConfig, outcome: Trials) -> tuple[int, np.ndarray, np.ndarray]:
    """The trial of median final distance: its number, its frames and its goal picture."""
    trial = int(np.argsort(outcome.distances_mm[:, -1].mean(axis=1))[len(outcome.poses) // 2])
    table = measurements.tables(scene, [trial])
    poses = outcome.poses[trial, : outcome.pushes_used[trial] + 1]
    return trial, np.stack([table.render(each[None])[0] for each in poses]), table.goal_images()[0]


def planning_strips(options: Options, view: View) -> Job:
    """One row for each of a few cells of Table 2: its median trial, and last its goal."""
    contender = contenders.kinet(options, view)
    scenes = [dataclasses.replace(scene, camera=view) for scene in _STRIP_SCENES]
    cells = tuple(measurements.cell(options, contender, scene) for scene in scenes)

    def work(folder: Path) -> Result:
        calibration = runs.load(contender.needs[0].folder).calibration
        shown, captions = [], []
        for scene, outcome in zip(scenes, map(jobs.load, cells), strict=True):
            trial, frames, goal = _median_trial(scene, outcome)
            # Most of the way is covered early.
            for time in (np.linspace(0, 1, _STRIP_FRAMES) ** 1.5 * (len(frames) - 1)).astype(int):
                push = outcome.actions[trial, time] if time < len(frames) - 1 else None
                shown.append(drawing.overlay(frames[time], calibration, push=push))
                captions.append(f"{time} pushes: {outcome.distances_mm[trial, time].mean():.1f} mm")
            shown.append(drawing.overlay(goal, calibration))
            captions.append(f"goal ({scene.shapes} shapes)")
        sheet = drawing.strip(shown, captions, _STRIP_FRAMES + 1)
        return _write(options, f"plans_{view}.png", sheet)

    return Job(options.out, f"strips-{view}", work, needs=cells)


def animation(options: Options) -> Job:
    """The median trial of three objects, with frames left out if the file would be too large."""
    contender = contenders.kinet(options, "top")
    cell = measurements.cell(options, contender, SceneConfig())

    def work(folder: Path) -> Result:
        model, outcome = runs.load(contender.needs[0].folder), jobs.load(cell)
        frames = pictures.plan_frames(model, outcome, *_median_trial(SceneConfig(), outcome))
        films = (drawing.animation(frames[:-1:every] + frames[-1:]) for every in itertools.count(1))
        film = next(film for film in films if len(film) < _LARGEST_ANIMATION)
        with folders.atomic_write(options.out / "plan.gif") as file:
            file.write(film)
        return {"file": "plan.gif", "bytes": len(film)}

    return Job(options.out, "animation", work, needs=(cell,))
