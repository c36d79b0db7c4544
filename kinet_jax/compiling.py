"""Kinds of `jit` for programs whose compilation would take longer than all their calls.

Neither can be called inside another `jit`.
"""

import functools

import jax

# On a CPU, the older of XLA's two code generators takes half the time, and its code is about as
# fast, but for convolutions' gradients. Later releases of JAX need not have it.
_OLDER = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__[:2] == (0, 10) else {}

quick_jit = functools.partial(jax.jit, compiler_options=_OLDER)
# For what runs only a few times: its code is several times slower.
hasty_jit = functools.partial(
    jax.jit, compiler_options=_OLDER | {"xla_backend_optimization_level": 0}
)
