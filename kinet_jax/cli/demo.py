"""Generate pushes, learn from them, plan in the simulator and write a report.

It writes OUT/data, OUT/run and OUT/report.html. The same command again resumes. --seed seeds all
three steps.
"""

import dataclasses
from pathlib import Path

from kinet_jax.cli import evaluate
from kinet_jax.evaluation.config import EvaluateConfig
from kinet_jax.sim.config import GenerateConfig
from kinet_jax.training.config import TrainConfig


@dataclasses.dataclass(frozen=True)
class Options:
    out: Path  # The folder of the data set, the run and the report.
    generate: GenerateConfig = dataclasses.field(default_factory=GenerateConfig)
    train: TrainConfig = dataclasses.field(default_factory=TrainConfig)
    evaluate: EvaluateConfig = dataclasses.field(default_factory=EvaluateConfig)


def run(options: Options) -> None:
    from kinet_jax import threads
    from kinet_jax.evaluation import closed_loop, report
    from kinet_jax.sim.generate import generate
    from kinet_jax.training.train import train

    path = options.out / "report.html"
    report.check_destination(path)
    data = generate(options.out / "data", options.generate)

    def rehearse() -> None:
        threads.beside(lambda: closed_loop.rehearse(data, options.train.model, options.evaluate))

    trained = train(data, options.out / "run", options.train, before_dynamics=rehearse)
    evaluate.run(evaluate.Options(trained.folder, report=path, config=options.evaluate))
