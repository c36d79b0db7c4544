"""The wall time of `make demo` in a fresh clone, with nothing installed or compiled before."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from experiments import commands
from experiments.speed import cold
from experiments.speed.options import ROOT, Options
from experiments.speed.rows import Row, command_row
from kinet_jax.training.log import read_pace

_FAST_ENOUGH = 300.0  # Seconds.


def measure(options: Options) -> Iterator[Row]:
    most = _FAST_ENOUGH
    if commit := options.demo_before:
        with cold.scratch(options.out) as folder:
            before = _demo(f"`make demo` at {commit}", commit, folder, folder / "demo.json")
        yield before
        most = max(most, (before.value or 0) / 2)
    with cold.scratch(options.out) as folder:
        yield _demo("`make demo`", "HEAD", folder, options.out / "demo.json", most)
        run = folder / "clone/out/demo/run"
        paces = [read_pace(run, stage.name) for stage in (run / "logs").iterdir()]
    waited = sum(pace.waiting_seconds for pace in paces) / sum(pace.seconds for pace in paces)
    yield Row("Waiting for data, of its training", 100 * waited, "%", most=5)


def _demo(name: str, commit: str, folder: Path, printed: Path, most: float | None = None) -> Row:
    clone = folder / "clone"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    subprocess.run(["git", "-C", clone, "checkout", "--quiet", "--detach", commit], check=True)
    # This checkout must not stand in for the clone's package.
    make = "env", "-u", "PYTHONPATH", "make", "-s", "-C", str(clone), f"PYTHON={sys.executable}"
    install, demo = (
        commands.metered("sh", "-c", '"$@" > "$0"', str(printed), *make, target, name="make")
        for target in ("install", "demo")
    )
    planning = json.loads(printed.read_bytes())["planning"]
    ours, idle = (planning[policy]["mean_mm"]["value"] for policy in ("kinet", "do_nothing"))
    note = (
        f"{install['seconds']:.0f} s of it is the install. "
        f"It ends {ours:.2f} mm from the goal; doing nothing, {idle:.0f} mm"
    )
    total = demo | {"seconds": install["seconds"] + demo["seconds"]}
    return command_row(name, total, most=most, note=note)
