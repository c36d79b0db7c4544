"""One picture of a data set: a row an episode, from its first frame to its last."""

import numpy as np
from PIL import Image, ImageDraw

from kinet_jax.data.store import Dataset

_ROWS = _COLUMNS = 8
_CAPTION = 14  # Pixels above each frame.
_GAP = 4
_LEAST_WIDTH = 96  # Room for the caption.


def draw(dataset: Dataset) -> Image.Image:
    height, width = dataset.preprocessing.shape
    across, down = max(width, _LEAST_WIDTH) + _GAP, height + _CAPTION + _GAP
    episodes = _spread(len(dataset), _ROWS)
    columns = min(_COLUMNS, max(dataset.lengths) + 1)
    sheet = Image.new("RGB", (columns * across, len(episodes) * down), "black")
    for row, index in enumerate(episodes):
        images = dataset.episode(index).images
        for column, step in enumerate(_spread(len(images), columns)):
            left, top = column * across + _GAP // 2, row * down
            ImageDraw.Draw(sheet).text((left, top + 1), f"ep {index}, frame {step}", fill="white")
            sheet.paste(Image.fromarray(images[step]), (left, top + _CAPTION))
    return sheet


def _spread(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
