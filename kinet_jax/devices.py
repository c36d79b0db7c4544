"""Splits work over devices: a training batch over all of them, scenes over this process's."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

_AXIS = "examples"
_WHOLE, _SPLIT = PartitionSpec(), PartitionSpec(_AXIS)


def replicate(tree: Any) -> Any:
    """Copies a tree that every process holds to every device of the job."""
    if jax.device_count() == 1:
        return jax.tree.map(jnp.array, tree)
    return jax.device_put(tree, _everywhere(_WHOLE))


def split(batch: Any) -> Any:
    """Under `jit`, splits each array's first axis over all devices, evenly or not.

    Only the placement changes: what follows still sees whole arrays, and gives the same result.
    """
    # JAX hands each device its part of an argument only if the parts are equal.
    batch = jax.tree.map(lambda x: whole(x) if x.ndim and len(x) % jax.device_count() else x, batch)
    return _constrain(batch, _SPLIT)


def whole(tree: Any) -> Any:
    """Under `jit`, gives every device all of each array."""
    return _constrain(tree, _WHOLE)


def map_chunks(function: Callable[..., Any], rows: tuple, chunk: int) -> Any:
    """Stacks `function(*row)` over the first axis of `rows`; a chunk of 1 runs single calls."""
    return jax.lax.map(lambda row: function(*row), rows, batch_size=None if chunk == 1 else chunk)


def map_scenes(function: Callable[..., Any], shared: Any, scenes: tuple, chunk: int) -> Any:
    """Under `jit`, stacks `function(shared, *scene)` over the first axis of `scenes`.

    Each of this process's devices takes a share, `chunk` scenes at a time at most, so working
    memory does not grow with their number.
    """
    count, devices = len(jax.tree.leaves(scenes)[0]), jax.local_devices()
    share = -(-count // len(devices))
    rounds = -(-share // chunk)
    chunk = -(-share // rounds)

    def on_device(shared: Any, scenes: tuple) -> Any:
        return map_chunks(functools.partial(function, shared), scenes, chunk)

    mapped = on_device
    if len(devices) > 1:
        mesh = Mesh(devices, (_AXIS,))
        mapped = jax.shard_map(
            on_device, mesh=mesh, in_specs=(_WHOLE, _SPLIT), out_specs=_SPLIT, check_vma=False
        )
    if (padded := len(devices) * rounds * chunk) == count:
        return mapped(shared, scenes)
    # Repeats fill the last chunk; one of another size would be compiled apart.
    filled = jax.tree.map(lambda field: field[np.arange(padded) % count], scenes)
    return jax.tree.map(lambda field: field[:count], mapped(shared, filled))


def chunk_size(on_accelerator: int) -> int:
    """How many scenes to run at once. A CPU gains nothing from `vmap`, and runs both branches."""
    return 1 if jax.default_backend() == "cpu" else on_accelerator


def _everywhere(spec: PartitionSpec) -> NamedSharding:
    return NamedSharding(Mesh(jax.devices(), (_AXIS,)), spec)


def _constrain(tree: Any, spec: PartitionSpec) -> Any:
    if jax.device_count() == 1:
        return tree
    return jax.tree.map(
        lambda x: jax.lax.with_sharding_constraint(x, _everywhere(spec if x.ndim else _WHOLE)), tree
    )
