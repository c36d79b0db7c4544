"""A data set on disk: one compressed file an episode, with true states in files apart."""

import contextlib
import dataclasses
import hashlib
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from kinet_jax import folders, processes
from kinet_jax.data.preprocessing import Preprocessing
from kinet_jax.errors import KinetError

FORMAT_VERSION = 1
MANIFEST = "dataset.json"

ActionKind = Literal["push", "target", "delta"]
Split = Literal["train", "validation", "test"]


class Episode(NamedTuple):
    images: np.ndarray  # uint8 [T + 1, H, W, 3]
    actions: np.ndarray  # float32 [T, A]; action t leads from image t to image t + 1.


class Truth(NamedTuple):
    """What only a simulator knows. Metrics and supervised baselines read it; KINet does not."""

    poses: np.ndarray  # [T + 1, N, 3]: centre x and y in metres, angle in radians.
    boxes: np.ndarray  # [N, parts, 4]: x, y, length along x and along y, in the object's frame.


class Dataset:
    """Reads episodes one at a time, so that memory does not grow with the data."""

    def __init__(self, folder: str | Path):
        self.folder = Path(folder)
        manifest = folders.read_manifest(self.folder / MANIFEST, FORMAT_VERSION, "data set")
        if not manifest.get("complete"):
            raise KinetError(f"{folder} is unfinished; run the command that began it again")
        try:
            self.recipe: dict[str, Any] = manifest["recipe"]
            self.action_kind: ActionKind = manifest["action_kind"]
            self.preprocessing = Preprocessing.from_json(manifest["preprocessing"])
            self.lengths: list[int] = manifest["lengths"]  # Actions in each episode.
            self.fingerprint: str = manifest["fingerprint"]
        except (KeyError, TypeError) as error:
            raise KinetError(f"{self.folder / MANIFEST} is damaged: {error}") from error

    def __len__(self) -> int:
        return len(self.lengths)

    def episode(self, index: int) -> Episode:
        path = _path(self.folder, "episodes", index)
        episode = Episode(*_read(path, Episode._fields))
        expected = (self.lengths[index] + 1, *self.preprocessing.shape, 3)
        if episode.images.shape != expected or len(episode.actions) != self.lengths[index]:
            raise KinetError(f"{path} does not match {MANIFEST}: expected images of {expected}")
        return episode

    def actions(self, index: int) -> np.ndarray:
        """An episode's actions [T, A], without the cost of unpacking its images."""
        return _read(_path(self.folder, "episodes", index), ("actions",))[0]

    @property
    def has_truth(self) -> bool:
        return _path(self.folder, "truth", 0).exists()

    def truth(self, index: int) -> Truth:
        return Truth(*_read(_path(self.folder, "truth", index), Truth._fields))

    def split(self, name: Split) -> list[int]:
        """Episode indices of an 80/10/10 split, interleaved so that drift reaches every part."""
        held_out: dict[int, Split] = {1: "validation", 2: "test"}
        return [index for index in range(len(self)) if held_out.get(index % 10, "train") == name]

    def training_order(self, seed: int) -> list[int]:
        """The training episodes, shuffled; a model that takes fewer takes the first of these."""
        return np.random.default_rng(seed).permutation(self.split("train")).tolist()

    def enough(self, episodes: Iterable[int], actions: int) -> Iterator[int]:
        """The first of the episodes, until they hold so many actions."""
        for index in episodes:
            if actions <= 0:
                return
            actions -= self.lengths[index]
            yield index


class Writer:
    """Adds episodes in any order; `has` tells a resumed command what it may skip."""

    def __init__(self, folder: Path, manifest: dict[str, Any]):
        self.folder = folder
        self._manifest = manifest

    @property
    def complete(self) -> bool:
        return bool(self._manifest["complete"])

    def has(self, index: int) -> bool:
        return _path(self.folder, "episodes", index).exists()

    def add(self, index: int, episode: Episode, truth: Truth | None = None) -> None:
        # The episode goes last, because its file is what marks the index as done.
        if truth is not None:
            _write(_path(self.folder, "truth", index), truth._asdict())
        episode = episode._replace(actions=np.asarray(episode.actions, np.float32))
        _write(_path(self.folder, "episodes", index), episode._asdict())

    @processes.first_only
    def finish(self, count: int, action_kind: ActionKind, preprocessing: Preprocessing) -> Dataset:
        """Seals episodes 0 to `count` - 1; until then no reader opens the data set."""
        digest, lengths = hashlib.sha256(), []
        for index in range(count):
            path = _path(self.folder, "episodes", index)
            lengths.append(len(_read(path, ("actions",))[0]))
            with zipfile.ZipFile(path) as archive:
                digest.update(repr([member.CRC for member in archive.infolist()]).encode())
        self._manifest |= {
            "complete": True,
            "action_kind": action_kind,
            "preprocessing": dataclasses.asdict(preprocessing),
            "fingerprint": digest.hexdigest()[:16],
            "lengths": lengths,
        }
        folders.write_json(self.folder / MANIFEST, self._manifest)
        return Dataset(self.folder)


@contextlib.contextmanager
def writing(folder: str | Path, recipe: dict[str, Any]) -> Iterator[Writer]:
    """Begins a data set, or resumes one that was begun with the same `recipe`."""
    with folders.claim(Path(folder) / MANIFEST, FORMAT_VERSION, "data set", recipe) as manifest:
        yield Writer(Path(folder), manifest)


def _path(folder: Path, part: str, index: int) -> Path:
    return folder / part / f"{index:06d}.npz"


def _write(path: Path, arrays: dict[str, Any]) -> None:
    with folders.atomic_write(path) as file:
        np.savez_compressed(file, **arrays)


def _read(path: Path, names: tuple[str, ...]) -> list[np.ndarray]:
    try:
        with np.load(path) as arrays:
            return [arrays[name] for name in names]
    except FileNotFoundError as error:
        raise KinetError(f"{path} is missing from the data set") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError) as error:
        raise KinetError(f"{path} is truncated or damaged: {error}") from error
