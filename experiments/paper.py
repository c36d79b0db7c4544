"""Reproduce the paper's tables and figures, with its baselines and ablations.

Run it as `python -m experiments.paper --flagfile experiments/cpu.flags --out DIR`. The same
command again resumes, and copies that run at once share the work.
"""

import dataclasses

from experiments import jobs
from experiments.options import Options
from kinet_jax import folders
from kinet_jax.cli import flags


def run(options: Options) -> None:
    # These load JAX, which --help and a mistyped flag need not wait for.
    from experiments import markdown
    from experiments.parts import all_parts

    parts = all_parts(options)
    settings = dataclasses.asdict(options)
    del settings["out"], settings["only"]

    def write_results() -> None:
        with jobs.lock(options.out, "results"):
            results: dict[str, markdown.Cells] = {
                name: {key: job.result for key, job in part.items() if job.done}
                for name, part in parts.items()
            }
            folders.write_json(options.out / "results.json", {"settings": settings, **results})
            with folders.atomic_write(options.out / "results.md") as file:
                file.write(markdown.render(results).encode())

    write_results()
    wanted = [job for name in options.only or parts for job in parts[name].values()]
    jobs.run_all(wanted, write_results)
    print(options.out / "results.md")


if __name__ == "__main__":
    flags.launch(Options, run)
