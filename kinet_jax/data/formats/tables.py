"""Tables of actions in CSV or JSON, one row an action."""

import csv
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kinet_jax.data.formats import takes

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl")

# Columns that place or score a row, and are not part of its action.
_COUNTER = re.compile(r"(|i|n|idx|index|unnamed_0|(time_?)?step|frame)(_(id|idx|index|number))?")
_CLOCK = re.compile(r"t|ts|time(_?stamp)?(_\w+)?")
_REMARK = re.compile(r"episode(_\w+)?|reward|done|success|terminated|truncated")
_MISSING = ("", "na", "n/a", "null", "none")


class _Table(NamedTuple):
    names: list[str] | None
    rows: dict[str, list[Any]]  # Cells by the row's place in the file, such as "line 3".


def read(path: Path, selection: takes.Selection) -> tuple[tuple[str, ...], np.ndarray]:
    """The names of the action's columns, if the table has any, and their values [rows, A]."""
    with takes.reading(path):
        table = _json(path, selection) if "json" in path.suffix.lower() else _csv(path)
        if not table.rows:
            raise ValueError("it has no rows of numbers")
        width = len(table.names or max(table.rows.values(), key=len))
        for place, cells in table.rows.items():
            if len(cells) != width:
                raise ValueError(f"{place} has {len(cells)} values, and the table {width} columns")
        names = table.names or [str(column) for column in range(width)]
        _check_order(table, names)
        chosen = takes.pick_columns(names, selection) or _action_columns(table, names, selection)
        actions = np.stack([_numbers(table, names, column) for column in chosen], axis=1)
    return tuple(names[column] for column in chosen if table.names), actions.astype(np.float32)


def _csv(path: Path) -> _Table:
    lines = [line.removeprefix("# ") for line in path.read_text("utf-8-sig").splitlines()]
    # A tab or semicolon goes before a comma, which beside them is a decimal mark.
    filled = list(filter(str.strip, lines))
    common = (mark for mark in "\t;,| " if 2 * sum(mark in line for line in filled) > len(filled))
    delimiter = next(common, ",")
    try:
        parsed = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(error) from error
    cleaned = ([cell.strip() for cell in cells] for cells in parsed)
    rows = {number: cells for number, cells in enumerate(cleaned, 1) if any(cells)}
    has_points = any(_is_decimal(cell) for cells in rows.values() for cell in cells)
    if delimiter != "," and not has_points:
        rows = {number: [cell.replace(",", ".") for cell in rows[number]] for number in rows}
    # Above the numbers may stand titles, the header and units; the header is the fullest of them.
    headings = []
    for number, cells in list(rows.items()):
        if any(map(_is_number, cells)) and not (has_points and _is_numbered_header(cells)):
            break
        headings.append(rows.pop(number))
    # Bare separators between two rows may be a spacer or a lost action.
    for number in range(min(rows, default=0), max(rows, default=0)):
        if number not in rows and len(parsed[number - 1]) > 1:
            raise ValueError(f"line {number} has no values; fill it in or delete it")
    names = max(headings, key=lambda cells: sum(map(bool, cells)), default=None)
    if names and not any(names[1:]) and any(len(cells) > 1 for cells in rows.values()):
        names = None  # A title, and no header.
    return _Table(names, {f"line {number}": cells for number, cells in rows.items()})


def _is_numbered_header(cells: list[str]) -> bool:
    """Whether `cells` is the 0,1,2,3 that pandas writes above columns that have no names."""
    numbers = list(filter(None, cells))
    return len(numbers) > 1 and numbers == [str(column) for column in range(len(numbers))]


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _is_decimal(cell: str) -> bool:
    return "." in cell and _is_number(cell)


def _json(path: Path, selection: takes.Selection) -> _Table:
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix.lower() == ".jsonl":
        content = [json.loads(line) for line in text.splitlines() if line.strip()]
    else:
        content = json.loads(text)
    if isinstance(content, dict):
        content = content[takes.pick_action_key(content, selection, path)]
    if not isinstance(content, list):
        raise ValueError("expected a list with one entry an action")
    records = [{} if entry is None else _flatten(entry) for entry in content]
    names = list(dict.fromkeys(name for record in records for name in record))
    # The null in {"action": null} stands for a whole list, and is no column of its own.
    names = [name for name in names if not any(other.startswith(f"{name}.") for other in names)]
    rows = {
        f"entry {number}": [record.get(name) for name in names]
        for number, record in enumerate(records)
    }
    return _Table(names if any(isinstance(entry, dict) for entry in content) else None, rows)


def _flatten(value: Any, name: str = "") -> dict[str, Any]:
    """Maps {"action": [x, y]} to {"action.0": x, "action.1": y}."""
    if not isinstance(value, dict | list):
        return {name: value}
    cells: dict[str, Any] = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        cells |= _flatten(item, f"{name}.{key}" if name else str(key))
    return cells


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def _action_columns(table: _Table, names: list[str], selection: takes.Selection) -> list[int]:
    """Columns whose names begin with the action's key or, failing that, all other numbers."""
    key = _plain(selection.action_key or "action")
    chosen = [column for column, name in enumerate(names) if _plain(name).startswith(key)]
    chosen = chosen or [
        column
        for column, name in enumerate(names)
        if not any(kind.fullmatch(_plain(name)) for kind in (_COUNTER, _CLOCK, _REMARK))
        and any(re.match(r"\W*\d", str(cells[column])) for cells in table.rows.values())
    ]
    if not chosen:
        raise ValueError(f"pick the actions from {', '.join(names)} with --action_columns")
    return chosen


def _check_order(table: _Table, names: list[str]) -> None:
    """A lost, repeated or sorted row would pair every later action with the wrong frame."""
    for column, name in enumerate(names):
        cells = {place: str(row[column]) for place, row in table.rows.items()}
        if _COUNTER.fullmatch(_plain(name)) and all(map(str.isdecimal, cells.values())):
            strides = np.diff([int(cell) for cell in cells.values()])
            if len(strides) and len(odd := np.flatnonzero(strides != max(1, strides.min()))):
                place = list(cells)[odd[0] + 1]
                raise ValueError(
                    f"{place} has {name or 'index'} {cells[place]}: a row is lost or out of order"
                )


def _numbers(table: _Table, names: list[str], column: int) -> np.ndarray:
    """One column, with NaN where a value is missing."""
    values = []
    for place, cells in table.rows.items():
        cell = str(cells[column])
        if cell.lower() not in _MISSING and not _is_number(cell):
            raise ValueError(
                f"{place} has {cell!r} in column {names[column]!r}; write a plain number such as "
                "-1234.5, or leave the column out with --action_columns"
            )
        values.append(float(cell) if _is_number(cell) else np.nan)
    return np.array(values)
