"""The world model under streamed actions: the tool is a keypoint, and its path is the push."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from kinet_jax.errors import KinetError
from kinet_jax.model import geometry, occlusion, tool, tracking, world
from kinet_jax.model.grouping import Gallery
from kinet_jax.model.keypoints import Keypoints, describe
from kinet_jax.model.tool import Drive, Tool
from kinet_jax.model.tracking import Past
from kinet_jax.model.world import Model, View

# How much two views of the tool differ, in relative colour and in log radius.
_COLOUR_NOISE, _SIZE_NOISE = 0.25, 0.2
UNLIKE = 6.0  # The most squared noises by which a keypoint can differ and be the tool.
_DRIFT = 3.0  # Pixels.
_TRUST = 0.6  # In a sighting of the tool, against where it was expected.


class Scene(NamedTuple):
    """The state of an episode. Keypoints keep their order, and their angles add up."""

    keypoints: Keypoints
    driven: jax.Array  # bool [K]: the keypoint that is the tool.
    followed: jax.Array  # bool [K]: the same thing as in the last picture.
    drive: Drive
    located: jax.Array  # bool []: whether the tool has been seen yet.
    gallery: Gallery

    @classmethod
    def empty(cls, model: Model) -> "Scene":
        """The scene before an episode's first picture."""
        count, middle = model.config.num_keypoints, (model.bounds.low + model.bounds.high)[:2] / 2
        none, drive = jnp.zeros(count, bool), Drive.at_rest(tool_of(model), middle)
        return cls(Keypoints.absent(count), none, none, drive, jnp.array(False), Gallery.empty())

    @property
    def things(self) -> Keypoints:
        """The keypoints without the tool."""
        return self.keypoints._replace(present=self.keypoints.present & ~self.driven)


def tool_of(model: Model) -> Tool:
    if model.tool is None:
        raise KinetError("this model was trained on whole pushes, not on streamed actions")
    return model.tool


def unlikeness(keypoints: Keypoints, colour: jax.Array, radius: jax.Array) -> jax.Array:
    """How far [..., K] each keypoint's looks are from those given, in squared noises."""
    colours = jnp.sum((keypoints.colour - colour) ** 2, axis=-1) / _COLOUR_NOISE**2
    sizes = (jnp.log(keypoints.radius / radius) / _SIZE_NOISE) ** 2
    return jnp.where(keypoints.present, colours + sizes, jnp.inf)


def _locate(model: Model, expected: Scene, seen: Keypoints) -> tuple[jax.Array, ...]:
    """The tool's keypoint position, its place, and whether it was seen."""
    known, pixel, drive = tool_of(model), model.calibration.pixel, expected.drive
    looks = unlikeness(seen, known.colour, known.radius)
    strays = geometry.length(known.standing_at(seen.position) - drive.place) / (_DRIFT * pixel)
    # Where it was expected it may look odd, and where it looks right it may have jumped.
    costs = looks + expected.located * (jnp.minimum(strays**2, 1.8 * UNLIKE) - UNLIKE)
    index = jnp.argmin(costs)
    found = costs[index] < UNLIKE
    trust = jnp.where(expected.located & (strays[index] < 0.5), _TRUST, 1.0) * found
    place = drive.place + trust * (known.standing_at(seen.position[index]) - drive.place)
    return jnp.where(found, seen.position[index], known.seen_at(place)), place, found


def see(model: Model, expected: Scene, image: jax.Array | View, nearby: bool = True) -> Scene:
    """The scene that a preprocessed image shows, in the light of what was `expected` of it.

    Without `nearby`, the things may be anywhere, as in a goal picture.
    """
    known = tool_of(model)
    view = image if isinstance(image, View) else world.look(model, image)
    if not nearby:
        expected = expected._replace(located=jnp.array(False))
    maps = world.encode_maps(
        model, view, Past(expected.gallery, expected.keypoints if nearby else None)
    )
    if nearby:
        things, position = expected.things, known.seen_at(expected.drive.place)
        under = geometry.length(things.outline_places() - position).min(axis=1) < known.cover
        things = things._replace(present=things.present & under)
        maps = tracking.rejoin(maps, view.image, things, model.calibration)
    seen = describe(maps, view.image, model.calibration)
    position, place, found = _locate(model, expected, seen)
    cover = known.cover * (found | expected.located)
    hidden = geometry.length(seen.outline_places() - position) < cover
    hidden |= tracking.at_seams(seen, model.calibration)
    keypoints, followed = occlusion.carry_over(
        expected.keypoints, seen, hidden, model.calibration.pixel, nearby
    )
    apart = jnp.where(keypoints.present, geometry.length(keypoints.position - position), jnp.inf)
    drive = jax.tree.map(
        lambda moving, fresh: jnp.where(expected.located, moving, fresh),
        expected.drive._replace(place=place),
        Drive.at_rest(known, place),
    )
    driven = found & (jnp.arange(len(apart)) == jnp.argmin(apart))
    gallery = world.note(expected.gallery, view)
    return Scene(keypoints, driven, followed, drive, expected.located | found, gallery)


def move_tool(model: Model, scene: Scene, action: jax.Array) -> Scene:
    """The scene after an action [2], if the tool were to touch nothing."""
    drive = tool.move(tool_of(model), scene.drive, action)
    position = tool_of(model).seen_at(drive.place)
    position = jnp.where(scene.driven[:, None], position, scene.keypoints.position)
    return scene._replace(keypoints=scene.keypoints._replace(position=position), drive=drive)


def advance(model: Model, scene: Scene, action: jax.Array, key: jax.Array | None = None) -> Scene:
    """The scene after an action [2]: a sample from the prior with a key, else its mean."""
    after = move_tool(model, scene, action)
    push = jnp.concatenate([scene.drive.place, after.drive.place])
    things = world.predict(model, after.things, push, key)
    return after._replace(keypoints=things._replace(present=scene.keypoints.present))
