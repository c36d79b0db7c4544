"""The quick minimum is the true one."""

import jax
import numpy as np
import pytest

from kinet_jax.model import geometry


@pytest.mark.parametrize("size", [1, 7, 24])
def test_least_agrees_with_numpy(size):
    values = np.random.default_rng(0).normal(size=(40, size)).astype(np.float32)
    np.testing.assert_array_equal(jax.jit(geometry.least)(values), values.min(axis=1))
    down = jax.jit(geometry.least, static_argnums=1)(values.T, 0)
    np.testing.assert_array_equal(down, values.min(axis=1))
