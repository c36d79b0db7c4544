"""Describe a data set, check its actions and camera, and draw a contact sheet."""

import dataclasses
from pathlib import Path

from kinet_jax import folders
from kinet_jax.data import checks, contact_sheet, store


@dataclasses.dataclass(frozen=True)
class Options:
    data: Path  # A data set from `kinet import` or `kinet generate`.
    sheet: Path | None = None  # Where to write the PNG; unset, contact_sheet.png in the data set.


def run(options: Options) -> None:
    dataset = store.Dataset(options.data)
    print(checks.report(dataset))
    path = options.sheet or options.data / "contact_sheet.png"
    with folders.atomic_write(path) as file:
        contact_sheet.draw(dataset).save(file, "PNG")
    print(f"contact sheet   {path}")
