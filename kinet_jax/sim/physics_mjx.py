"""Pushes as a pure JAX function, in MJX, for accelerators."""

import contextlib
import functools
import io
from typing import Any

import jax
import jax.numpy as jnp

from kinet_jax.sim import mechanics, strokes

with contextlib.redirect_stdout(io.StringIO()):  # It announces the back ends that it lacks.
    from mujoco import mjx


@jax.jit
def push(boxes: jax.Array, poses: jax.Array, pushes: jax.Array) -> jax.Array:
    """The poses [B, N, 3] of objects with boxes [B, N, parts, 4] after pushes [B, 4]."""
    stroke = strokes.plan_stroke(boxes, poses, pushes)
    # A GPU's default precision is too coarse for contacts.
    with jax.default_matmul_precision("highest"):
        after = jax.vmap(_run)(mechanics.shape_fields(boxes), poses, stroke)
    return mechanics.keep_untouched(poses, jnp.where(stroke.reachable[..., None], after, poses))


@functools.cache
def _template(num_objects: int) -> tuple[mjx.Model, mjx.Data]:
    with jax.ensure_compile_time_eval():
        model = mjx.put_model(mechanics.build_model(num_objects), impl="jax")
        return model, mjx.make_data(model)


def _run(fields: dict[str, jax.Array], poses: jax.Array, stroke: strokes.Stroke) -> jax.Array:
    """One table's poses [N, 3] once the rod has made its stroke and the objects have settled."""
    template, blank = _template(len(poses))
    shaped = {}
    for name, values in fields.items():
        field = jnp.asarray(getattr(template, name))
        shaped[name] = field.at[1 : 1 + len(values)].set(values.reshape(-1, *field.shape[1:]))
    model = template.replace(**shaped)

    # Only the state is carried: a vmapped loop copies all that it carries, every time round.
    def step(_: int, state: dict[str, jax.Array]) -> dict[str, jax.Array]:
        data = mjx.step(model, blank.replace(**state))
        return {name: getattr(data, name) for name in state}

    def beat(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        state, remaining, settling = carry
        advance = mechanics.rod_advance(remaining)
        qvel = state["qvel"].at[-2:].set(stroke.direction * advance / mechanics.BEAT)
        steps = round(mechanics.BEAT / mechanics.TIMESTEP)
        state = jax.lax.fori_loop(0, steps, step, state | {"qvel": qvel})
        return state, remaining - advance, settling + (advance == 0)

    at_rest = {
        "qpos": mechanics.to_qpos(poses, stroke.start),
        "qvel": blank.qvel,
        "qacc_warmstart": blank.qacc_warmstart,
    }
    state, _, _ = jax.lax.while_loop(
        lambda carry: (stroke.length > 0) & mechanics.is_running(carry[0]["qvel"], carry[2]),
        beat,
        (at_rest, stroke.length, 0),
    )
    return mechanics.to_poses(state["qpos"])
