"""The flags of the paper's experiments. Their defaults suit two CPU cores."""

import dataclasses
from pathlib import Path
from typing import Literal

from kinet_jax.errors import require_at_least
from kinet_jax.planning.config import PlanConfig
from kinet_jax.sim.config import GenerateConfig
from kinet_jax.training.config import TrainConfig

View = Literal["top", "angled"]
Part = Literal[
    "table2", "table1", "ablations", "ten_objects", "figure2", "futures", "pictures", "training"
]


@dataclasses.dataclass(frozen=True)
class Options:
    out: Path  # The folder of the results, and of all that they are made from.
    only: tuple[Part, ...] = ()  # The parts to make, in this order; all if empty.
    episodes: int = GenerateConfig().episode_count  # Episodes to record for each view.
    pushes: int = GenerateConfig.pushes  # Pushes in each episode.
    test_episodes: int = 60  # The most held-out episodes on which predictions are scored.
    train: TrainConfig = dataclasses.field(default_factory=TrainConfig)
    plan: PlanConfig = dataclasses.field(default_factory=PlanConfig)
    trials: int = 100  # Trials in each cell of Table 2, and for each ablation.
    trial_pushes: int = 80  # The most pushes in each of those trials.
    baseline_trials: int = 30  # Trials of each model in Figure 2.
    baseline_pushes: int = 40  # The most pushes in each of those trials.
    ten_object_trials: int = 30  # Trials with ten objects.
    ten_object_pushes: int = 200  # The most pushes in each of those trials.
    ablation_seeds: int = 1  # Trainings of the dynamics for each ablation and for the full model.
    in_steps: int = 35_000  # Updates of IN.
    visin_steps: int = 16_000  # Updates of VisIN.
    forwinv_steps: int = 13_000  # Updates of ForwInv; its probe takes a third as many more.
    paper_steps: int = 9000  # Updates of the paper preset.
    baseline_learning_rate: float = 2e-3  # The peak of their schedules.

    def __post_init__(self) -> None:
        # The third episode is the first of the test split, and predictions reach ten pushes.
        require_at_least(self, episodes=3, pushes=10, test_episodes=1, ablation_seeds=1)
        require_at_least(self, trials=1, baseline_trials=1, ten_object_trials=1)
        require_at_least(self, trial_pushes=1, baseline_pushes=1, ten_object_pushes=1)
        require_at_least(self, in_steps=2, visin_steps=2, forwinv_steps=2, paper_steps=2)
        require_at_least(self, baseline_learning_rate=1e-9)
