"""Turn your own recording into a data set, and check it.

Reads .npz episodes, videos or numbered pictures with tables of actions, Diffusion Policy zarr,
LeRobot v2 and v3, and stable-worldmodel or robomimic HDF5.
"""

import dataclasses
from pathlib import Path

from kinet_jax.data import checks
from kinet_jax.data.importing import ImportConfig, import_recording


@dataclasses.dataclass(frozen=True)
class Options:
    source: Path  # The recording, a file or a folder; its format is recognised.
    out: Path  # Folder for the data set; the same command again resumes.
    config: ImportConfig = dataclasses.field(default_factory=ImportConfig)


def run(options: Options) -> None:
    print(checks.report(import_recording(options.source, options.out, options.config)))
