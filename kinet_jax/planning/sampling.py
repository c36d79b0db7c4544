"""Sampling MPC over any step function and cost function."""

from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp

from kinet_jax.planning.config import PlanConfig

# Candidates are rolled out this many at a time, so memory does not grow with their number.
_CHUNK = 256
_FIRST_SCALE, _SHRINK = 1.3, 0.4  # Of a problem's spread.
_CLING = 1.5  # The noise of a control that lies on a bound is shifted outwards by so many spreads.


class Problem(NamedTuple):
    step: Callable[[Any, jax.Array], Any]  # (state, control [C]) -> next state
    cost: Callable[[Any], jax.Array]  # The states after each step, stacked [H, ...] -> []
    low: jax.Array  # [C]: bounds on a control.
    high: jax.Array  # [C]
    spread: jax.Array  # [C]: about the noise of the first refinement; 0 holds a discrete choice.


class Solution(NamedTuple):
    controls: jax.Array  # [H, C]
    cost: jax.Array  # []


def roll(problem: Problem, state: Any, controls: jax.Array) -> Any:
    """The states after each of controls [H, C], stacked."""

    def step(state: Any, control: jax.Array) -> tuple[Any, Any]:
        state = problem.step(state, control)
        return state, state

    # Outside the scan, work on the first state is done once for all candidates.
    first = problem.step(state, controls[0])
    if len(controls) == 1:
        return jax.tree.map(lambda field: field[None], first)
    rest = jax.lax.scan(step, first, controls[1:])[1]
    return jax.tree.map(lambda one, more: jnp.concatenate([one[None], more]), first, rest)


def optimise(
    problem: Problem, state: Any, guesses: jax.Array, config: PlanConfig, key: jax.Array
) -> Solution:
    """Searches from `guesses` [N, H, C] for the cheapest sequence within the bounds.

    Each elite is refined on its own, since the mean of two good pushes is seldom a good push, and
    each round refines half as many as the one before.
    """
    chex.assert_rank(guesses, 3)
    count, elites = len(guesses), min(config.elites, len(guesses))

    def price(controls: jax.Array) -> jax.Array:
        return jnp.nan_to_num(problem.cost(roll(problem, state, controls)), nan=jnp.inf)

    def one_round(carry: tuple, inputs: tuple) -> tuple[tuple, None]:
        (candidates, best), (noise, number) = carry, inputs
        candidates = jnp.clip(candidates, problem.low, problem.high)
        if count <= _CHUNK:
            costs = jax.vmap(price)(candidates)
        else:
            costs = jax.lax.map(price, candidates, batch_size=_CHUNK)
        pool = jax.tree.map(lambda *both: jnp.concatenate(both), best, Solution(candidates, costs))
        order = jax.lax.top_k(-pool.cost, elites)[1]
        best = Solution(pool.controls[order], pool.cost[order])
        parents = best.controls[jnp.arange(count) % jnp.maximum(elites >> number, 1)]
        outwards = 1.0 * (parents >= problem.high) - (parents <= problem.low)
        scale = _FIRST_SCALE * _SHRINK**number * problem.spread
        return (parents + scale * (noise + _CLING * outwards), best), None

    rounds = config.refinements + 1
    noise = jax.random.normal(key, (rounds, *guesses.shape))
    none_yet = Solution(
        jnp.clip(guesses[:elites], problem.low, problem.high), jnp.full(elites, jnp.inf)
    )
    (_, best), _ = jax.lax.scan(one_round, (guesses, none_yet), (noise, jnp.arange(rounds)))
    return Solution(best.controls[0], best.cost[0])
