"""Evaluates a run in a Gymnasium environment, by that environment's own test of success."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from kinet_jax.evaluation import environments, metrics, report, trial_sections
from kinet_jax.evaluation.config import EvaluateConfig
from kinet_jax.evaluation.report import Picture, Section
from kinet_jax.evaluation.sections import figure, number, percentage
from kinet_jax.planning.planner import Planner
from kinet_jax.runs import Run

if TYPE_CHECKING:
    from gymnasium import Env


def evaluate(
    run: Run, env: "Env", goal: np.ndarray, config: EvaluateConfig, report_path: Path
) -> dict[str, Any]:
    """Writes the report, and returns its figures ready for JSON; `goal` is uint8 [H, W, 3]."""
    report.check_destination(report_path)
    planner = environments.PlannerPolicy(Planner(run, config.plan, config.seed))
    # No target is known to hold a tool still, so there the environment is not stepped at all.
    idle = np.zeros(env.action_space.shape or ()) if run.action_kind == "delta" else None
    policies: dict[str, environments.Policy] = {
        "kinet": planner,
        "do_nothing": environments.ConstantPolicy(idle),
        "random_actions": environments.RandomPolicy(env, config.seed),
    }
    summaries, films = {}, {}
    for name, policy in policies.items():
        passed, used = np.zeros(config.trials, bool), np.zeros(config.trials)
        for index in tqdm(range(config.trials), trial_sections.label(name), unit=" trials"):
            seed = config.seed << 32 | index
            trial = environments.run_trial(env, policy, goal, config.trial_steps, seed=seed)
            passed[index], used[index] = trial.passed, len(trial.actions)
            if policy is planner and trial.passed not in films:
                films[trial.passed] = _film(index, trial, goal)
        summaries[name] = {
            "trials": config.trials,
            "success": metrics.share(passed),
            "steps_used": metrics.mean(used),
        }
    results = {
        "config": dataclasses.asdict(config),
        "planning": summaries,
        "decision": environments.timing(planner.decision_seconds),
        "steps_per_decision": planner.steps_per_decision,
    }
    parts = [
        _planning_section(results),
        Section("Plans", "The first success and the first failure.", pictures=[*films.values()]),
        trial_sections.settings(config, {}),
    ]
    title = env.spec.id if env.spec else "an environment"
    report.write(report_path, f"KINet in {title}: {run.folder}", parts)
    return results


def _film(index: int, trial: environments.Trial, goal: np.ndarray) -> Picture:
    frames = list(map(environments.frame_of, trial.observations))
    outcome = "succeeded" if trial.passed else "failed"
    caption = f"Trial {index} {outcome} after {len(trial.actions)} steps."
    return Picture(caption, trial_sections.stream_film(frames, goal))


def _planning_section(results: dict[str, Any]) -> Section:
    config, decision = results["config"], results["decision"]
    return Section(
        "Planning",
        f"The environment's own success in {config['trials']} trials of at most "
        f"{config['trial_steps']} steps. Brackets hold 95% intervals. The planner decides every "
        f"{results['steps_per_decision']} step(s), in a median of {number(decision['median_ms'])} "
        f"ms; the 99th percentile is {number(decision['p99_ms'])} ms.",
        [
            ["", "success", "steps used"],
            *(
                [trial_sections.label(name), percentage(row["success"]), figure(row["steps_used"])]
                for name, row in results["planning"].items()
            ),
        ],
    )
