import jax
import jax.numpy as jnp
import numpy as np
import pytest

from experiments.baselines import forecasts, forwinv, interaction, literal, policies, search
from experiments.baselines.examples import Pool, mirror_half
from kinet_jax.evaluation import prediction, trials
from kinet_jax.planning.config import PlanConfig
from kinet_jax.sim import geometry
from kinet_jax.sim.camera import place_camera
from kinet_jax.sim.config import GenerateConfig, SceneConfig
from kinet_jax.sim.generate import generate
from kinet_jax.sim.tables import Tables
from kinet_jax.training.loop import Stage

SCENE = SceneConfig(image_size=48)
CAMERA = place_camera(SCENE)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("data"), GenerateConfig(SCENE, episodes=50, pushes=16))


@pytest.fixture(scope="module")
def pool(data):
    return Pool(data, 10_000, 0)


@pytest.fixture(scope="module")
def batch(pool):
    return pool.sampler(4, "first", "before", "after")(np.random.default_rng(0))


@pytest.fixture(scope="module")
def example(batch):
    return jax.tree.map(lambda field: field[0], batch)


@pytest.fixture(scope="module")
def trained_in(pool, tmp_path_factory):
    stage = Stage("in", 300, 3e-3, 0)
    return interaction.train(tmp_path_factory.mktemp("in"), stage, pool, CAMERA, visual=False)


def test_a_short_training_of_in_beats_nothing_moves(data, trained_in):
    episodes = [(data.episode(index), data.truth(index)) for index in data.split("test")]
    predicted = forecasts.from_true_centres(interaction.forecast, trained_in, CAMERA, episodes)
    errors = prediction.score(predicted, [truth for _, truth in episodes])["1"]
    assert errors["moved_mm"]["value"] < 0.5 * errors["nothing_moves_mm"]["value"]


def test_in_brings_objects_to_their_goals_through_kinets_planner(trained_in, shipped_run):
    policy = policies.state_policy(trained_in, CAMERA, shipped_run.model, PlanConfig())
    outcome = trials.run_trials(Tables(SCENE, [0, 1], trials.TRIAL_STREAM), policy, 30)
    assert outcome.distances_mm[:, -1].mean() < 0.1 * outcome.distances_mm[:, 0].mean()


def test_in_follows_a_reordering_of_objects_and_a_turn_of_the_table(example, trained_in):
    predict = jax.jit(interaction.predict)
    start, push = example.before, example.push
    expected = np.asarray(predict(trained_in, CAMERA, start, start.poses, push))
    assert np.abs(expected - start.poses)[:, :2].max() > 1e-3

    def changed(poses):
        return np.column_stack([geometry.rotate(poses[:, :2], np.array(1.0)), poses[:, 2] + 1])[
            ::-1
        ]

    turned = geometry.rotate(push.reshape(2, 2), np.array(1.0)).ravel()
    other = start._replace(poses=changed(start.poses), boxes=start.boxes[::-1])
    found = predict(trained_in, CAMERA, other, other.poses, turned)
    np.testing.assert_allclose(found, changed(expected), atol=1e-4)


def test_visin_reads_the_picture_and_not_the_true_shapes(example):
    start, network = example.before, interaction.Network(visual=True)
    shapes = jax.eval_shape(
        network.init, jax.random.key(0), CAMERA, start, start.poses, example.push
    )
    rng = np.random.default_rng(0)
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.1, leaf.shape), shapes)
    predict = jax.jit(
        lambda seen: interaction.predict(params, CAMERA, seen, seen.poses, example.push)
    )
    expected = predict(start)
    np.testing.assert_array_equal(predict(start._replace(boxes=2 * start.boxes)), expected)
    assert not np.allclose(predict(start._replace(image=start.image[::-1])), expected)


def test_a_mirrored_example_keeps_its_objects_under_its_pixels(batch):
    mirrored = jax.device_get(jax.jit(mirror_half)(batch))
    assert mirrored.push[1, 0] == -batch.push[1, 0]
    for image, poses in zip(mirrored.before.image, mirrored.before.poses, strict=True):
        columns, rows = CAMERA.project(poses[:, :2], 0.015).astype(int).T
        assert (np.abs(image[rows, columns].astype(int) - image[0, 0]).sum(axis=1) > 20).all()

    def gaps(seen):
        return geometry.signed_distance(
            seen.push[:, None, :2], seen.before.boxes, seen.before.poses
        )

    np.testing.assert_allclose(gaps(mirrored), gaps(batch), atol=1e-6)


def test_true_shapes_trace_the_true_outlines(example):
    _, poses, boxes = example.before
    outlines = np.asarray(policies.placed(policies.true_shapes(boxes), poses).outline_places())
    distances = geometry.signed_distance(outlines, boxes, poses)
    assert np.abs(np.diagonal(distances, axis1=0, axis2=2)).max() < 0.002


def test_the_search_reaches_a_known_best_push_from_a_clear_start(example):
    image, poses, boxes = example.before

    def cost(push):
        return jnp.sum((push[2:] - poses[0, :2]) ** 2)

    find = jax.jit(lambda key: search.best_push(cost, CAMERA, image, key, PlanConfig()))
    push = np.asarray(find(jax.random.key(0)))
    assert np.linalg.norm(push[2:] - poses[0, :2]) < 0.003
    assert geometry.signed_distance(push[None, :2], boxes, poses).min() > geometry.ROD_RADIUS


def test_forwinv_changes_only_the_neighbourhood_of_a_push(example):
    shapes = jax.eval_shape(forwinv.initial_params, jax.random.key(0))
    rng = np.random.default_rng(0)
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.2, leaf.shape), shapes)
    start = example.before._replace(poses=np.array([[-0.2, -0.2, 0], [0.2, 0.2, 0]]))
    pushes = np.array([[-0.24, -0.2, -0.21, -0.2]])
    centres = jax.jit(forwinv.forecast)(params, CAMERA, start, pushes)[0]
    near, far = np.linalg.norm(centres - start.poses[:, :2], axis=1)
    assert near > 1e-4 and far < 1e-6


def test_the_paper_presets_detector_learns_from_reconstruction_alone(batch):
    key, rng = jax.random.key(0), np.random.default_rng(0)
    shapes = jax.eval_shape(literal.initial_params, key, batch.first_image[0])
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.1, leaf.shape).astype("f"), shapes)

    @jax.jit
    def slopes(detector):
        def parts(detector):
            return literal.loss(params | {"detector": detector}, batch, key)[1]

        return jax.jvp(parts, (detector,), (detector,))[1]

    moved = {name for name, slope in slopes(params["detector"]).items() if slope != 0}
    assert moved == {"reconstruction"}


def test_the_generous_fit_undoes_a_distortion_of_each_keypoint():
    centres = np.random.default_rng(0).uniform(-0.2, 0.2, (200, 3, 2))
    places = centres[:, [2, 0]] * np.array([[0.9], [1.1]]) + 0.015
    maps = forecasts.fit_to_centres(places, centres)
    fitted = np.einsum("mki,kij->mkj", places, maps[:, :2]) + maps[:, 2]
    np.testing.assert_allclose(fitted, centres[:, [2, 0]], atol=1e-3)
