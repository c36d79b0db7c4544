"""Draws objects on the table, in pure JAX.

All objects are equally high and the camera is above them, so nothing hides a top. A frame is
therefore the tops, then the sides from near to far, then the shadows, then the table.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax import devices
from kinet_jax.sim import geometry, raster
from kinet_jax.sim.camera import Camera, place_camera
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.geometry import OBJECT_HEIGHT
from kinet_jax.sim.look import MAX_SHADOW_LENGTH, Look
from kinet_jax.sim.scene import PART_LENGTHS, PART_WIDTHS

_MOST_FACING_SIDES = 5  # Of an object's eight, towards any one viewpoint.
_INSET = 2e-4  # More than the depth to which touching objects overlap.


@functools.partial(jax.jit, static_argnames="config")
def render(config: SceneConfig, looks: Look, boxes: jax.Array, poses: jax.Array) -> jax.Array:
    """Frames, uint8 [B, H, W, 3], of B stacked looks, boxes [B, N, 2, 4] and poses [B, N, 3]."""
    # On a CPU, a frame at a time stays in the cache and is drawn in place.
    draw = functools.partial(render_frame, config)
    return devices.map_chunks(draw, (looks, boxes, poses), devices.chunk_size(len(poses)))


def render_frame(config: SceneConfig, look: Look, boxes: jax.Array, poses: jax.Array) -> jax.Array:
    """One frame, uint8 [H, W, 3], of objects with boxes [N, 2, 4] at poses [N, 3]."""
    camera, size, realistic = place_camera(config), config.image_size, config.look == "realistic"
    outline = geometry.outline(boxes, poses)
    edges = jnp.stack([outline, jnp.roll(outline, -1, 1)], 2).reshape(-1, 2, 2)
    level_light = look.ambient + look.diffuse * look.light[2]

    tops = camera.project(geometry.corners(boxes, poses), OBJECT_HEIGHT).reshape(-1, 4, 2)
    sides, side_colours = _sides(camera, look, boxes, edges)
    quads = [tops, sides, *([_shadows(camera, look, edges)] if realistic else [])]
    patches = raster.rasterise(jnp.concatenate(quads), size, _window(config, camera))
    colours = jnp.concatenate([look.colours.reshape(-1, 3) * level_light, side_colours])
    colours = colours[..., None, None]

    if realistic:
        colours *= _stripes(camera, look, poses, patches, len(colours))
        # A fourth channel counts the share of each pixel that is table in shadow.
        values = jnp.pad(colours, [(0, len(quads[-1])), (0, 1), (0, 0), (0, 0)])
        covered, canvas = raster.composite(patches, values.at[len(colours) :, 3].set(1), size)
        image = canvas[:3] + canvas[3] * look.table * look.ambient[:, None, None]
    else:
        covered, image = raster.composite(patches, colours, size)
    image += (1 - covered) * look.table * level_light[:, None, None]
    return jnp.round(255 * jnp.clip(image, 0, 1)).astype(jnp.uint8).transpose(1, 2, 0)


def _sides(
    camera: Camera, look: Look, boxes: jax.Array, edges: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Quads and lit colours of the sides on edges [8 N, 2, 2] that face the camera, near first."""
    seen = edges - camera.position[:2]
    facing = _cross(seen[:, 1], seen[:, 0]) > 1e-7
    layers = jnp.where(facing, _layers(seen, facing), jnp.inf)
    order = jnp.argsort(layers)[: _MOST_FACING_SIDES * len(boxes)]
    edges = edges[order]
    low, high = camera.project(edges, 0), camera.project(edges[:, ::-1], OBJECT_HEIGHT)
    quads = jnp.where(facing[order, None, None], jnp.concatenate([low, high], 1), 0)

    incidence = jnp.maximum(_cross(look.light, _directions(edges)), 0)[:, None]
    colours = jnp.asarray(look.colours)[order // 8, jnp.ravel(geometry.side_parts(boxes))[order]]
    return quads, colours * (look.ambient + look.diffuse * incidence)


def _layers(edges: jax.Array, facing: jax.Array) -> jax.Array:
    """Numbers [E] that grow from a side to any that it hides, for edges seen from the origin."""
    inset = _INSET * _directions(edges)
    starts, ends = edges[:, None, 0] + inset[:, None], edges[:, None, 1] - inset[:, None]
    hides = jnp.zeros((len(edges), len(edges)), bool)
    for points in (starts[:, 0], ends[:, 0]):
        in_line = (_cross(points, starts) > 0) & (_cross(ends, points) > 0)
        behind = _cross(ends - starts, points - starts) > 0
        hides |= (in_line & behind) | (in_line & ~behind).T
    hides &= facing[:, None] & facing & ~np.eye(len(edges), dtype=bool)
    # A chain of sides, each hiding the next, has at most two from an object.
    return jax.lax.fori_loop(
        0,
        len(edges) // 4,
        lambda _, layers: jnp.where(hides, layers[:, None] + 1, 0).max(0),
        jnp.zeros(len(edges)),
    )


def _shadows(camera: Camera, look: Look, edges: jax.Array) -> jax.Array:
    """Quads [5 N, 4, 2] that the sides turned from the light sweep out on the table."""
    cast = -OBJECT_HEIGHT * look.light[:2] / look.light[2]
    areas, order = jax.lax.top_k(
        _cross(cast, edges[:, 1] - edges[:, 0]), _MOST_FACING_SIDES * len(edges) // 8
    )
    quads = camera.project(jnp.concatenate([edges[order, ::-1], edges[order] + cast], 1), 0)
    return jnp.where(areas[:, None, None] > 1e-8, quads, 0)


def _stripes(
    camera: Camera, look: Look, poses: jax.Array, patches: raster.Patches, count: int
) -> jax.Array:
    """Shades [count, 1, window, window] for the first patches: striped tops, then plain sides."""
    centres = jnp.arange(patches.shares.shape[-1]) + 0.5
    column, row = patches.origins[: 2 * len(poses)].T[..., None, None]
    x, y = camera.unproject(column + centres, row + centres[:, None], OBJECT_HEIGHT)
    waves = geometry.rotate(look.stripes[:, :2], poses[:, 2])
    per_object = jnp.concatenate([waves, poses[:, :2], look.stripes[:, 2:]], -1)
    wave_x, wave_y, centre_x, centre_y, depth = jnp.repeat(per_object, 2, 0).T[..., None, None]
    shades = 1 - depth * jnp.sin((wave_x * (x - centre_x) + wave_y * (y - centre_y)) / 2) ** 2
    return jnp.pad(shades, [(0, count - len(shades)), (0, 0), (0, 0)], constant_values=1)[:, None]


def _window(config: SceneConfig, camera: Camera) -> int:
    """A width in pixels that holds any one face or shadow, wherever it is in the picture."""
    # Things look largest at a corner of the picture.
    pixels = config.image_size * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    points = np.stack(camera.unproject(pixels[:, 0], pixels[:, 1], OBJECT_HEIGHT), -1)
    scales = points @ camera.matrix[2, :2] + camera.matrix[2, 2:] @ [OBJECT_HEIGHT, 1]
    slopes = camera.matrix[:2, :3] - pixels[..., None] * camera.matrix[2, :3]
    slopes /= scales[:, None, None]
    level, upright = np.linalg.norm(slopes[..., :2], axis=-1), np.abs(slopes[..., 2])

    length = PART_LENGTHS[config.shapes][1]
    shadow = MAX_SHADOW_LENGTH * OBJECT_HEIGHT if config.look == "realistic" else 0
    flat = max(np.hypot(length, PART_WIDTHS[1]), length + shadow) * level
    extent = np.maximum(flat, length * level + OBJECT_HEIGHT * upright).max()
    return min(int(np.ceil(extent)) + 2, config.image_size)


def _directions(edges: jax.Array) -> jax.Array:
    along = edges[:, 1] - edges[:, 0]
    return along / jnp.maximum(jnp.linalg.norm(along, axis=-1, keepdims=True), 1e-9)


def _cross(a: jax.Array | np.ndarray, b: jax.Array) -> jax.Array:
    return b[..., 1] * a[..., 0] - b[..., 0] * a[..., 1]
