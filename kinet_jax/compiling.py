"""A `jit` for our large programs, whose compilation would take longer than all their calls."""

import functools

import jax

# On a CPU, the older of XLA's two code generators takes half the time, and its code is as fast for
# everything but training. Later releases of JAX need not have it. No such jit can be in another.
_OPTIONS = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__[:2] == (0, 10) else None
quick_jit = functools.partial(jax.jit, compiler_options=_OPTIONS)
