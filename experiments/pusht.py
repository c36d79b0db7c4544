"""Train on PushT's demonstrations, on random play and on the streamed table, and plan in each.

Run it as `python -m experiments.pusht --source ZARR --out DIR`. Each recording goes through `kinet
import --action target` and `kinet train` with no other flag. The same command again resumes, and
copies share the work.
"""

import dataclasses
from pathlib import Path
from typing import Any, Literal

import numpy as np

from data_gen import pusht_play
from experiments import commands, jobs, pusht_trials
from experiments.jobs import Job, Result
from experiments.pusht_trials import Contender, Trace
from kinet_jax import runs
from kinet_jax.cli import flags
from kinet_jax.data.store import Dataset
from kinet_jax.errors import require_at_least
from kinet_jax.evaluation import closed_loop, environments, metrics
from kinet_jax.evaluation.config import EvaluateConfig
from kinet_jax.planning.config import PlanConfig

Part = Literal["near", "far", "play", "own", "table"]
Task = Literal["near", "far", "own"]
Trivial = Literal["nothing", "random"]

_APART = {"near": 25, "far": 75}
_STEPS = {"near": 50, "far": 150, "own": 300}
# The environment's own goal says nothing of the pusher, and 95% coverage is a third of a pixel.
_OWN_TASK: dict[str, Any] = {"tool_goal": False, "tolerance": 0.15}


@dataclasses.dataclass(frozen=True)
class Options:
    source: Path  # The demonstrations: Diffusion Policy's zarr folder.
    out: Path  # The folder of results.json, and of all that it is made from.
    only: tuple[Part, ...] = ()  # The parts to make, in this order; all if empty.
    split: Literal["test", "validation"] = "test"  # Tune on validation, whose trials all differ.
    trials: int = 100  # Trials for each seed, and on the table.
    seeds: int = 3  # Each draws its own trials, and seeds the planner.
    plan: PlanConfig = dataclasses.field(default_factory=PlanConfig)

    def __post_init__(self) -> None:
        require_at_least(self, trials=1, seeds=1)


def summarise(traces: list[Trace]) -> Result:
    result: Result = {"trials": len(traces)}
    for name in traces[0].scores:
        values = np.array([trace.scores[name] for trace in traces])
        result[name] = metrics.share(values) if values.dtype == bool else metrics.mean(values)
    if seconds := [each for trace in traces for each in trace.decision_seconds]:
        result["decision"] = environments.timing(seconds)
    return result


def trials(options: Options, task: Task, demonstrations: Job, who: Job | Trivial) -> Job:
    """The figures of a trained run or a trivial policy, pooled from one job for each seed."""
    name = f"{task}-{who.name.removeprefix('train-') if isinstance(who, Job) else who}"
    needs = (demonstrations, who) if isinstance(who, Job) else (demonstrations,)
    settings = [options.split, options.trials, options.plan if isinstance(who, Job) else None]

    def contender(seed: int) -> Contender:
        if isinstance(who, Job):
            plan = dataclasses.replace(options.plan, **(_OWN_TASK if task == "own" else {}))
            return pusht_trials.planner(who.folder, plan, seed)
        return pusht_trials.random_actions(seed) if who == "random" else pusht_trials.do_nothing()

    def one_seed(seed: int) -> Job:
        def work(folder: Path) -> Result:
            if task == "own":
                first = (2 * seed + (options.split == "test")) << 32
                starts = range(first, first + options.trials)
                traces = pusht_trials.run_own_task(contender(seed), starts, _STEPS[task])
            else:
                data = Dataset(demonstrations.folder)
                pairs = pusht_trials.draw_pairs(
                    options.source, data, options.split, _APART[task], options.trials, seed
                )
                traces = pusht_trials.run_pairs(contender(seed), pairs, _STEPS[task])
            jobs.save(folder, traces)
            return summarise(traces)

        return Job(options.out, f"{name}-seed{seed}", work, settings, needs)

    def pool(_: Path) -> Result:
        traces = [trace for job in seeds for trace in jobs.load(job)]
        return {"split": options.split, "steps": _STEPS[task], **summarise(traces)}

    seeds = tuple(map(one_seed, range(options.seeds)))
    return Job(options.out, name, pool, settings, seeds)


def random_play(options: Options) -> Job:
    """Records, imports and trains; the job's folder is the run."""

    def film(folder: Path) -> Result:
        pusht_play.run(pusht_play.Options(folder))
        return {}

    filmed = Job(options.out, "record-play", film, home=options.out / "play" / "recording")
    data = commands.importing(options.out, "play", filmed, "--action=target")
    return commands.training("play", data)


def table(options: Options) -> Job:
    """Generates, trains and plans on the streamed table; the job's folder has the report."""
    config = EvaluateConfig(options.trials, seed=int(options.split == "test"), plan=options.plan)

    def generate(folder: Path) -> Result:
        return commands.kinet("generate", "--action=target", f"--out={folder}")

    def work(folder: Path) -> Result:
        return closed_loop.evaluate(runs.open_run(trained.folder), config, folder / "report.html")

    data = Job(options.out, "generate-table", generate, home=options.out / "table" / "data")
    trained = commands.training("table", data)
    return Job(options.out, "table", work, config, (trained,))


def all_parts(options: Options) -> dict[Part, list[Job]]:
    data = commands.importing(options.out, "demonstrations", options.source, "--action=target")
    on_demonstrations, on_play = commands.training("demonstrations", data), random_play(options)

    def with_trivial(task: Task, trained: Job) -> list[Job]:
        everyone: list[Job | Trivial] = [trained, "nothing", "random"]
        return [trials(options, task, data, who) for who in everyone]

    return {
        "near": with_trivial("near", on_demonstrations),
        "far": with_trivial("far", on_demonstrations),
        "play": with_trivial("near", on_play) + with_trivial("far", on_play),
        "own": with_trivial("own", on_demonstrations),
        "table": [table(options)],
    }


def run(options: Options) -> None:
    jobs.run_parts(options.out, all_parts(options), options.only)


if __name__ == "__main__":
    flags.launch(Options, run)
