"""What a real camera does to a picture."""

import io

import numpy as np
from PIL import Image

_NOISE_LEVELS = (1.0, 4.0)  # Standard deviations, in grey levels.
_JPEG_QUALITIES = (70, 96)


class Sensor:
    """Adds fresh noise to every frame and then JPEG artefacts, at strengths drawn once."""

    def __init__(self, rng: np.random.Generator):
        self._rng = rng
        self._noise = rng.uniform(*_NOISE_LEVELS)
        self._quality = int(rng.integers(*_JPEG_QUALITIES))

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        """Maps uint8 [H, W, 3] to the same."""
        noisy = frame + self._noise * self._rng.standard_normal(frame.shape, np.float32)
        file = io.BytesIO()
        image = Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))
        image.save(file, "JPEG", quality=self._quality)
        return np.asarray(Image.open(file))
