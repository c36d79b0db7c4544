"""Settings of training, apart from it so that flags can be listed without loading JAX."""

import dataclasses

from kinet_jax.errors import require_at_least
from kinet_jax.model.config import ModelConfig


@dataclasses.dataclass(frozen=True)
class TrainConfig:
    model: ModelConfig = ModelConfig()
    seed: int = 0  # The same seed and data give the same weights.
    detector_steps: int = 3000  # Updates of the keypoint detector.
    dynamics_steps: int = 2500  # Updates of the interaction network.
    decoder_steps: int = 300  # Updates of the image decoder.
    learning_rate: float = 6e-3  # The peak of each stage's schedule.
    contrastive_weight: float = 0.1  # 0 drops the contrastive loss.
    max_pushes: int = 16_000  # The most training pushes whose keypoints are held in memory.
    bfloat16: bool | None = None  # Train the detector in it; unset, only on an accelerator.

    def __post_init__(self) -> None:
        require_at_least(self, seed=0, detector_steps=20, dynamics_steps=2, decoder_steps=2)
        require_at_least(self, learning_rate=1e-9, contrastive_weight=0, max_pushes=1)
