"""Prints the figures in docs/simulator.md: `MUJOCO_GL=egl python -m tests.sim.measure`.

Rates are per second of CPU time, summed over threads, so other load on the machine matters little.
"""

import tempfile
import time
from pathlib import Path

import jax
import numpy as np

from experiments.speed import plain_mujoco
from kinet_jax.sim import physics_mjx
from kinet_jax.sim.config import GenerateConfig, SceneConfig
from kinet_jax.sim.generate import generate
from kinet_jax.sim.physics_c import CPhysics
from kinet_jax.sim.tables import Tables
from tests.sim import reference


def report_rate(name, count, work):
    start = time.process_time()
    work()
    print(f"{name}: {count / (time.process_time() - start):,.0f} a CPU second")


def report_errors(name, before, after, expected):
    moved = np.linalg.norm((expected - before)[..., :2], axis=-1) > 0.001
    errors = 1000 * np.linalg.norm((after - expected)[..., :2], axis=-1)[moved]
    print(f"{name}: {np.round([errors.mean(), *np.quantile(errors, [0.5, 0.99, 1])], 2)} mm")


def measure_generation():
    config = GenerateConfig()
    with tempfile.TemporaryDirectory() as folder:
        report_rate("generate, pushes", 600 * 30, lambda: generate(folder, config))
        size = sum(path.stat().st_size for path in Path(folder).rglob("*.npz"))
        data = generate(folder, config)
        poses = np.array([data.truth(index).poses for index in range(len(data))])
        pushes = [data.actions(index) for index in range(20)]
    moved = (np.linalg.norm(np.diff(poses[..., :2], axis=1), axis=-1) > 0.001).sum(-1)
    shares = np.bincount(np.minimum(moved, 2).ravel()) / moved.size
    print(f"{size / 1e6:.1f} MB; pushes that move 0, 1 and more objects: {shares.round(2)}")
    tables = Tables(config.scene, range(20))
    report_rate("plain loop, pushes", 20 * 30, lambda: plain_mujoco.record(tables, pushes))


def measure_physics():
    print("Errors are over objects that moved: mean, median, 99th percentile and largest.")
    tables = Tables(SceneConfig(), range(500))
    report_rate(
        "physics, pushes", 7500, lambda: [tables.step(tables.random_actions()) for _ in range(15)]
    )
    before, pushes = tables.poses, tables.random_actions().astype(float)
    after = CPhysics(tables.boxes).push(before, pushes)
    report_errors("1 ms step", before, after, CPhysics(tables.boxes, 0.001).push(before, pushes))
    for name, on_earth in (("slow rod", False), ("slow rod, Earth's gravity", True)):
        report_errors(name, before, after, reference.slow_pushes(tables, pushes, on_earth))

    on_mjx = physics_mjx.push(tables.boxes, before, pushes)
    report_errors(f"MJX on {jax.default_backend()}", before, on_mjx, after)


def measure_rendering():
    for config in (SceneConfig(), SceneConfig(camera="angled"), SceneConfig(look="realistic")):
        tables = Tables(config, range(100))
        tables.images()
        name = f"{config.camera} {config.look} frames"
        report_rate(name, 2000, lambda tables=tables: [tables.images() for _ in range(20)])


if __name__ == "__main__":
    measure_generation()
    measure_physics()
    measure_rendering()
