"""The benchmark's settings, apart from it so that flags can be listed without loading JAX."""

import dataclasses
import sys
import typing
from pathlib import Path
from typing import Literal

from kinet_jax.errors import KinetError, require_at_least
from kinet_jax.planning.config import PlanConfig

ROOT = Path(__file__).parents[2]

# Each names a module of this package.
Part = Literal[
    "decision",
    "search",
    "utilisation",
    "generation",
    "startup",
    "scaling",
    "accelerator",
    "paper_data",
    "demo",
]
PARTS: tuple[Part, ...] = typing.get_args(Part)
_LONG = ("paper_data", "demo")
_STRATEGIES = "CMA_ES", "SimpleES", "HillClimbing", "SAMR_GA", "DifferentialEvolution", "PSO"


@dataclasses.dataclass(frozen=True)
class Options:
    out: Path  # The folder of speed.json and speed.md; parts that ran there before are kept.
    only: tuple[Part, ...] = tuple(part for part in PARTS if part not in _LONG)  # Parts to run.
    page: Path | None = ROOT / "docs/speed.md"  # The page whose table is replaced, or none.
    run: Path = Path("pretrained:top")  # A run of pushes, for the simulator's top view.
    streamed_run: Path | None = None  # A run of streamed actions whose decision is timed too.
    streamed_data: Path | None = None  # The data set whose frames that run decides on.
    peer_python: Path = Path(sys.executable)  # An interpreter that has stable-worldmodel.
    config: PlanConfig = dataclasses.field(default_factory=PlanConfig)

    repeats: int = 5  # A steady time is the median of this many.
    decisions: int = 200  # Decisions to time, each on another frame.
    lewm_iterations: int = 30  # Of LeWM's CEM; 30 is its published budget.
    strategies: tuple[str, ...] = _STRATEGIES  # Names in evosax.algorithms.
    populations: tuple[int, ...] = (16, 64)  # Tried for each strategy.
    spreads: tuple[float, ...] = (0.3, 1.0, 3.0)  # Tried too, as multiples of the planner's.
    evaluations: int = 512  # The most candidates that any optimiser may price for a scene.
    search_scenes: int = 192  # Scenes that score the optimisers; a sixth as many more tune evosax.
    rollouts: int = 256  # Sequences of ten pushes in a batch.
    train_steps: int = 800  # Updates of the detector, and of the interaction network.
    episodes: int = 600  # Of generation. The plain loop takes a tenth as many.
    scenes: int = 10  # Planned in one call, and then ten times as many.
    keypoint_counts: tuple[int, ...] = (6, 12, 24, 48)  # The points of the curve.
    memory_decisions: int = 10_000  # Decisions over which memory must stay flat.
    paper_episodes: int = 10_000  # The paper's data set has this many, of 90 pushes.
    scanned_trials: int = 1000  # Closed-loop trials of 40 pushes, on an accelerator.
    train_flags: tuple[str, ...] = ()  # For `kinet train` on the paper's data set.
    demo_before: str = ""  # A commit whose demo is timed too; the target is half of that time.

    def __post_init__(self) -> None:
        require_at_least(self, repeats=1, decisions=1, lewm_iterations=1, search_scenes=6)
        require_at_least(self, rollouts=1, train_steps=100, episodes=10, scenes=1)
        require_at_least(self, memory_decisions=10, paper_episodes=10, scanned_trials=1)
        if not (self.strategies and self.populations and self.spreads):
            raise KinetError("--strategies, --populations and --spreads each need a value")
        require_at_least(self, evaluations=self.config.candidates + max(self.populations))
        if (self.streamed_run is None) != (self.streamed_data is None):
            raise KinetError("--streamed_run and --streamed_data go together")
