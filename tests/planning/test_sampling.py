"""The optimiser, on problems whose answers are known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kinet_jax import PlanConfig, Problem, optimise


def solve(cost, horizon, count=256):
    problem = Problem(jnp.add, cost, -jnp.ones(2), jnp.ones(2), jnp.full(2, 0.3))
    guesses = jax.random.uniform(jax.random.key(0), (count, horizon, 2), minval=-1)
    config = PlanConfig(refinements=4)
    return jax.jit(lambda: optimise(problem, jnp.zeros(2), guesses, config, jax.random.key(1)))()


@pytest.mark.parametrize("count", [256, 700])
def test_it_reaches_a_goal_that_takes_several_steps(count):
    goal = np.array([2.2, -1.5])
    best = solve(lambda states: jnp.sum((states[-1] - goal) ** 2), 3, count)
    assert best.controls.sum(axis=0) == pytest.approx(goal, abs=0.02)


def test_it_stops_at_the_bounds():
    assert solve(lambda states: -states[-1].sum(), 1).controls == pytest.approx(np.ones((1, 2)))


def test_it_goes_round_an_obstacle_and_never_picks_a_nan():
    def cost(states):
        blocked = jnp.linalg.norm(states[0] - np.array([0.75, 0])) < 0.7
        return jnp.where(blocked, jnp.nan, jnp.sum((states[-1] - np.array([1.5, 0])) ** 2))

    best = solve(cost, 2)
    assert best.cost < 0.01 and abs(best.controls[0, 1]) > 0.6
