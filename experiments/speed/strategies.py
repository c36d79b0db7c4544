"""evosax's strategies on a `sampling.Problem`, from the planner's own first guesses."""

import importlib
from typing import Any

import jax
import jax.numpy as jnp

from kinet_jax.errors import KinetError
from kinet_jax.planning import sampling

_FORBIDDEN = 1e4  # A finite cost for a push that is not allowed; not every strategy bears inf.
_HELD = 0.01  # The spread of a discrete choice, which noise should not change.


def search(
    name: str,
    population: int,
    most: int,
    spread: jax.Array,
    generations: jax.Array,
    problem: sampling.Problem,
    state: Any,
    guesses: jax.Array,
    key: jax.Array,
) -> jax.Array:
    """The least cost [most + 1] after guesses [N, H, C], and after each of `generations` more.

    A strategy that keeps a population starts from the best guesses, and one that keeps a
    distribution from the best of all. Its unit of length is `spread` times the problem's.
    """
    algorithms = importlib.import_module("evosax.algorithms")
    if name not in algorithms.algorithms:
        raise KinetError(f"evosax has no strategy {name}")
    strategy = algorithms.algorithms[name](population_size=population, solution=guesses[0] * 0)
    params, discrete = strategy.default_params, problem.spread == 0
    # A choice is its control rounded down, so it is searched from the middle of its interval.
    unit, origin = jnp.where(discrete, _HELD, spread * problem.spread), 0.5 * discrete

    @jax.vmap
    def price(point: jax.Array) -> jax.Array:
        controls = jnp.clip(origin + unit * point, problem.low, problem.high)
        cost = problem.cost(sampling.roll(problem, state, controls))
        return jnp.where(jnp.isfinite(cost), cost, _FORBIDDEN)

    points = guesses / unit
    costs = price(points)
    best = jnp.argsort(costs)[jnp.arange(population) % len(costs)]
    if name in algorithms.population_based_algorithms:
        first = strategy.init(key, points[best], costs[best], params)
    else:
        first = strategy.init(key, points[best[0]], params)

    def generation(index: jax.Array, carry: tuple) -> tuple:
        now, least = carry
        ask_key, tell_key = jax.random.split(jax.random.fold_in(key, index))
        asked, now = strategy.ask(ask_key, now, params)
        prices = price(asked)
        now, _ = strategy.tell(tell_key, asked, prices, now, params)
        later = jnp.arange(most + 1) > index
        return now, jnp.where(later, jnp.minimum(least, prices.min()), least)

    least = jax.lax.fori_loop(0, generations, generation, (first, jnp.full(most + 1, costs.min())))[
        1
    ]
    return jnp.where(least < _FORBIDDEN, least, jnp.inf)
