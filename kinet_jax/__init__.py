"""KINet in JAX: a keypoint world model and a pushing planner."""
