"""Turn your own recording into a data set."""

import dataclasses
from pathlib import Path

from kinet_jax.data.importing import ImportConfig, import_recording


@dataclasses.dataclass(frozen=True)
class Options:
    source: Path  # The recording, a file or a folder; its format is recognised.
    out: Path  # Folder for the data set; the same command again resumes.
    config: ImportConfig = dataclasses.field(default_factory=ImportConfig)


def run(options: Options) -> None:
    dataset = import_recording(options.source, options.out, options.config)
    print(len(dataset), "episodes")
