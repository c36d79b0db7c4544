"""The benchmark's results as a Markdown table, and its place in a page."""

import math
import re
from pathlib import Path
from typing import Any

from experiments.speed.options import PARTS
from kinet_jax.errors import KinetError

_BEGIN, _END = "<!-- The benchmark writes from here. -->", "<!-- The benchmark writes to here. -->"
_HEADER = "What", "Figure", "Target", "Met", "Compile", "Steady", "Peak memory", "Note"


def render(results: dict[str, Any]) -> str:
    """The table of `results`: its "hardware", and the "rows" and "flags" of each of its "parts"."""
    parts = [results["parts"][name] for name in PARTS if name in results["parts"]]
    lines = [_HEADER, ["---"] * len(_HEADER), *(_cells(row) for p in parts for row in p["rows"])]
    caption = [f"Measured on: {results['hardware']}."]
    if flags := dict.fromkeys(flag for part in parts for flag in part["flags"]):
        caption.append(f"Settings other than the defaults: `{' '.join(flags)}`.")
    if left_out := [f"`{name}`" for name in PARTS if name not in results["parts"]]:
        caption.append(f"Parts not run: {', '.join(left_out)}.")
    return "\n".join([*caption, "", *(f"| {' | '.join(line)} |" for line in lines)]) + "\n"


def around_table(page: Path) -> tuple[str, str]:
    """A page's text up to its table, and from the table's end on."""
    found = re.fullmatch(f"(.*{_BEGIN}\n).*({_END}.*)", page.read_text(), re.DOTALL)
    if not found:
        raise KinetError(f"{page} lacks the lines {_BEGIN} and {_END}")
    return found[1], found[2]


def _cells(row: dict[str, Any]) -> list[str]:
    bounds = {bound: row[bound] for bound in ("least", "most") if bound in row}
    # A figure is not rounded to its target, which would hide the side that it is on.
    close = "value" in row and _number(row["value"]) in map(_number, bounds.values())

    def amount(value: float) -> str:
        text = f"{value:,.6g}" if close else _number(value)
        return f"{text}{'' if row['unit'] == '%' else ' '}{row['unit']}".strip()

    memory = {"peak_mb": "MB", "device_mb": "MB on the device"}
    return [
        row["name"],
        amount(row["value"]) if "value" in row else "not measured",
        ", ".join(f"at {bound} {amount(value)}" for bound, value in bounds.items()),
        {True: "yes", False: "**no**", None: ""}[row.get("met")],
        *(_duration(row[name]) if name in row else "" for name in ("compile_s", "steady_s")),
        ", ".join(f"{row[name]:,.0f} {unit}" for name, unit in memory.items() if name in row),
        " ".join(row["note"].split()).replace("|", r"\|"),
    ]


def _number(value: float) -> str:
    """Three significant figures, or the whole number if that is longer."""
    return f"{value:,.0f}" if math.isfinite(value) and abs(value) >= 100 else f"{value:.3g}"


def _duration(seconds: float) -> str:
    return f"{_number(seconds)} s" if seconds >= 1 else f"{_number(1000 * seconds)} ms"
