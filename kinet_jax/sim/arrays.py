"""Lets one function serve both the host, in NumPy, and jitted code, in JAX."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # A NumPy or a JAX array; naming the second would import JAX.


def namespace(*arrays: Array) -> Any:
    """`jax.numpy` if any of the arrays is a JAX array, else `numpy`."""
    modules = (array.__array_namespace__() for array in arrays)
    return next((module for module in modules if module is not np), np)
