"""Pieces of work that are done once, and that several processes can share."""

import dataclasses
import hashlib
import json
import pickle
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock

from kinet_jax import folders
from kinet_jax.errors import KinetError

Result = dict[str, Any]

_CONTENT = "content.pickle"
_POLL_SECONDS = 1.0


@dataclasses.dataclass(frozen=True)
class Job:
    """`work(folder)` may keep files in its folder, and returns a result that JSON can hold.

    A result is filed under its settings and the results that it needs, so a change to either
    redoes the job and overwrites nothing.
    """

    out: Path
    name: str
    work: Callable[[Path], Result]
    settings: Any = None
    needs: tuple["Job", ...] = ()
    home: Path | None = None  # A fixed folder, for work that guards its own.

    @property
    def folder(self) -> Path:
        return self.home or self.out / "work" / self._label

    @property
    def done(self) -> bool:
        return all(need.done for need in self.needs) and self._path.exists()

    @property
    def result(self) -> Result:
        return json.loads(self._path.read_bytes())

    @property
    def _label(self) -> str:
        inputs = [self.settings, [need.result for need in self.needs]]
        text = json.dumps(inputs, default=dataclasses.asdict, sort_keys=True)
        return f"{self.name}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"

    @property
    def _path(self) -> Path:
        return self.folder / f"{self._label}.json"

    def attempt(self) -> bool:
        """Does the work unless it is done; False if it must wait for others."""
        if not all(need.done for need in self.needs):
            return False
        try:
            held = lock(self.out, self.name).acquire(blocking=False)
        except filelock.Timeout:
            return False
        with held:
            if not self.done:
                print(f"{self.name}: begun", file=sys.stderr)
                began = time.process_time()
                result = self.work(self.folder)
                folders.write_json(self._path, result)
                print(f"{self.name}: {time.process_time() - began:.0f} CPU-s", file=sys.stderr)
        return True


def lock(out: Path, name: str) -> filelock.BaseFileLock:
    """The system frees it when its process dies, so a killed launcher blocks nobody."""
    (out / "locks").mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(out / "locks" / name)


def with_needs(jobs: Iterable[Job]) -> Iterator[Job]:
    """Each job, after all that it needs."""
    for job in jobs:
        yield from with_needs(job.needs)
        yield job


def run_all(jobs: Iterable[Job], after_each: Callable[[], None]) -> None:
    """Always takes the first job that is free, until each is done here or elsewhere.

    A failure costs only the jobs that need that one; it is raised when the rest are done.
    """
    pending = list({job.name: job for job in with_needs(jobs)}.values())
    failures: dict[str, str] = {}

    def is_open(job: Job) -> bool:
        return not (job.done or any(other.name in failures for other in with_needs([job])))

    def attempt(job: Job) -> bool:
        try:
            return job.attempt()
        except Exception as error:
            if not isinstance(error, KinetError | OSError):
                traceback.print_exc()
            failures[job.name] = f"{job.name} failed: {error}"
            print(failures[job.name], file=sys.stderr)
            return True

    while pending := list(filter(is_open, pending)):
        if any(map(attempt, pending)):
            after_each()
        else:
            time.sleep(_POLL_SECONDS)
    if failures:
        raise KinetError(f"unfinished, because of {', '.join(failures)}")


def run_parts(out: Path, parts: Mapping[Any, list[Job]], only: Sequence[str]) -> None:
    """Does the parts named in `only`, or all, and keeps every result so far in results.json."""
    every = list(with_needs(job for part in parts.values() for job in part))

    def write_results() -> None:
        with lock(out, "results"):
            results = {job.name: job.result for job in every if job.done and job.result}
            folders.write_json(out / "results.json", results)

    run_all([job for name in only or parts for job in parts[name]], write_results)
    write_results()
    print(out / "results.json")


def save(folder: Path, content: Any) -> None:
    """Keeps what a job made, and JSON cannot hold, for the jobs that need it."""
    with folders.atomic_write(folder / _CONTENT) as file:
        pickle.dump(content, file)


def load(job: Job) -> Any:
    return pickle.loads((job.folder / _CONTENT).read_bytes())
