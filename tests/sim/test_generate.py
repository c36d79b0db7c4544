import dataclasses
import signal
import subprocess
import sys

import numpy as np
import pytest

from kinet_jax.data.store import Dataset
from kinet_jax.errors import KinetError
from kinet_jax.sim.config import GenerateConfig, SceneConfig
from kinet_jax.sim.generate import generate
from kinet_jax.sim.tables import Tables

CONFIG = GenerateConfig(SceneConfig(image_size=32), episodes=6, pushes=4)

# Dies while writing episode 3, in batches of two episodes.
KILLED_RUN = f"""
import os, signal, sys
from kinet_jax.sim import generate
from kinet_jax.sim.config import GenerateConfig, SceneConfig

def replace(source, target, replace=os.replace):
    if str(target).endswith("episodes/000003.npz"):
        os.kill(os.getpid(), signal.SIGKILL)
    replace(source, target)

os.replace = replace
generate._BATCH_BYTES = 2 * 5 * 32 * 32 * 3
generate.generate(sys.argv[1], {CONFIG!r})
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("data"), CONFIG)


def test_recorded_actions_lead_from_frame_to_frame(data):
    tables = Tables(CONFIG.scene, range(6))
    episodes = [data.episode(index) for index in range(6)]
    for step in range(CONFIG.pushes):
        tables.step([episode.actions[step] for episode in episodes])
        np.testing.assert_array_equal(tables.images()[2], episodes[2].images[step + 1])
        np.testing.assert_array_equal(tables.poses[2], data.truth(2).poses[step + 1])


def test_push_data_keeps_the_recipe_of_earlier_releases(data, shipped_run):
    assert shipped_run.data_recipe == {"generate": GenerateConfig().recipe}
    assert data.recipe == {"generate": CONFIG.recipe}


def test_a_killed_run_resumes_to_the_same_data(data, tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED_RUN, tmp_path], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert killed.stdout == b""
    with pytest.raises(KinetError, match="unfinished"):
        Dataset(tmp_path)
    assert generate(tmp_path, CONFIG).fingerprint == data.fingerprint
    assert not list(tmp_path.rglob("*.partial"))


def test_another_seed_needs_another_folder_and_shares_no_episode(data, tmp_path):
    other = dataclasses.replace(CONFIG, seed=1)
    with pytest.raises(KinetError, match="seed was 0, now 1"):
        generate(data.folder, other)
    both = data, generate(tmp_path, other)
    assert len({each.truth(index).boxes.tobytes() for each in both for index in range(6)}) == 12
