"""What the launchers need to know about gym-pusht.

A state [5] is the pusher's x and y, and the block's x, y and angle, as in the demonstrations.
Lengths are in the arena's pixels, of which there are 512 across.
"""

import importlib.util
from typing import TYPE_CHECKING, Any

import numpy as np

from kinet_jax.errors import KinetError
from kinet_jax.evaluation import environments
from kinet_jax.sim import geometry

if TYPE_CHECKING:
    from gymnasium import Env

MIDDLE = 256.0
PUSHER_RADIUS = 15.0
CENTROID = np.array([0.0, 45.0])  # Of the block, in its own frame.
BOXES = np.array([[[0.0, -30, 120, 30], [0, 30, 30, 90]]])  # As in `Truth`, about the centroid.


def make(pixels: bool = True, endless: bool = False) -> "Env":
    """The environment, which is faster without pixels. An endless one runs on past its own goal."""
    if importlib.util.find_spec("gym_pusht") is None:
        raise KinetError("PushT needs an extra: pip install '.[pusht]'")
    env: Any = environments.make(
        "gym_pusht:gym_pusht/PushT-v0",
        obs_type="pixels" if pixels else "state",
        max_episode_steps=-1 if endless else None,
        disable_env_checker=True,
    )
    if endless:
        env.unwrapped.success_threshold = np.inf
    return env


def state_of(info: dict[str, Any]) -> np.ndarray:
    return np.concatenate([info["pos_agent"], info["block_pose"]])


def reset_options(state: np.ndarray) -> dict[str, Any]:
    """The options of a reset that ends in `state` [5]."""
    # The environment places the block and then turns it about its centroid, which moves it.
    placed = np.array(state, float)
    placed[2:4] += geometry.rotate(CENTROID, placed[4]) - CENTROID
    return {"reset_to_state": placed}


def picture(env: "Env", state: np.ndarray) -> np.ndarray:
    """The observation at `state` [5], to which it resets `env`."""
    return env.reset(options=reset_options(state))[0]
