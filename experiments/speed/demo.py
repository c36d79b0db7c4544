"""The wall time of `make demo` in a fresh clone, with nothing installed or compiled before."""

import json
import subprocess
import sys
from collections.abc import Iterator

from experiments import commands
from experiments.speed import cold
from experiments.speed.options import ROOT, Options
from experiments.speed.rows import Row, command_row
from kinet_jax.training.log import read_pace

_FAST_ENOUGH = 300  # Seconds.


def measure(options: Options) -> Iterator[Row]:
    with cold.scratch(options.out) as folder:
        clone = folder / "clone"
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        printed = options.out / "demo.json"
        make = "make", "--silent", "-C", str(clone), f"PYTHON={sys.executable}"
        install, demo = (
            commands.metered("sh", "-c", '"$@" > "$0"', str(printed), *make, target, name="make")
            for target in ("install", "demo")
        )
        run = clone / "out/demo/run"
        paces = [read_pace(run, stage.name) for stage in (run / "logs").iterdir()]
    yield command_row(
        "`make demo`",
        demo | {"seconds": install["seconds"] + demo["seconds"]},
        most=max(options.demo_before / 2, _FAST_ENOUGH),
        note=f"{install['seconds']:.0f} s of it is the install",
    )
    planning = json.loads(printed.read_bytes())["planning"]
    ours, idle = (planning[name]["mean_mm"]["value"] for name in ("kinet", "do_nothing"))
    yield Row("Its mean distance to the goal", ours, "mm", note=f"Doing nothing: {idle:.0f} mm")
    waited = sum(pace.waiting_seconds for pace in paces) / sum(pace.seconds for pace in paces)
    yield Row("Waiting for data, of its training", 100 * waited, "%", most=5)
