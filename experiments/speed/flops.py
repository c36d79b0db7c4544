"""Counts the floating-point operations that a function asks for, without compiling it."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax.extend import core
from jax.interpreters import partial_eval


def count(function: Callable[..., Any], *arguments: Any) -> float:
    """FLOPs of one call, by XLA's cost analysis, less dead code. Arguments may be mere shapes.

    The program is read before it is optimised, so what fusions compute twice counts once.
    """
    jaxpr = jax.make_jaxpr(function)(*arguments).jaxpr
    jaxpr, _ = partial_eval.dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars))
    return _analysed(jaxpr) + _further_trips(jaxpr)


def _analysed(jaxpr: core.Jaxpr) -> float:
    constants, inputs = (
        [jax.ShapeDtypeStruct(var.aval.shape, var.aval.dtype) for var in variables]  # type: ignore[attr-defined]
        for variables in (jaxpr.constvars, jaxpr.invars)
    )
    # Only the CPU's back end analyses a program that it has not compiled.
    with jax.default_device(jax.devices("cpu")[0]):
        lowered = jax.jit(functools.partial(jax.core.eval_jaxpr, jaxpr)).lower(constants, *inputs)
    analysis: Any = lowered.cost_analysis()
    return analysis.get("flops", 0.0)


def _further_trips(jaxpr: core.Jaxpr) -> float:
    """XLA counts a loop's body once. Where trips depend on the data, that is left as it is."""
    total = 0.0
    for equation in jaxpr.eqns:
        if equation.primitive.name == "scan":
            body, trips = equation.params["jaxpr"].jaxpr, equation.params["length"]
            # An unrolled body stands in the program that many times; 0 unrolls the whole loop.
            unroll = min(equation.params["unroll"] or trips, trips)
            counted = unroll + trips % unroll
            total += (trips - counted) * _analysed(body) + trips * _further_trips(body)
        elif equation.primitive.name not in ("cond", "while"):
            total += sum(map(_further_trips, core.jaxprs_in_params(equation.params)))
    return total
