"""Many scenes in one call get the plans that single calls give."""

import functools

import jax
import numpy as np
import pytest

from kinet_jax import KinetError, PlanConfig, Planner
from kinet_jax.compiling import hasty_jit
from kinet_jax.planning.batched import plan_batch
from kinet_jax.planning.progress import DONE, MOVING
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.tables import Tables


@pytest.mark.parametrize(
    "decide",
    [
        plan_batch,
        pytest.param(hasty_jit(plan_batch), marks=pytest.mark.slow),
        pytest.param(hasty_jit(functools.partial(plan_batch, chunk=3)), marks=pytest.mark.slow),
    ],
    ids=["threads", "traced", "vmapped"],
)
def test_each_scene_gets_its_own_plan_and_memory(shipped_run, decide):
    tables = Tables(SceneConfig(), range(4), stream=9)
    images, goals = tables.images(), tables.goal_images().copy()
    goals[2] = images[2]
    keys = jax.vmap(lambda seed: jax.random.fold_in(jax.random.key(seed), 1))(np.arange(4))
    plans = decide(shipped_run.model, images, goals, keys)
    assert plans.status.tolist() == [MOVING, MOVING, DONE, MOVING]
    for scene in range(4):
        single = Planner(shipped_run, PlanConfig(), seed=scene).act(images[scene], goals[scene])
        np.testing.assert_allclose(plans.action[scene], single.action, atol=1e-4)
        np.testing.assert_allclose(plans.memory.latest[scene], single.plan.memory.latest, atol=1e-4)


def test_a_missing_key_and_a_streamed_model_are_named(model):
    images = np.zeros((3, 96, 96, 3), np.uint8)
    with pytest.raises(KinetError, match="a goal, key and memory for each"):
        plan_batch(model, images, images, jax.random.key(0))
    with pytest.raises(KinetError, match="streamed actions"):
        plan_batch(model.replace(tool=object()), images, images, jax.random.key(0))
