"""Settings of evaluation, apart from it so that flags can be listed without loading JAX."""

import dataclasses

from kinet_jax.errors import require_at_least
from kinet_jax.planning.config import PlanConfig


@dataclasses.dataclass(frozen=True)
class EvaluateConfig:
    trials: int = 100  # Closed-loop trials, each with new objects and a new goal.
    trial_pushes: int = 40  # The most pushes in each trial.
    trial_steps: int = 600  # The most steps in each trial, if actions are streamed or with --env.
    test_episodes: int = 50  # The most held-out episodes on which predictions are scored.
    seed: int = 0  # The same seed gives the same trials.
    plan: PlanConfig = dataclasses.field(default_factory=PlanConfig)

    def __post_init__(self) -> None:
        require_at_least(self, trials=1, trial_pushes=1, trial_steps=1, test_episodes=1, seed=0)
