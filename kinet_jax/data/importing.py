"""From someone else's recording to a data set."""

import dataclasses
import hashlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from kinet_jax.data import checks, formats, lag, motion, pixels, store
from kinet_jax.data.formats.takes import Selection, Take, reading
from kinet_jax.data.preprocessing import Preprocessing
from kinet_jax.errors import KinetError

# Longer episodes are cut into pieces, since import and training hold a whole one in memory.
MAX_EPISODE_STEPS = 300

_NOT_START_THEN_END = re.compile(r"end.*start|to.*from|[xy]1.*[xy]0|[xy]2.*[xy]1|\bd[xy]\b")


@dataclasses.dataclass(frozen=True)
class ImportConfig:
    action: store.ActionKind = "push"  # A whole push, a position to go to, or a displacement.
    selection: Selection = dataclasses.field(default_factory=Selection)
    crop: tuple[int, ...] = ()  # Left, top, right and bottom of the part to keep, in raw pixels.
    size: int = 128  # Frames shrink until their long side is at most this many pixels.
    frame_skip: int = 1  # Keep every n-th frame and combine the actions between.
    action_lag: int | None = None  # Row t + n leads on from frame t. Unset: 0, checked on the data.

    def __post_init__(self) -> None:
        if self.size < 1 or self.frame_skip < 1:
            raise KinetError("--size and --frame_skip must be at least 1")
        if self.action == "push" and self.frame_skip > 1:
            raise KinetError(
                "pushes cannot be combined, so --frame_skip needs --action target or --action delta"
            )


def import_recording(source: str | Path, out: str | Path, config: ImportConfig) -> store.Dataset:
    """Converts the recording at `source`; the same call again resumes.

    The actions are checked before `out` is touched, so refusing them leaves nothing behind.
    """
    takes = formats.read(Path(source), config.selection)
    steps, digest = _survey(source, takes, config)
    converter = _Converter.fit(takes, config)
    if config.action_lag is None:
        _refuse_lag(takes, converter, config)
    recipe = {"source": str(Path(source).resolve()), "digest": digest, "columns": takes[0].columns}
    with store.writing(out, recipe | dataclasses.asdict(config)) as writer:
        if writer.complete:
            return store.Dataset(out)
        count = 0
        with tqdm(total=sum(steps), desc="import", unit="step") as progress:
            for take, take_steps in zip(takes, steps, strict=True):
                indices = range(count, count + len(range(0, take_steps, MAX_EPISODE_STEPS)))
                count = indices.stop
                if all(writer.has(index) for index in indices):
                    progress.update(take_steps)
                    continue
                for index, episode in zip(indices, converter.episodes(take, config), strict=True):
                    if not writer.has(index):
                        writer.add(index, episode)
                    progress.update(len(episode.actions))
        return writer.finish(count, config.action, converter.preprocessing)


def _survey(source: str | Path, takes: list[Take], config: ImportConfig) -> tuple[list[int], str]:
    """Checks all actions; gives each take's steps, and a digest that tells recordings apart."""
    steps, digest, first_columns = [], hashlib.sha256(), None
    for take in takes:
        _, actions = _aligned_actions(take, config)
        steps.append(len(actions))
        digest.update(actions.tobytes())
        if not len(actions):
            continue
        columns = take.columns or tuple(map(str, range(actions.shape[1])))
        first_columns = first_columns or columns
        if columns != first_columns:
            raise KinetError(
                f"{take.name} has action columns {', '.join(columns)}, and earlier episodes "
                f"{', '.join(first_columns)}; pick the same from each with --action_columns"
            )
        if config.action == "push" and not _could_be_push(columns, config.selection):
            raise KinetError(
                f"{take.name} has {len(columns)} action columns ({', '.join(columns)}), and a push "
                "is start x, start y, end x, end y; pass --action target or --action delta, "
                "or pick those four in that order with --action_columns"
            )
    if not any(steps):
        raise KinetError(f"{source} has no episode of more than {config.frame_skip} frame(s)")
    return steps, digest.hexdigest()[:16]


def _could_be_push(columns: tuple[str, ...], selection: Selection) -> bool:
    """False unless there are four columns, or if their names show another meaning."""
    if len(columns) != 4:
        return False
    names = " ".join(columns).lower()
    axes = re.findall(r"(?<![a-z])[xy]|[xy](?![a-z])", names)
    misordered = (len(axes) == 4 and axes != list("xyxy")) or _NOT_START_THEN_END.search(names)
    return bool(selection.action_columns) or not misordered


def _refuse_lag(takes: list[Take], converter: "_Converter", config: ImportConfig) -> None:
    every_frame = dataclasses.replace(config, frame_skip=1)
    sample = checks.sample(len(takes), lambda index: converter.episodes(takes[index], every_frame))
    steps = [(motion.measure(episode.images), episode.actions) for _, episode in sample]
    if found := lag.find(steps, config.action):
        raise KinetError(
            f"{checks.describe_lag(found)}, by the evidence of the pictures; pass --action_lag "
            f"{found} to mend that, or --action_lag 0 to import them as they are"
        )


def _aligned_actions(take: Take, config: ImportConfig) -> tuple[int, np.ndarray]:
    """The first frame to keep, and the actions [T, A] between the kept frames."""
    with reading(take.name):
        rows = take.actions()
    if take.frame_count - len(rows) not in (0, 1):
        raise KinetError(
            f"{take.name} has {take.frame_count} frames and {len(rows)} actions; "
            "expected an action for every frame, or for all but the last"
        )
    if len(rows) and np.isnan(rows[-1]).all():
        rows = rows[:-1]
    offset = config.action_lag or 0
    first_frame, first_row = max(0, -offset), max(0, offset)
    actions = rows[first_row : max(0, take.frame_count - 1 + offset)]
    if len(bad := first_row + np.flatnonzero(~np.isfinite(actions).all(axis=1))):
        hint = "; if each is stored with the frame that it led to, pass --action_lag 1"
        raise KinetError(
            f"{take.name}: action {bad[0]} (counting from 0) is missing or not finite"
            + (hint if bad.tolist() == [0] else "")
        )
    skip, count = config.frame_skip, len(actions) // config.frame_skip
    groups = actions[: count * skip].reshape(count, skip, actions.shape[1])
    return first_frame, groups.sum(axis=1) if config.action == "delta" else groups[:, -1]


def _raw_frames(take: Take) -> Iterator[np.ndarray]:
    with reading(take.name):
        yield from take.frames()


@dataclasses.dataclass(frozen=True)
class _Converter:
    """What is decided once for a whole recording, and applied to each of its frames."""

    white: int
    preprocessing: Preprocessing

    @classmethod
    def fit(cls, takes: list[Take], config: ImportConfig) -> "_Converter":
        white = pixels.white_level(frame for take in takes for frame in _raw_frames(take))
        first = next(take for take in takes if take.frame_count)
        with reading(first.name):
            height, width, _ = pixels.to_rgb(next(first.frames()), white).shape
        return cls(white, _preprocessing(height, width, config))

    def episodes(self, take: Take, config: ImportConfig) -> Iterator[store.Episode]:
        """A take in pieces of at most MAX_EPISODE_STEPS, each starting on the last one's end."""
        first_frame, actions = _aligned_actions(take, config)
        kept = itertools.islice(_raw_frames(take), first_frame, None, config.frame_skip)
        frame = None
        for start in range(0, len(actions), MAX_EPISODE_STEPS):
            piece = actions[start : start + MAX_EPISODE_STEPS]
            images = np.empty((len(piece) + 1, *self.preprocessing.shape, 3), np.uint8)
            for step in range(len(images)):
                if step or frame is None:
                    frame = self._convert(next(kept, None), take)
                images[step] = frame
            yield store.Episode(images, piece)

    def _convert(self, raw: np.ndarray | None, take: Take) -> np.ndarray:
        with reading(take.name):
            if raw is None:
                raise ValueError(f"it ends before the last of its {take.frame_count} frames")
            frame = pixels.to_rgb(raw, self.white)
            if frame.shape[:2] != self.preprocessing.raw_shape:
                raise ValueError(
                    f"it has a frame of height and width {frame.shape[:2]}, "
                    f"and the recording begins with {self.preprocessing.raw_shape}"
                )
        return self.preprocessing(frame)


def _preprocessing(height: int, width: int, config: ImportConfig) -> Preprocessing:
    match config.crop or (0, 0, width, height):
        case (left, top, right, bottom) if (
            0 <= left < right <= width and 0 <= top < bottom <= height
        ):
            scale = min(1, config.size / max(right - left, bottom - top))
            shape = max(1, round((bottom - top) * scale)), max(1, round((right - left) * scale))
            return Preprocessing((height, width), (left, top, right, bottom), shape)
    raise KinetError(
        f"--crop must be left,top,right,bottom within the frame (0,0,{width},{height}), "
        f"not {','.join(map(str, config.crop))}"
    )
