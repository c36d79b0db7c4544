import pytest

from data_gen.config import RigConfig
from data_gen.studio import shared_studio
from kinet_jax.errors import KinetError


@pytest.fixture(scope="session")
def opengl():
    try:
        shared_studio(RigConfig())
    except KinetError as error:
        pytest.skip(str(error))
