import json
from pathlib import Path

import numpy as np
import pytest

import experiments
from experiments import ablations, jobs, markdown, paper, trainings
from experiments.options import Options
from experiments.parts import all_parts
from kinet_jax.cli import flags
from kinet_jax.sim.config import GenerateConfig
from kinet_jax.training.config import TrainConfig


def options(flagfile, out, *more):
    path = Path(experiments.__file__).with_name(flagfile)
    return flags.parse(Options, [f"--flagfile={path}", f"--out={out}", *more])


def test_the_cpu_flagfile_leaves_kinet_at_its_defaults(tmp_path):
    cpu = options("cpu.flags", tmp_path)
    assert trainings.data(cpu, "top").settings.recipe == GenerateConfig().recipe
    assert trainings.kinet(cpu, "angled").settings == TrainConfig()
    assert trainings.kinet(cpu, "angled").folder == tmp_path / "angled" / "run"


def test_the_paper_flagfile_has_the_size_of_the_paper(tmp_path):
    full = options("paper.flags", tmp_path)
    assert (full.episodes, full.pushes, full.trials) == (10_000, 90, 1000)


def test_parts_share_their_trainings(tmp_path):
    parts = all_parts(options("cpu.flags", tmp_path, "--ablation_seeds=2"))
    every = jobs.with_needs(job for part in parts.values() for job in part.values())
    names = {job.name for job in every}
    assert sum(name.startswith("train-in-") for name in names) == 1
    assert {name for name in names if name.startswith("train-full")} == {"train-full-seed1"}
    assert sum(key.startswith(("top", "angled")) for key in parts["table2"]) == 20


def test_results_hold_what_is_finished_whatever_part_is_asked_for(tmp_path, monkeypatch):
    tiny = options("cpu.flags", tmp_path, "--trials=20", "--only=futures")
    assert all_parts(tiny)["table2"]["nothing/train/3"].attempt()
    monkeypatch.setattr(jobs, "run_all", lambda wanted, after_each: None)
    paper.run(tiny)
    results = json.loads((tmp_path / "results.json").read_text())
    assert list(results["table2"]) == ["nothing/train/3"]
    assert results["table2"]["nothing/train/3"]["mean_mm"]["value"] == pytest.approx(210, abs=40)
    assert "20 trials a cell" in (tmp_path / "results.md").read_text()


@pytest.mark.parametrize(("rms", "verdict"), [(6.6, "yes"), (6.8, "no")])
def test_table_2_compares_with_half_of_the_papers_rms(rms, verdict):
    estimate = {"value": rms, "low": rms, "high": rms}
    cell = dict.fromkeys(("mean_mm", "rms_mm", "placed", "posed"), estimate)
    text = markdown.render({"table2": {"top/train/3": cell | {"trials": 1, "pushes": 1}}})
    assert f"| 13.4 | 6.7 | {verdict} |" in text


def test_pairing_finds_a_difference_far_smaller_than_the_spread_of_cases():
    full = np.tile(np.random.default_rng(0).uniform(0, 10, 50), (2, 1))
    full[:, 0] = np.nan
    result = ablations.paired(full, full + np.array([[0.1], [0.3]]))
    assert result["difference"] == pytest.approx({"value": 0.2, "low": 0.2, "high": 0.2})
    assert result["across_seeds"]["low"] < 0 < result["across_seeds"]["high"]
    assert ablations.paired(full[:1], full[:1])["across_seeds"] is None
