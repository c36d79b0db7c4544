import pytest

from kinet_jax.data.formats.takes import Selection
from kinet_jax.data.importing import ImportConfig, import_recording
from tests.data import recordings


@pytest.fixture(scope="session")
def episodes():
    """More than ten episodes, and more than ten frames, so that alphabetical order is wrong."""
    return recordings.pushes([11, 3, 5, 12, 1, 4, 6, 2, 3, 7, 4])


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


@pytest.fixture
def load(tmp_path):
    """Imports a recording, with the command's flags as keywords."""

    def run(path, out="data", camera=None, action_key=None, action_columns=(), **flags):
        config = ImportConfig(selection=Selection(camera, action_key, action_columns), **flags)
        return import_recording(path, tmp_path / out, config)

    return run
