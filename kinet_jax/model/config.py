"""Settings of the model, apart from it so that flags can be listed without loading JAX."""

import dataclasses

from kinet_jax.errors import require_at_least


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    num_keypoints: int = 6  # The most things that one picture can hold; can be raised later.
    graph_size: int = 3  # How many keypoints, the nearest to a push, that push can move.
    rounds: int = 5  # Rounds of messages for each push.
    node_width: int = 64  # Hidden units of the node network.
    edge_width: int = 64  # Hidden units of the edge network.
    probabilistic: bool = True  # False drops the latents and the inferred adjacency.

    def __post_init__(self) -> None:
        require_at_least(self, num_keypoints=self.graph_size, graph_size=1, rounds=1)
        require_at_least(self, node_width=1, edge_width=1)
