"""Simulate random pushes, or streamed play, and store them as a data set.

The same command again resumes an unfinished data set.
"""

import dataclasses
from pathlib import Path

from kinet_jax.sim.config import GenerateConfig


@dataclasses.dataclass(frozen=True)
class Options:
    out: Path  # The folder of the new data set.
    config: GenerateConfig = dataclasses.field(default_factory=GenerateConfig)


def run(options: Options) -> None:
    from kinet_jax.sim.generate import generate

    dataset = generate(options.out, options.config)
    unit = "pushes" if dataset.action_kind == "push" else "steps"
    print(f"{dataset.folder}: {len(dataset)} episodes, {sum(dataset.lengths)} {unit}")
