"""How long the command line takes, beside Python that only imports JAX."""

import re
import subprocess
import sys
from collections.abc import Iterator

from PIL import Image

from experiments import commands
from experiments.speed import cold, scenes
from experiments.speed.options import Options
from experiments.speed.rows import Row, command_row


def measure(options: Options) -> Iterator[Row]:
    with cold.scratch(options.out) as folder:
        pairs = scenes.random_play(options.repeats + 1)
        Image.fromarray(pairs[0][1]).save(folder / "goal.png")

        def plan(index: int) -> commands.Result:
            """Each call has another picture and seed."""
            Image.fromarray(pairs[index][0]).save(folder / "now.png")
            pictures = f"--image={folder}/now.png", f"--goal={folder}/goal.png"
            return commands.kinet("plan", f"--run={options.run}", *pictures, f"--seed={index}")

        yield command_row("A first `kinet plan`", plan(0))
        # In turns, so that a change in the machine's load reaches all three.
        rounds = [
            (plan(index), commands.python("-c", "import jax"), commands.kinet("--help"))
            for index in range(1, len(pairs))
        ]
    again, bare, helped = (
        sorted(costs, key=lambda cost: cost["seconds"])[len(costs) // 2]
        for costs in zip(*rounds, strict=True)
    )
    yield command_row('`python -c "import jax"`', bare)
    yield command_row("A second `kinet plan`", again)
    ratio = again["seconds"] / bare["seconds"]
    yield Row("A second `kinet plan` over `import jax`", ratio, "times", most=3)
    yield command_row("`kinet --help`", helped)
    command = [sys.executable, "-X", "importtime", "-m", "kinet_jax", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    yield Row("Modules of JAX that it imports", len(re.findall(r"\| +jax\b", imports)), most=0)
