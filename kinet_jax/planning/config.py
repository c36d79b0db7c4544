"""Settings of the planner, apart from it so that flags can be listed without loading JAX."""

import dataclasses

from kinet_jax.errors import require_at_least


@dataclasses.dataclass(frozen=True)
class PlanConfig:
    candidates: int = 64  # Action sequences tried in each round of the search.
    refinements: int = 2  # Further rounds, each sampled around the best so far.
    elites: int = 4  # How many of the best are refined.
    horizon: int = 1  # Pushes in each sequence; only the first is run.

    def __post_init__(self) -> None:
        require_at_least(self, candidates=self.elites, refinements=0, elites=1, horizon=1)
