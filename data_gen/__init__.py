"""Launchers that make data sets. They are run from a checkout and are not in the wheel."""

import ctypes.util
import os
import sys

# MuJoCo picks its OpenGL back end as it is imported, and EGL is the one that needs no display.
if sys.platform == "linux" and ctypes.util.find_library("EGL"):
    os.environ.setdefault("MUJOCO_GL", "egl")
