"""What a stage of training reports: its losses for TensorBoard, and its pace."""

import contextlib
import json
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tensorboardX import SummaryWriter

from kinet_jax import folders, processes

_PACE = "pace.json"


class Pace(NamedTuple):
    """The timing of a stage since it last began or resumed."""

    first_step_seconds: float  # With the sampler's set-up and compilation.
    steps: int  # After the first.
    seconds: float  # Of those steps, with their logs and checkpoints.
    waiting_seconds: float  # Of those seconds, spent waiting for a batch.

    @property
    def waiting_share(self) -> float:
        """An upper bound on the devices' idle share: they may still be busy with the last step."""
        return self.waiting_seconds / self.seconds if self.steps else 0.0


def read_pace(run: Path, stage: str) -> Pace:
    """The pace of a run's stage, by the stage's name."""
    return Pace(**json.loads((_folder(run, stage) / _PACE).read_bytes()))


class Log:
    """Times a stage's steps. Only the first process writes."""

    def __init__(self, run: Path, stage: str):
        self._folder, self._stage = _folder(run, stage), stage
        self._writer = SummaryWriter(str(self._folder)) if processes.index() == 0 else None
        self._asked: list[float] = []  # When the first two batches were asked for.
        self._steps, self._waited = -1, 0.0

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """Goes round the wait for each step's batch."""
        asked = time.perf_counter()
        yield
        self._steps += 1
        if self._steps < 2:
            self._asked.append(asked)
        if self._steps:
            self._waited += time.perf_counter() - asked

    def pace(self) -> Pace:
        now = time.perf_counter()
        first, second, *_ = *self._asked, now
        return Pace(second - first, self._steps, now - second, self._waited)

    def write(self, step: int, diagnostics: Mapping[str, Any]) -> None:
        if self._writer:
            for name, value in {**diagnostics, "waiting_share": self.pace().waiting_share}.items():
                self._writer.add_scalar(f"{self._stage}/{name}", float(value), step)

    def close(self) -> None:
        if self._writer:
            pace = self.pace() if self._asked else None
            self._writer.close()
            if pace:
                folders.write_json(self._folder / _PACE, pace._asdict())


def _folder(run: Path, stage: str) -> Path:
    return run / "logs" / stage
