import os
from pathlib import Path

import pytest

import data_gen  # noqa: F401  (It selects a headless OpenGL, before MuJoCo is imported.)

# Compiling takes most of the tests' time; this shares it between processes and between runs.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(Path(__file__).parents[1] / ".jax_cache"))


@pytest.fixture(scope="session")
def shipped_run():
    from kinet_jax import runs

    return runs.open_run("pretrained:top")


@pytest.fixture(scope="session")
def unseen_data(tmp_path_factory):
    """Four episodes like those of `shipped_run`, on which it was not trained."""
    from kinet_jax.sim.config import GenerateConfig
    from kinet_jax.sim.generate import generate

    return generate(tmp_path_factory.mktemp("unseen"), GenerateConfig(episodes=4, seed=99))


@pytest.fixture(scope="session")
def model(shipped_run):
    return shipped_run.model


@pytest.fixture(scope="session")
def photograph():
    """Photographs boxes [N, 2, 4] at poses [N, 3] in colours [N, 3], from above."""
    import numpy as np

    from kinet_jax.sim import look, render
    from kinet_jax.sim.config import SceneConfig

    def picture(boxes, poses, colours):
        looks = look.Look(*(field[None] for field in look.plain_look(np.array(colours, float))))
        arrays = (np.array(each, float)[None] for each in (boxes, poses))
        return np.asarray(render.render(SceneConfig(len(boxes)), looks, *arrays))[0]

    return picture
