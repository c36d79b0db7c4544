"""GraphMPC and its shell, against the simulator."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kinet_jax import KinetError, PlanConfig, Planner, plan
from kinet_jax.compiling import hasty_jit
from kinet_jax.evaluation import metrics, trials
from kinet_jax.model.keypoints import OUTLINE_POINTS, Keypoints
from kinet_jax.planning import costs, planner
from kinet_jax.sim import geometry
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.tables import Tables

BAR = [[-0.02, 0, 0.04, 0.03], [0.02, 0, 0.04, 0.03]]
RED, BLUE = (0.8, 0.1, 0.1), (0.1, 0.2, 0.8)


@pytest.fixture
def shipped():
    return Planner.load("pretrained:top")


@pytest.mark.parametrize(
    ("view", "shapes"), [("top", "train"), ("top", "unseen"), ("angled", "train")]
)
def test_things_reach_their_poses_by_pushes_that_are_safe(view, shapes):
    shell = Planner.load(f"pretrained:{view}")
    worlds = Tables(SceneConfig(3, shapes, view), range(4), stream=9)
    policy = trials.PlannerPolicy(shell.run, shell.config)
    outcome = trials.run_trials(worlds, policy, 80)
    assert np.median(outcome.distances_mm[:, -1]) < 1.5
    assert metrics.posed(outcome.boxes, outcome.poses[:, -1], outcome.goal_poses).sum() >= 3
    assert np.sum(outcome.statuses[:, -1] == "done") >= 3

    run, bounds = outcome.statuses == "moving", shell.run.model.bounds
    starts = outcome.actions[:, :, None, :2]
    room = geometry.signed_distance(starts, outcome.boxes[:, None], outcome.poses[:, :-1])
    pushes = outcome.actions[run]
    lengths = np.linalg.norm(pushes[:, 2:] - pushes[:, :2], axis=1)
    assert room[run].min() > geometry.ROD_RADIUS
    assert np.all((pushes >= bounds.low) & (pushes <= bounds.high))
    assert bounds.shortest - 1e-6 <= lengths.min() <= lengths.max() <= bounds.longest + 1e-6


def test_at_the_goal_it_is_done_and_its_action_touches_nothing(shipped):
    tables = Tables(SceneConfig(), [0], stream=9)
    image, before = tables.images()[0], tables.poses.copy()
    step = shipped.act(image, image)
    tables.step(step.action[None])
    assert step.status == "done"
    np.testing.assert_array_equal(tables.poses, before)


def test_it_is_stuck_when_pushes_do_nothing_and_resumes_when_things_change(shipped, photograph):
    now, nearer, goal = (photograph([BAR], [[x, 0, 0]], [RED]) for x in (-0.1, 0, 0.1))
    statuses = [shipped.act(now, goal).status for _ in range(40)]
    assert set(statuses[:10]) == {"moving"} and set(statuses[-10:]) == {"stuck"}
    assert shipped.act(now, nearer).status == "moving"
    shipped.reset()
    assert shipped.act(now, goal).status == "moving"


def test_a_goal_with_a_thing_that_is_not_there_is_never_done(shipped, photograph):
    goal = photograph([BAR, BAR], [[0, 0, 0], [0.1, 0.1, 0]], [RED, BLUE])
    for poses in ([[0, 0, 0], [5, 5, 0]], [[4, 4, 0], [5, 5, 0]]):
        shipped.reset()
        now = photograph([BAR, BAR], poses, [RED, BLUE])
        steps = [shipped.act(now, goal) for _ in range(30)]
        assert "done" not in {step.status for step in steps} and steps[-1].status == "stuck"
        assert np.isfinite([step.action for step in steps]).all()


def test_a_thing_that_the_goal_does_not_show_is_never_done(shipped, photograph):
    now = photograph([BAR, BAR], [[0, 0, 0], [0.1, 0.1, 0]], [RED, BLUE])
    assert shipped.act(now, photograph([BAR], [[0, 0, 0]], [RED])).status != "done"


def test_more_things_than_keypoints_are_named_and_never_done(shipped, photograph):
    poses = [[0.15 * (index % 3 - 1), 0.15 * (index // 3 - 1), 0] for index in range(7)]
    image = photograph([BAR] * 7, poses, [RED] * 7)
    with pytest.warns(UserWarning, match="at least 7 things"):
        assert shipped.act(image, image).status != "done"


def test_a_goal_can_be_moved_keypoints(shipped):
    tables = Tables(SceneConfig(1), [0], stream=9)
    keypoints = shipped.encode(tables.images()[0])
    goal = keypoints._replace(position=0 * keypoints.position, angle=keypoints.angle + 0.5)
    wanted = np.array([0, 0, tables.poses[0, 0, 2] + 0.5])
    for _ in range(25):
        tables.step(shipped.act(tables.images()[0], goal).action[None])
    assert metrics.posed(tables.boxes, tables.poses, wanted[None, None]).all()


def test_decisions_compile_once_and_repeat_after_a_reset(shipped, unseen_data):
    images = unseen_data.episode(0).images
    first = shipped.act(images[0], images[-1]).action
    compiled = planner._decide._cache_size()
    for image in images[1:4]:
        shipped.act(image, images[-2])
    shipped.reset()
    np.testing.assert_array_equal(shipped.act(images[0], images[-1]).action, first)
    assert planner._decide._cache_size() == compiled
    with pytest.raises(KinetError, match="uint8 frame"):
        shipped.act(images[0] / 255, images[-1])


@pytest.mark.filterwarnings("ignore:the pictures show")
def test_a_large_move_of_the_camera_is_named(shipped_run):
    room = (
        np.random.default_rng(0).integers(0, 256, (24, 24, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    )
    shell = Planner(shipped_run._replace(view=room))
    with pytest.raises(KinetError, match="moved by 5 pixels"):
        shell.act(np.roll(room, 5, axis=1), room)
    assert shell.act(room // 4 * 3, room).action.shape == (4,)


@pytest.mark.slow
def test_plan_maps_over_scenes_with_a_longer_horizon_and_no_host_call(model):
    tables = Tables(SceneConfig(), range(2), stream=9)
    config = PlanConfig(horizon=2)
    batched = hasty_jit(jax.vmap(lambda *inputs: plan(model, *inputs, config)))
    inputs = tables.images(), tables.goal_images(), jax.random.split(jax.random.key(0))
    lowered = batched.lower(*inputs)
    plans = lowered.compile()(*inputs)
    before = metrics.distances_mm(tables.poses, tables.goal_poses).sum(axis=1)
    tables.step(plans.action)
    assert np.all(metrics.distances_mm(tables.poses, tables.goal_poses).sum(axis=1) < before)
    assert plans.rollout.position.shape[:2] == (2, 2) and "callback" not in lowered.as_text()


def test_the_detour_round_a_disc_is_that_of_geometry():
    angles = np.arange(OUTLINE_POINTS) * 2 * np.pi / 16
    discs = Keypoints.absent(2)._replace(
        present=jnp.ones(2, bool), outline=jnp.stack([0.5 * geometry.unit(angles)] * 2)
    )

    def detour(start, end):
        now, target = (discs._replace(position=jnp.array([at, [0.0, 0]])) for at in (start, end))
        return costs.detours(now, target)[0]

    # Two tangents and an arc round the circle of radius 1, less the straight line.
    assert detour([-2, 0], [2, 0]) == pytest.approx(2 * 3**0.5 + np.pi / 3 - 4, rel=0.1)
    assert detour([-2, 1.1], [2, 1.1]) == detour([-2, 0], [-1, 0]) == 0
