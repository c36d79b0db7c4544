"""What the probabilistic graph and the contrastive loss each bring, by paired differences."""

import dataclasses
from pathlib import Path

import numpy as np
from scipy import stats

from experiments import contenders, jobs, measurements
from experiments.jobs import Job, Result
from experiments.options import Options
from kinet_jax.evaluation import metrics
from kinet_jax.sim.config import SceneConfig
from kinet_jax.training.config import TrainConfig


def comparisons(options: Options) -> dict[str, Job]:
    full = options.train
    deterministic = dataclasses.replace(full.model, probabilistic=False)
    configs = {
        "deterministic": dataclasses.replace(full, model=deterministic),
        "no_contrastive": dataclasses.replace(full, contrastive_weight=0.0),
    }
    return {name: _comparison(options, name, config) for name, config in configs.items()}


def paired(full: np.ndarray, ablated: np.ndarray) -> Result:
    """Compares figures [seeds, cases]; a case is an episode or a trial, and may be NaN in both.

    "difference" resamples the cases and holds the trained weights fixed. "across_seeds" is
    Student's interval over trainings, which needs two or more.
    """
    counted = ~np.isnan(full).any(axis=0)
    full, ablated = full[:, counted], ablated[:, counted]
    by_seed, across_seeds = (ablated - full).mean(axis=1), None
    if len(by_seed) > 1:
        middle, margin = by_seed.mean(), stats.t.ppf(0.975, len(by_seed) - 1) * stats.sem(by_seed)
        across_seeds = metrics.Estimate(value=middle, low=middle - margin, high=middle + margin)
    return {
        "full": metrics.mean(full.T),
        "ablated": metrics.mean(ablated.T),
        "difference": metrics.mean((ablated - full).T),
        "across_seeds": across_seeds,
    }


def _comparison(options: Options, name: str, config: TrainConfig) -> Job:
    sides = _scores(options, "full", options.train), _scores(options, name, config)

    def work(folder: Path) -> Result:
        full, ablated = map(_figures, sides)
        return {figure: paired(full[figure], ablated[figure]) for figure in full}

    needs = tuple(job for side in sides for pair in side for job in pair)
    return Job(options.out, f"ablation-{name}", work, needs=needs)


def _scores(options: Options, name: str, config: TrainConfig) -> list[tuple[Job, Job]]:
    """The predictions and the trials of each seed."""
    variants = [
        contenders.variant(options, f"{name}-seed{seed}", dataclasses.replace(config, seed=seed))
        for seed in range(config.seed, config.seed + options.ablation_seeds)
    ]
    return [
        (
            measurements.predictions(options, variant, "top"),
            measurements.cell(options, variant, SceneConfig()),
        )
        for variant in variants
    ]


def _figures(scores: list[tuple[Job, Job]]) -> dict[str, np.ndarray]:
    errors, outcomes = zip(*(map(jobs.load, pair) for pair in scores), strict=True)
    return {
        "one_step_mm": np.stack(errors),
        "distance_mm": np.stack([each.distances_mm[:, -1].mean(axis=1) for each in outcomes]),
        "pushes_used": np.stack([each.pushes_used for each in outcomes]).astype(float),
    }
