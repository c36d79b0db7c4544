"""`kinet` commands as jobs, run as a user would run them, with what they cost."""

import subprocess
import sys
from pathlib import Path

from experiments.jobs import Job, Result
from kinet_jax import runs
from kinet_jax.errors import KinetError

# A child's peak memory starts from its parent's, so a small process stands in between.
_METER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(time.perf_counter() - began, *resource.getrusage(resource.RUSAGE_CHILDREN)[:3])
sys.exit(status)
"""


def kinet(*arguments: str) -> Result:
    """Runs a command in a process of its own, and gives what it cost."""
    return python("-m", "kinet_jax", *arguments, name=f"kinet {arguments[0]}")


def python(*arguments: str, name: str = "python") -> Result:
    return metered(sys.executable, *arguments, name=name)


def metered(*command: str, name: str | None = None) -> Result:
    """Runs a command, and gives its wall time, CPU time and peak memory."""
    process = subprocess.run(
        [sys.executable, "-c", _METER, *command], stdout=subprocess.PIPE, text=True
    )
    if process.returncode:
        raise KinetError(f"{name or command[0]} failed")
    seconds, user, system, kilobytes = map(float, process.stdout.split()[-4:])
    return {"seconds": seconds, "cpu_seconds": user + system, "peak_mb": kilobytes / 1024}


def importing(out: Path, name: str, source: Job | Path, *flags: str) -> Job:
    """Imports a recording, or the one in a job's folder; this job's folder is the data set."""
    path, needs = (source.folder, (source,)) if isinstance(source, Job) else (source, ())

    def work(folder: Path) -> Result:
        return kinet("import", f"--source={path}", f"--out={folder}", *flags)

    settings = None if needs else str(path.resolve())
    return Job(out, f"import-{name}", work, settings, needs, out / name / "data")


def training(name: str, data: Job) -> Job:
    """Trains, with no other flag, on the data set in a job's folder; this job's is the run."""

    def work(folder: Path) -> Result:
        cost = kinet("train", f"--data={data.folder}", f"--out={folder}")
        return {"import": data.result, "train": cost, **runs.open_run(folder).validation}

    return Job(data.out, f"train-{name}", work, needs=(data,), home=data.out / name / "run")
