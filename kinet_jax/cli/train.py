"""Learn a world model from a data set's images and actions; the same command again resumes."""

import dataclasses
import json
from pathlib import Path

from kinet_jax.training.config import TrainConfig


@dataclasses.dataclass(frozen=True)
class Options:
    data: Path  # The data set, from `kinet generate` or `kinet import`.
    out: Path  # The folder of the run.
    train: TrainConfig = TrainConfig()


def run(options: Options) -> None:
    from kinet_jax.data.store import Dataset
    from kinet_jax.training.train import train

    trained = train(Dataset(options.data), options.out, options.train)
    print(json.dumps({"run": str(trained.folder), "validation": trained.validation}))
