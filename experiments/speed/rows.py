"""A row of the benchmark's table: a figure, its target, and what the work cost."""

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    value: float | None = None  # None: not measured, and `note` says why.
    unit: str = ""
    least: float | None = None  # The target, in the same unit.
    most: float | None = None
    compile_s: float | None = None  # What the first call takes beyond a later one.
    steady_s: float | None = None  # One later call.
    peak_mb: float | None = None  # Resident in the process that did the work, up to then.
    device_mb: float | None = None  # The same on an accelerator.
    note: str = ""

    @property
    def met(self) -> bool | None:
        """None if there is no target or no figure."""
        if self.value is None or (self.least is None and self.most is None):
            return None
        above = self.least is None or self.value >= self.least
        return above and (self.most is None or self.value <= self.most)

    def to_json(self) -> dict[str, Any]:
        fields = dataclasses.asdict(self) | {"met": self.met}
        return {name: value for name, value in fields.items() if value is not None}


def command_row(name: str, cost: dict[str, Any], **fields: Any) -> Row:
    """The wall time of a command, from what `commands.python` reports."""
    return Row(name, cost["seconds"], "s", peak_mb=cost["peak_mb"], **fields)
