"""Train on recordings that KINet's simulator did not make, and plan in the room that made them.

Run it as `python -m experiments.outside --out DIR`. Each recording goes through `kinet import` and
`kinet train` with no other flag. The same command again resumes, and copies share the work.
"""

import dataclasses
from pathlib import Path
from typing import Literal

import numpy as np

from data_gen import record
from data_gen.config import RigConfig
from data_gen.rig import Rig, to_actions
from experiments import commands, jobs
from experiments.jobs import Job, Result
from kinet_jax import runs
from kinet_jax.cli import flags
from kinet_jax.data.store import Episode
from kinet_jax.errors import require_at_least
from kinet_jax.evaluation import jitted, metrics, trials
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.planning.config import PlanConfig
from kinet_jax.sim import geometry

Part = Literal["plain", "realistic", "robustness", "touching", "curve"]

_PUSHES = {"plain": 40, "realistic": 60}
_CURVE_EPISODES = (17, 67, 333)  # About 500, 2,000 and 10,000 pushes.
_VARIED_EPISODES = 500
_TOUCHING = 0.002  # Metres.
_OWN_KEYPOINT_MM = 15.0


@dataclasses.dataclass(frozen=True)
class Options:
    out: Path  # The folder of results.json, and of all that it is made from.
    only: tuple[Part, ...] = ()  # The parts to make, in this order; all if empty.
    episodes: int = 1500  # Episodes of 30 pushes in the two main recordings.
    trials: int = 100  # Closed-loop trials for each figure.

    def __post_init__(self) -> None:
        require_at_least(self, episodes=3, trials=1)


def training(options: Options, rig: RigConfig, episodes: int) -> Job:
    """Records, imports and trains; the job's folder is the run."""
    name = f"{rig.scene}-{rig.table}-{episodes}"

    def film(folder: Path) -> Result:
        record.run(record.Options(folder, rig, episodes))
        return {}

    filmed = Job(options.out, f"record-{name}", film, home=options.out / name / "recording")
    return commands.training(name, commands.importing(options.out, name, filmed))


def closed_loop(options: Options, name: str, rig: RigConfig, trained: Job | None) -> Job:
    """Trials of the planner of a run; without one, of random pushes and of doing nothing."""

    def score(policy: trials.Policy) -> Result:
        worlds = Rig(rig, range(options.trials))
        return trials.summarise(trials.run_trials(worlds, policy, _PUSHES[rig.scene], name))

    def work(_: Path) -> Result:
        if trained is None:
            return {"nothing": score(trials.do_nothing), "random": score(trials.random_pushes)}
        return score(trials.PlannerPolicy(runs.open_run(trained.folder), PlanConfig()))

    return Job(options.out, f"trials-{name}", work, options.trials, (trained,) if trained else ())


def touching(options: Options, trained: Job) -> Job:
    """How often two touching things of one colour each have a keypoint, under random pushes."""

    def work(_: Path) -> Result:
        model = runs.load(trained.folder)
        rig = Rig(RigConfig("realistic", same_colour=1), range(options.trials))
        images, poses, actions = [rig.images()], [rig.poses], []
        for _push in range(record.Options.pushes):
            actions.append(rig.random_actions())
            rig.step(actions[-1])
            images.append(rig.images())
            poses.append(rig.poses)
        pairs = np.stack(poses, 1)[:, :, :2]
        touches = geometry.separation(rig.boxes[:, None, :2], pairs)[..., 0, 1] < _TOUCHING
        centres = to_actions(np.tile(pairs[..., :2], 2))[..., :2]
        episodes = list(map(Episode, np.stack(images, 1), np.stack(actions, 1)))
        kept: dict[str, list] = {"followed": [], "one_picture": []}
        for table in np.flatnonzero(touches.any(axis=1)):
            states = {
                "followed": jitted.encode_episode(model, episodes[table]),
                "one_picture": [jitted.encode(model, each) for each in episodes[table].images],
            }
            for name, found in states.items():
                times = np.flatnonzero(touches[table])
                kept[name].append([_apart(found[time], centres[table, time]) for time in times])
        return {"frames": int(touches.sum()), **{k: metrics.mean(v) for k, v in kept.items()}}

    return Job(options.out, "touching", work, options.trials, (trained,))


def _apart(keypoints: Keypoints, centres: np.ndarray) -> bool:
    """Whether two centres [2, 2] in mm have different keypoints, each near its own."""
    distances = np.linalg.norm(centres[:, None] - np.asarray(keypoints.position), axis=-1)
    distances = np.where(keypoints.present, distances, np.inf)
    first, second = distances.argmin(axis=1)
    return bool(first != second and distances.min(axis=1).max() < _OWN_KEYPOINT_MM)


def all_parts(options: Options) -> dict[Part, list[Job]]:
    plain, real = RigConfig("plain"), RigConfig("realistic")
    on_plain, on_real = (training(options, rig, options.episodes) for rig in (plain, real))
    on_varied = training(options, RigConfig("realistic", table="varied"), _VARIED_EPISODES)
    changes = {
        "darker": (RigConfig("realistic", light_scale=0.75), on_real),
        "moved-camera": (RigConfig("realistic", camera_shift_mm=3), on_real),
        "unseen-table": (RigConfig("realistic", table="unseen"), on_varied),
    }

    def with_trivial(rig: RigConfig, trained: Job) -> list[Job]:
        runs_by_name = {rig.scene: trained, f"{rig.scene}-trivial": None}
        return [closed_loop(options, name, rig, run) for name, run in runs_by_name.items()]

    return {
        "plain": with_trivial(plain, on_plain),
        "realistic": with_trivial(real, on_real),
        "robustness": [closed_loop(options, name, *change) for name, change in changes.items()],
        "touching": [touching(options, on_real)],
        "curve": [
            closed_loop(options, f"episodes-{count}", real, training(options, real, count))
            for count in _CURVE_EPISODES
        ],
    }


def run(options: Options) -> None:
    jobs.run_parts(options.out, all_parts(options), options.only)


if __name__ == "__main__":
    flags.launch(Options, run)
