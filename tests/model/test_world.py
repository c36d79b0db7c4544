"""The pure functions of the world model."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import kinet_jax
from kinet_jax.compiling import hasty_jit
from kinet_jax.evaluation import jitted
from kinet_jax.model import geometry

BAR = [[-0.015, 0, 0.03, 0.04], [0.015, 0, 0.03, 0.04]]
PUSH = np.float32([-0.045, 0, 0, 0])  # Through the first bar, which then meets the second.


@pytest.fixture(scope="module")
def row(model, photograph):
    poses = [[0, 0, 0], [0.07, 0, 0], [0, 0.2, 1]]
    keypoints = jitted.encode(model, photograph([BAR] * 3, poses, np.eye(3) * 0.8))
    distances = np.linalg.norm(np.array(poses)[:, None, :2] - keypoints.position, axis=-1)
    return keypoints.take(np.append(distances.argmin(axis=1), [3, 4, 5]))


def predict(model, keypoints, push):
    return jitted.predict_with_edges(model, keypoints, push)[0]


def test_a_push_passes_along_an_inferred_edge(model, row):
    after, edges = jitted.predict_with_edges(model, row, PUSH)
    assert (after.position - row.position)[:3, 0] == pytest.approx([0.035, 0.025, 0], abs=0.004)
    assert edges[0, 1] > 0.8 and edges[0, 2] < 0.05
    assert jax.tree.map(jax.typeof, after) == jax.tree.map(jax.typeof, row)


def test_a_push_that_misses_moves_nothing(model, row):
    after = predict(model, row, PUSH + np.float32([0, -0.04, 0, -0.04]))
    np.testing.assert_allclose(after.position, row.position, atol=1e-5)


def test_permuting_nodes_permutes_predictions(model, row):
    order = np.array([4, 1, 5, 2, 0, 3])
    shuffled = predict(model, row.take(order), PUSH)
    np.testing.assert_allclose(
        shuffled.position, predict(model, row, PUSH).position[order], atol=2e-4
    )


def test_turning_the_table_turns_predictions(model, row):
    def carry(points):
        return geometry.rotate(points, jnp.array(2.0)) + 0.05

    turned = row._replace(position=carry(row.position), angle=row.angle + 2)
    after = predict(model, turned, carry(PUSH.reshape(2, 2)).ravel())
    np.testing.assert_allclose(after.position, carry(predict(model, row, PUSH).position), atol=1e-4)


def test_a_rollout_repeats_predict_and_samples_differ(model, row):
    pushes = np.stack([PUSH, PUSH + np.float32([0.035, 0, 0.035, 0])])
    twice = predict(model, predict(model, row, pushes[0]), pushes[1])
    np.testing.assert_allclose(
        jitted.rollout(model, row, pushes).position[1], twice.position, atol=1e-4
    )
    samples = jitted.sample_futures(model, row, PUSH, jax.random.split(jax.random.key(0), 8))
    spread = samples.position.std(axis=0).max(axis=-1)
    assert spread[0] > 5e-5 > spread[2]


def test_a_longer_push_has_a_gradient_that_moves_things_further(model, row):
    slope = hasty_jit(jax.grad(lambda push: kinet_jax.predict(model, row, push).position[0, 0]))(
        PUSH
    )
    assert slope[2] == pytest.approx(1, abs=0.3)


def test_the_dynamics_loss_reaches_the_network_and_not_the_keypoints(model, row):
    step = jax.jit(kinet_jax.observe)(model, row, PUSH, row)
    batch = jax.tree.map(lambda field: jnp.stack([field] * 4), step)

    def loss(params, position):
        moved = batch._replace(nodes=batch.nodes._replace(position=position))
        return kinet_jax.dynamics_loss(model.replace(params=params), moved, jax.random.key(0))[0]

    weights, positions = hasty_jit(jax.grad(loss, (0, 1)))(model.params, batch.nodes.position)
    reached = {name for name, part in weights.items() if any(map(np.any, jax.tree.leaves(part)))}
    assert reached == {"interaction", "posterior"} and not positions.any()


def test_graph_similarity_ignores_order_and_falls_with_distance(row):
    similarity = jax.jit(kinet_jax.graph_similarity)
    assert similarity(row, row.take(np.arange(6)[::-1])) == pytest.approx(0, abs=1e-8)
    shifted = row._replace(position=row.position + np.float32([0.01, 0]))
    assert similarity(row, shifted) == pytest.approx(-3 * 0.01**2, rel=0.01)


def test_the_predicted_picture_is_nearer_the_next_than_the_last_is(model, unseen_data):
    images, actions = unseen_data.episode(0)
    predicted = [
        jitted.reconstruct(model, image, predict(model, jitted.encode(model, image), push))
        for image, push in zip(images, actions, strict=False)
    ]
    error, still = (
        np.mean((np.float32(each) - images[1:]) ** 2) for each in (predicted, images[:-1])
    )
    assert error < 0.2 * still


def test_importing_is_quiet_and_light():
    script = """
import sys, jax
before = dict(jax.config.values)
import kinet_jax
for name in kinet_jax.__all__:
    getattr(kinet_jax, name)
assert {name: jax.config.values[name] for name in before} == before
assert not {"mujoco", "matplotlib"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
