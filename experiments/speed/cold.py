"""Runs commands as on a machine where they have never run."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock


@contextlib.contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """A folder that is removed afterwards. Commands in the block keep a new cache in it."""
    with (
        tempfile.TemporaryDirectory(dir=parent.absolute()) as folder,
        mock.patch.dict(os.environ, XDG_CACHE_HOME=folder),
    ):
        yield Path(folder)
