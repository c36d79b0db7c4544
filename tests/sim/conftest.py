import data_gen  # noqa: F401  (It selects a headless OpenGL, before MuJoCo is imported.)
