"""Settings of the simulator, apart from it so that flags can be listed without loading JAX."""

import dataclasses
import typing
from typing import Any, Literal

from kinet_jax.errors import KinetError

# More than this rarely fit on the table without overlap.
MAX_OBJECTS = {"train": 10, "unseen": 5}
_TILTS = {"top": 0.0, "angled": 40.0}
_MAX_TILT = 60.0  # Keeps the horizon out of the picture.


def _check_choices(config: Any) -> None:
    for field in dataclasses.fields(config):
        choices, value = typing.get_args(field.type), getattr(config, field.name)
        if typing.get_origin(field.type) is Literal and value not in choices:
            raise KinetError(f"{field.name} must be one of {', '.join(choices)}, not {value!r}")


@dataclasses.dataclass(frozen=True)
class SceneConfig:
    """What stands on the table, and how it is seen."""

    num_objects: int = 3  # Objects on the table: up to 10, or 5 of the unseen shapes.
    shapes: Literal["train", "unseen"] = "train"  # Parts 20-60 mm long (train) or 60-180 mm.
    camera: Literal["top", "angled"] = "top"  # Overhead, or 40 degrees off the vertical.
    look: Literal["plain", "realistic"] = "plain"  # Realistic adds textures, shadows and noise.
    image_size: int = 96  # Height and width of a frame, in pixels.
    camera_yaw: float = 0.0  # Degrees by which to carry the camera round the table.
    camera_tilt: float = 0.0  # Degrees by which to lean the camera further from the vertical.

    @property
    def total_tilt(self) -> float:
        """The camera's angle to the vertical, in degrees."""
        return _TILTS[self.camera] + self.camera_tilt

    def __post_init__(self) -> None:
        _check_choices(self)
        most = MAX_OBJECTS[self.shapes]
        if not 1 <= self.num_objects <= most:
            raise KinetError(
                f"num_objects must be 1 to {most} for {self.shapes} shapes, not {self.num_objects}"
            )
        if not 16 <= self.image_size <= 1024:
            raise KinetError(f"image_size must be 16 to 1024, not {self.image_size}")
        if not 0 <= self.total_tilt <= _MAX_TILT:
            raise KinetError(
                f"camera_tilt puts the {self.camera} camera {self.total_tilt:g} degrees off the "
                f"vertical; that must be 0 to {_MAX_TILT:g}"
            )
        if not -360 <= self.camera_yaw <= 360:
            raise KinetError(f"camera_yaw must be -360 to 360 degrees, not {self.camera_yaw:g}")


@dataclasses.dataclass(frozen=True)
class GenerateConfig:
    """A data set of random pushes, or of random play with a rod that never lifts."""

    scene: SceneConfig = SceneConfig()
    episodes: int | None = None  # Episodes, each with new objects; unset, 600, or 150 if streamed.
    pushes: int = 30  # Pushes in each episode.
    seed: int = 0  # The same seed gives the same data.
    directions: Literal["aimed", "uniform"] = "aimed"  # Aim at objects, or push any way.
    action: Literal["push", "target", "delta"] = "push"  # Whole pushes, or commands at 10 Hz.
    steps: int = 200  # Targets or deltas in each episode.

    @property
    def episode_count(self) -> int:
        return self.episodes or (600 if self.action == "push" else 150)

    @property
    def episode_length(self) -> int:
        """Actions in each episode."""
        return self.pushes if self.action == "push" else self.steps

    @property
    def recipe(self) -> dict[str, Any]:
        """The settings that shape the data, as its manifest keeps them."""
        fields = dataclasses.asdict(self) | {"episodes": self.episode_count}
        return {name: value for name, value in fields.items() if name not in self._unused}

    @property
    def _unused(self) -> tuple[str, ...]:
        return ("action", "steps") if self.action == "push" else ("pushes", "directions")

    def __post_init__(self) -> None:
        _check_choices(self)
        for name, least in (("episodes", 1), ("pushes", 1), ("steps", 1), ("seed", 0)):
            if (value := getattr(self, name)) is not None and value < least:
                raise KinetError(f"{name} must be at least {least}, not {value}")
        for name in self._unused:
            if getattr(self, name) != getattr(GenerateConfig, name):
                raise KinetError(f"--{name} does not apply to --action {self.action}")
