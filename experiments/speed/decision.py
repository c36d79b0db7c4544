"""A decision through `Planner.act`, beside a plan of LeWM's."""

import itertools
import json
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax

from experiments.speed import scenes
from experiments.speed.options import ROOT, Options
from experiments.speed.rows import Row
from kinet_jax import runs
from kinet_jax.data.preprocessing import Preprocessing
from kinet_jax.data.store import Dataset
from kinet_jax.errors import KinetError
from kinet_jax.planning.planner import Planner

_INSTALL = "pip install stable-worldmodel imageio opencv-python"
_COMPILATION = "/jax/core/compile/backend_compile_duration"


def measure(options: Options) -> Iterator[Row]:
    # First, because a child's peak memory starts from its parent's.
    lewm = time_lewm(options)
    yield lewm
    planner = Planner.load(options.run, options.config)
    yield from _rows("table", planner, scenes.random_play(options.decisions + 1), lewm, 1000)
    if options.streamed_run and options.streamed_data:
        run, pairs = _recorded(options.streamed_run, options.streamed_data)
        recorded = list(itertools.islice(pairs, options.decisions + 1))
        yield from _rows("streamed", Planner(run, options.config), recorded, lewm, 100)


def time_lewm(options: Options) -> Row:
    name = "A plan of LeWM's predictor"
    device = "cuda" if jax.default_backend() == "gpu" else "cpu"
    arguments = ["-m", f"{__package__}.lewm", device, str(options.lewm_iterations)]
    peer = subprocess.run(
        [options.peer_python.absolute(), *arguments], cwd=ROOT, capture_output=True, text=True
    )
    if peer.returncode:
        cause = "".join(peer.stderr.strip().splitlines()[-1:])
        return Row(name, note=f"{cause}; it needs `{_INSTALL}`")
    result = json.loads(peer.stdout.splitlines()[-1])
    taken = result.pop("seconds")
    return Row(name, taken, "s", steady_s=taken, **result)


def _rows(
    kind: str, planner: Planner, pairs: Sequence[scenes.Pair], lewm: Row, least: float
) -> Iterator[Row]:
    first = scenes.time_decisions(planner, [pairs[0]] * 2).first
    events: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, duration_secs, **_: events.append(event)
    )
    planner.reset()
    timing = scenes.time_decisions(planner, pairs)._replace(first=first)
    note = f"The slowest of {len(timing.later)}: {1000 * max(timing.later):.1f} ms"
    yield timing.row(f"A {kind} decision", 1000 * timing.steady, "ms", note=note)
    yield Row(f"Compilations in later {kind} decisions", events.count(_COMPILATION), most=0)
    ratio = lewm.value and lewm.value / timing.steady
    yield Row(f"LeWM's time over a {kind} decision's", ratio, "times", least=least)


def _recorded(folder: Path, data_folder: Path) -> tuple[runs.Run, Iterator[scenes.Pair]]:
    """A run that takes a data set's stored frames, and those frames with their episode's last."""
    run, data = runs.open_run(folder), Dataset(data_folder)
    if data.preprocessing.shape != run.preprocessing.shape:
        raise KinetError(f"{data_folder} holds frames of another size than {folder} learned from")
    episodes = (data.episode(index).images for index in range(len(data)))
    pairs = ((frame, images[-1]) for images in episodes for frame in images)
    return run._replace(preprocessing=Preprocessing.identity(*data.preprocessing.shape)), pairs
