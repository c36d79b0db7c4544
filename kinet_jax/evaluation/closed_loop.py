"""Evaluates a run in the simulator: trials beside trivial policies, and prediction errors."""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from kinet_jax import threads
from kinet_jax.data.store import ActionKind, Dataset
from kinet_jax.errors import KinetError
from kinet_jax.evaluation import (
    drawing,
    metrics,
    pictures,
    prediction,
    report,
    scanned,
    sections,
    trial_sections,
    trials,
)
from kinet_jax.evaluation.config import EvaluateConfig
from kinet_jax.evaluation.report import Picture, Section
from kinet_jax.evaluation.sections import figure, percentage
from kinet_jax.evaluation.trial_sections import label
from kinet_jax.model.config import ModelConfig
from kinet_jax.planning.planner import Planner
from kinet_jax.runs import Run, open_run
from kinet_jax.sim.config import GenerateConfig, SceneConfig
from kinet_jax.sim.generate import generate
from kinet_jax.sim.streamed import StreamedTables, open_tables
from kinet_jax.sim.tables import Tables


def training_data(run: Run) -> GenerateConfig:
    """How the simulator made the run's data."""
    recipe = run.data_recipe.get("generate")
    if recipe is None:
        raise KinetError(
            f"{run.folder} was trained on imported data, which the simulator cannot replay; "
            "pass --data to evaluate it offline, or --env to plan in a Gymnasium environment"
        )
    return GenerateConfig(**recipe | {"scene": SceneConfig(**recipe["scene"])})


def evaluate(
    run: Run, config: EvaluateConfig, report_path: Path, **scene_changes: Any
) -> dict[str, Any]:
    """Writes the report, and returns its figures ready for JSON.

    The scene is that of the run's data, but for `scene_changes` to its `SceneConfig`.
    """
    data = training_data(run)
    scene = dataclasses.replace(data.scene, **scene_changes)
    report.check_destination(report_path)

    seeds = [config.seed << 32 | index for index in range(config.trials)]
    streamed = data.action != "push"
    unit, budget = ("steps", config.trial_steps) if streamed else ("pushes", config.trial_pushes)

    def tables() -> Tables:
        return open_tables(scene, seeds, trials.TRIAL_STREAM, data.action)

    policies: dict[str, trials.Policy] = {
        "kinet": trials.PlannerPolicy(run, config.plan, config.seed),
        "do_nothing": trials.do_nothing,
        "random_actions" if streamed else "random_pushes": trials.random_pushes,
    }

    def outcome(name: str) -> trials.Trials:
        worlds = tables()
        if name == "kinet" and jax.default_backend() != "cpu" and scanned.can_scan(run, worlds):
            return scanned.run_trials(run, worlds, config.plan, budget, config.seed)
        return trials.run_trials(worlds, policies[name], budget, label(name))

    predicted = None
    if not streamed:
        predicted = threads.beside(
            lambda: _predict(run, dataclasses.replace(data, scene=scene), config)
        )
    outcomes = {name: outcome(name) for name in policies}
    room = {"num_keypoints": run.model.config.num_keypoints}
    results: dict[str, Any] = {
        "scene": dataclasses.asdict(scene),
        **room,
        "config": dataclasses.asdict(config),
        "planning": {name: trials.summarise(each, unit=unit) for name, each in outcomes.items()},
    }
    planning, kinet = _planning_section(results["planning"], unit), outcomes["kinet"]
    if predicted is None:
        parts = [planning, _streamed_plans_section(scene, seeds, data.action, kinet)]
    else:
        errors, at_work = predicted.result()
        results["prediction"] = errors
        chart = pictures.distance_chart({label(name): each for name, each in outcomes.items()})
        parts = [
            dataclasses.replace(planning, pictures=[Picture("Distance against pushes.", chart)]),
            _plans_section(run, tables(), kinet),
            *sections.prediction(errors),
            *at_work,
        ]
    parts.append(trial_sections.settings(config, results["scene"] | room))
    report.write(report_path, f"KINet in the simulator: {run.folder}", parts)
    return results


def rehearse(data: Dataset, model: ModelConfig, config: EvaluateConfig) -> None:
    """Compiles what `evaluate` will need for a model that is still in training.

    A shipped model stands in for it, so this does nothing unless the two are shaped alike.
    """
    run = open_run("pretrained:top")
    alike = data.recipe["generate"]["scene"] == run.data_recipe["generate"]["scene"]
    if alike and data.action_kind == "push" and model == run.model.config:
        episode = data.episode(0)
        Planner(run, config.plan).act(episode.images[0], episode.images[-1])
        prediction.foresee(run.model, episode, data.truth(0), jax.random.key(0))


def _predict(
    run: Run, data: GenerateConfig, config: EvaluateConfig
) -> tuple[dict[str, Any], list[Section]]:
    """Prediction errors on new episodes like the run's own, and pictures of a few."""
    # Data sets of different seeds share no episode.
    held_out = dataclasses.replace(
        data, episodes=config.test_episodes, seed=data.seed + 1 + config.seed
    )
    with tempfile.TemporaryDirectory() as folder:
        fresh = generate(folder, held_out)
        indices = range(len(fresh))
        progress = tqdm(indices, desc="predict", unit=" episodes", mininterval=1)
        pairs = ((fresh.episode(index), fresh.truth(index)) for index in progress)
        pictured = [fresh.episode(index) for index in indices[: sections.PICTURED_EPISODES]]
        return prediction.evaluate(run.model, pairs), sections.model_at_work(run.model, pictured)


def _planning_section(summaries: dict[str, Any], unit: str) -> Section:
    kinet = summaries["kinet"]
    endings = ", ".join(f"{share:.0%} {status}" for status, share in kinet["status"].items())
    return Section(
        "Planning",
        f"True poses after at most {kinet[unit]} {unit}, in {kinet['trials']} trials. Brackets "
        f"hold 95% intervals. Placed: every object within {metrics.PLACED_MM:g} mm. Posed: every "
        f"object within {metrics.POSED_MM:g} mm and covering its goal by an IoU of "
        f"{metrics.POSED_IOU}. The planner's last word: {endings}.",
        [
            ["", "mean distance (mm)", "RMS distance (mm)", "placed", "posed", f"{unit} used"],
            *(
                [
                    label(name),
                    *map(figure, (summary["mean_mm"], summary["rms_mm"])),
                    *map(percentage, (summary["placed"], summary["posed"])),
                    figure(summary[f"{unit}_used"]),
                ]
                for name, summary in summaries.items()
            ),
        ],
    )


def _plans_section(run: Run, tables: Tables, outcome: trials.Trials) -> Section:
    captions = _ranked(outcome, "pushes")
    chosen = list(captions)
    # Drawing every table again costs less than compiling the renderer for a few.
    times = range(outcome.pushes_used[chosen].max() + 1)
    frames = np.stack([tables.render(outcome.poses[:, time])[chosen] for time in times], axis=1)
    animations = []
    for trial, film, goal in zip(chosen, frames, tables.goal_images()[chosen], strict=True):
        plan = pictures.plan_frames(run.model, outcome, trial, film, goal)
        animations.append(Picture(captions[trial], drawing.animation(plan)))
    return Section(
        "Plans",
        "Trials by their final mean distance. The next push is red, and the outlines that the "
        "planner finds in the goal picture are blue.",
        pictures=animations,
    )


def _streamed_plans_section(
    scene: SceneConfig, seeds: list[int], action: ActionKind, outcome: trials.Trials
) -> Section:
    captions = _ranked(outcome, "steps")
    chosen = list(captions)
    # Only poses are kept, so the rod is filmed by running the same actions again.
    tables = StreamedTables(scene, [seeds[trial] for trial in chosen], trials.TRIAL_STREAM, action)
    used, frames = outcome.pushes_used[chosen], [tables.images()]
    for actions in outcome.actions[chosen].swapaxes(0, 1)[: used.max()]:
        tables.step(np.where(np.isnan(actions), tables.idle_actions(), actions))
        frames.append(tables.images())
    films = zip(captions.values(), np.stack(frames, 1), used, tables.goal_images(), strict=True)
    animations = [
        Picture(caption, trial_sections.stream_film(list(film[: steps + 1]), goal))
        for caption, film, steps, goal in films
    ]
    return Section("Plans", "Trials by their final mean distance.", pictures=animations)


def _ranked(outcome: trials.Trials, unit: str) -> dict[int, str]:
    """A caption for each of a few trials, from the best to the worst."""
    final = outcome.distances_mm[:, -1].mean(axis=-1)
    order = np.argsort(final)
    ranks = {"Best": 0, "Median": 0.5, "Ninth decile": 0.9, "Worst": 1}
    # With few trials, ranks coincide, and the worse name stands.
    names = {int(order[round(rank * (len(order) - 1))]): name for name, rank in ranks.items()}
    return {
        trial: f"{name}: trial {trial}, {final[trial]:.1f} mm after "
        f"{outcome.pushes_used[trial]} {unit}, {outcome.statuses[trial, -1]}."
        for trial, name in names.items()
    }
