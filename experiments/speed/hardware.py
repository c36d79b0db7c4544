"""Names the machine that the figures come from."""

import platform
import re
from pathlib import Path

import jax
import psutil

from kinet_jax.threads import cores


def describe() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    device = jax.devices()[0]
    accelerator = f"{jax.device_count()} x {device.device_kind}"
    return (
        f"{named[1] if named else platform.machine()}, {cores()} of its cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{'no accelerator' if device.platform == 'cpu' else accelerator}; "
        f"Python {platform.python_version()}, JAX {jax.__version__}"
    )
