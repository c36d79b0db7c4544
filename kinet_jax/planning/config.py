"""Settings of the planner, apart from it so that flags can be listed without loading JAX."""

import dataclasses

from kinet_jax.errors import require_at_least


@dataclasses.dataclass(frozen=True)
class PlanConfig:
    candidates: int = 64  # Action sequences tried in each round of the search.
    refinements: int = 2  # Further rounds, each sampled around the best so far.
    elites: int = 4  # How many of the best are refined at first; each round halves it.
    horizon: int | None = None  # Pushes in each sequence. Unset: 1, or 3 if actions are streamed.
    tool_goal: bool = True  # Streamed actions: after the things, the tool goes to its place too.
    tolerance: float = 0.6  # Streamed actions: the error, in pixels, at which a thing has arrived.

    def __post_init__(self) -> None:
        require_at_least(self, candidates=self.elites, refinements=0, elites=1)
        require_at_least(self, tolerance=0.01, **({} if self.horizon is None else {"horizon": 1}))
