"""Frames of a video by their index. Times in seconds are never used, because they drift."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path

import av
import av.container
import numpy as np

from kinet_jax.data.formats import takes

# A frame may need the key frame before the one that a seek to it finds.
_SEEK_MARGIN = 16


class Video:
    def __init__(self, path: Path):
        self.path = path

    def __len__(self) -> int:
        return len(self._ticks)

    def frames(self, start: int = 0) -> Iterator[np.ndarray]:
        """Yields uint8 [H, W, 3], from frame `start` to the end."""
        with self._open() as container:
            stream = container.streams.video[0]
            if start > _SEEK_MARGIN:
                container.seek(int(self._ticks[start - _SEEK_MARGIN]), stream=stream)
            decoded = container.decode(stream)
            if start:
                decoded = itertools.dropwhile(lambda it: it.pts != self._ticks[start], decoded)
            for frame in decoded:
                yield frame.to_ndarray(format="rgb24")

    @functools.cached_property
    def _ticks(self) -> np.ndarray:
        """Each frame's time in the container's own whole units, found without decoding."""
        with takes.reading(self.path), self._open() as container:
            packets = container.demux(video=0)
            ticks = (packet.pts or 0 for packet in packets if packet.size and not packet.is_discard)
            return np.sort(np.fromiter(ticks, np.int64))

    @contextlib.contextmanager
    def _open(self) -> Iterator[av.container.InputContainer]:
        try:
            with av.open(self.path) as container:
                if not container.streams.video:
                    raise ValueError("it has no video track")
                yield container
        except av.FFmpegError as error:
            raise ValueError(error.strerror) from error
