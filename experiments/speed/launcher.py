"""Measure every path beside its peer, and write the table of docs/speed.md.

Run it as `python -m experiments.speed --out DIR` on idle cores. Each part has a fresh process and
no compilation cache.
"""

import dataclasses
import importlib
import json
import multiprocessing
import os
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, TypeVar

from experiments.speed import report
from experiments.speed.options import Options, Part
from experiments.speed.rows import Row
from kinet_jax import folders
from kinet_jax.errors import KinetError

Value = TypeVar("Value")


def run(options: Options) -> None:
    if options.page:
        report.around_table(options.page)  # Refused now, and not after minutes of work.
    options.out.mkdir(parents=True, exist_ok=True)
    path = options.out / "speed.json"
    results: dict[str, Any] = {"hardware": _afresh(_hardware), "parts": {}}
    if path.exists():
        earlier = json.loads(path.read_bytes())
        if earlier["hardware"] != results["hardware"]:
            raise KinetError(f"{path} is from {earlier['hardware']}; choose another --out")
        results = earlier

    failures = []
    for part in options.only:
        print(f"speed: {part}", file=sys.stderr)
        began = time.perf_counter()
        try:
            rows, failure = _afresh(_measure, part, options)
        except BrokenProcessPool:
            rows, failure = [], "its process was killed"
        if failure:
            failures.append(f"{part}: {failure}")
            rows.append(Row(f"The rest of `{part}`", note=f"Failed: {failure}"))
        results["parts"][part] = {
            "seconds": time.perf_counter() - began,
            "flags": _changed_flags(options, Options(options.out)),
            "rows": [row.to_json() for row in rows],
        }
        folders.write_json(path, results)

    table = report.render(results)
    (options.out / "speed.md").write_text(table)
    print(table, end="")
    if failures:
        raise KinetError("; ".join(failures))
    if options.page:
        options.page.write_text(table.join(report.around_table(options.page)))


def _afresh(function: Callable[..., Value], *arguments: object) -> Value:
    """Calls a function in a new process. This one never loads JAX, so it holds no device."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, initializer=_set_environment) as pool:
        return pool.submit(function, *arguments).result()


def _set_environment() -> None:
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
    # A part shares the accelerator with the commands and the peer that it starts.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ["TQDM_DISABLE"] = "1"
    import data_gen  # noqa: F401  (It selects a headless OpenGL, before MuJoCo is imported.)


def _hardware() -> str:
    from experiments.speed import hardware

    return hardware.describe()


def _measure(part: Part, options: Options) -> tuple[list[Row], str | None]:
    """A part's rows, and what stopped it early. One part's failure does not cost the others."""
    rows: list[Row] = []
    try:
        rows.extend(importlib.import_module(f"{__package__}.{part}").measure(options))
    except Exception as error:
        if not isinstance(error, KinetError | OSError):
            traceback.print_exc()
        return rows, str(error) or type(error).__name__
    return rows, None


def _changed_flags(options: Any, defaults: Any) -> list[str]:
    """The flags that differ from their defaults, but for paths and the choice of parts."""
    flags = []
    for field in dataclasses.fields(options):
        value, default = getattr(options, field.name), getattr(defaults, field.name)
        if dataclasses.is_dataclass(value):
            flags += _changed_flags(value, default)
        elif value != default and field.name != "only" and not isinstance(value, Path | None):
            shown = ",".join(map(str, value)) if isinstance(value, tuple) else value
            flags.append(f"--{field.name}={shown}")
    return flags
