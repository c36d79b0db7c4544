"""Joins the other processes of a job, when the environment says that there are some."""

import contextlib
import functools
import io
import os
import re
from collections.abc import Callable
from typing import Any

from kinet_jax.cli.flags import UsageError

_PROCESS = "KINET_PROCESS"
_COORDINATOR = "JAX_COORDINATOR_ADDRESS"
# How long a process that fails alone waits for the others, before it takes them down with it.
_SHUTDOWN_SECONDS = 30


def joined(run: Callable[[Any], None]) -> Callable[[Any], None]:
    """A command's `run` as one process of a job. The first process alone prints."""

    @functools.wraps(run)
    def call(options: Any) -> None:
        if join() == 0:
            return run(options)
        os.environ["TQDM_DISABLE"] = "1"
        with contextlib.redirect_stdout(io.StringIO()):
            return run(options)

    return call


def join() -> int:
    """Starts `jax.distributed` if KINET_PROCESS is set, and returns this process's index."""
    if not (setting := os.environ.get(_PROCESS)):
        return 0
    # Detection is asked for, never assumed: the tasks of a Slurm job may be separate runs.
    place = {} if setting == "auto" else _place(setting)
    import jax

    # That service would swallow the SIGTERM with which a scheduler ends a job.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(**place, shutdown_timeout_seconds=_SHUTDOWN_SECONDS)
    except ValueError as error:
        raise UsageError(
            f"{_PROCESS}={setting} found no cluster ({error}); "
            f"set it to INDEX/COUNT, and {_COORDINATOR} to HOST:PORT"
        ) from error
    return jax.process_index()


def _place(setting: str) -> dict[str, Any]:
    numbers = re.fullmatch(r"(\d+)/(\d+)", setting)
    if not numbers or int(numbers[1]) >= int(numbers[2]):
        raise UsageError(f"{_PROCESS} takes auto or INDEX/COUNT, such as 0/2, not '{setting}'")
    if not re.fullmatch(r".+:\d+", os.environ.get(_COORDINATOR, "")):
        raise UsageError(f"{_PROCESS}={setting} needs {_COORDINATOR}: HOST:PORT of process 0")
    return {
        "process_id": int(numbers[1]),
        "num_processes": int(numbers[2]),
        "cluster_detection_method": "deactivate",
    }
