"""What stands in the recorder's room, and how it is filmed."""

import dataclasses
from typing import Literal

from kinet_jax.errors import KinetError

Table = Literal["fixed", "varied", "unseen"]


@dataclasses.dataclass(frozen=True)
class RigConfig:
    """The table, objects, light and camera. None means the scene's own default."""

    scene: Literal["plain", "realistic"] = "plain"  # Realistic adds textures, shadows and noise.
    num_objects: int = 3  # Objects on the table.
    table: Table = "fixed"  # Realistic only: one top, one an episode, or a kind unlike those.
    same_colour: float = 0.3  # Realistic only: the share of episodes in which two objects match.
    image_size: int | None = None  # In pixels: 96 in the plain scene, 128 in the realistic one.
    camera_tilt: float | None = None  # Degrees off the vertical: 0 plain, 35 realistic.
    camera_azimuth: float | None = None  # Degrees round the table: 0 plain, 15 realistic.
    camera_shift_mm: float = 0.0  # Moves the camera to its right without turning it.
    light_scale: float = 1.0  # Multiplies every light; 0.75 is a quarter darker.

    def __post_init__(self) -> None:
        for name, value, least, most in (
            ("num_objects", self.num_objects, 1, 8),
            ("same_colour", self.same_colour, 0, 1),
            ("image_size", self.size, 16, 1024),
            ("camera_tilt", self.tilt, 0, 75),
            ("light_scale", self.light_scale, 0, 4),
        ):
            if not least <= value <= most:
                raise KinetError(f"{name} must be {least} to {most}, not {value}")
        if self.table != "fixed" and not self.realistic:
            raise KinetError(f"--table {self.table} needs --scene realistic")

    @property
    def realistic(self) -> bool:
        return self.scene == "realistic"

    @property
    def size(self) -> int:
        return (128 if self.realistic else 96) if self.image_size is None else self.image_size

    @property
    def tilt(self) -> float:
        return (35 if self.realistic else 0) if self.camera_tilt is None else self.camera_tilt

    @property
    def azimuth(self) -> float:
        return (15 if self.realistic else 0) if self.camera_azimuth is None else self.camera_azimuth
