"""The speed benchmark's counting, verdicts and files; never its timings."""

import functools
import json
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

from experiments.speed import decision, flops, launcher, report, strategies
from experiments.speed.options import ROOT, Options
from experiments.speed.rows import Row
from kinet_jax.errors import KinetError
from kinet_jax.planning.sampling import Problem


@pytest.mark.parametrize("unroll", [1, 2, True])
def test_flops_count_every_trip_of_a_loop_and_no_dead_code(unroll):
    def repeated(function, length, x):
        return jax.lax.scan(lambda x, _: (function(x), None), x, length=length, unroll=unroll)[0]

    def powers(x):
        repeated(jnp.sin, 1000, x)
        return repeated(jax.jit(functools.partial(repeated, lambda y: y @ y, 3)), 5, x)

    assert flops.count(powers, jnp.ones((32, 32))) == pytest.approx(15 * 2 * 32**3, rel=0.001)


@pytest.mark.parametrize("name", ["CMA_ES", "SAMR_GA"])
def test_a_strategy_improves_on_the_best_guess_and_keeps_its_choice(name):
    pytest.importorskip("evosax")

    def cost(states):
        choice, place = states[0]
        return jnp.where(place < 0, jnp.inf, (place - 2) ** 2 + 5 * jnp.abs(choice.astype(int) - 1))

    bound = jnp.full(2, 9.0)
    problem = Problem(lambda _, control: control, cost, -bound, bound, jnp.array([0, 0.5]))
    guesses = jnp.array([[[0, 2.0]], [[1, 1.0]], [[1, -1.0]]])
    least = strategies.search(name, 8, 12, 1.0, 10, problem, None, guesses, jax.random.key(0))
    assert least[0] == 1 and least[-1] == least[10] < 0.01 and (jnp.diff(least) <= 0).all()


def test_the_table_says_whether_each_target_is_met():
    rows = [
        Row("fast", 1234.5, "times", least=1000, compile_s=21.04, steady_s=0.0111, peak_mb=900),
        Row("slow", 5.001, "%", most=5),
        Row("halved", 341.2, "s", most=390.807),
        Row("none", 0, most=0),
        Row("absent", least=1, note="a | b\nc"),
    ]
    part = {"rows": [row.to_json() for row in rows], "flags": []}
    assert report.render({"hardware": "x", "parts": {"demo": part}}).splitlines()[-5:] == [
        "| fast | 1,234 times | at least 1,000 times | yes | 21 s | 11.1 ms | 900 MB |  |",
        "| slow | 5.001% | at most 5% | **no** |  |  |  |  |",
        "| halved | 341 s | at most 391 s | yes |  |  |  |  |",
        "| none | 0 | at most 0 | yes |  |  |  |  |",
        r"| absent | not measured | at least 1 |  |  |  |  | a \| b c |",
    ]


def test_a_missing_peer_is_not_measured_and_its_install_command_is_given(tmp_path):
    row = decision.time_lewm(Options(tmp_path, peer_python=Path(shutil.which("false"))))
    assert row.value is None and "pip install stable-worldmodel" in row.note


def test_the_launcher_keeps_earlier_parts_and_replaces_only_the_table(monkeypatch, tmp_path):
    monkeypatch.setattr(launcher, "_afresh", lambda function, *arguments: function(*arguments))
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    page = Path(shutil.copy(ROOT / "docs/speed.md", tmp_path))
    prose, out = report.around_table(page), tmp_path / "out"
    launcher.run(Options(out, ("accelerator",), page, repeats=2))
    written = page.read_text()
    assert written == (out / "speed.md").read_text().join(prose)
    assert f"JAX {jax.__version__}" in written and "`--repeats=2`" in written

    with pytest.raises(KinetError, match=r"utilisation: .* is not a run"):
        launcher.run(Options(out, ("utilisation",), page, run=tmp_path))
    results = json.loads((out / "speed.json").read_text())
    assert list(results["parts"]) == ["accelerator", "utilisation"] and page.read_text() == written

    (out / "speed.json").write_text(json.dumps(results | {"hardware": "an abacus"}))
    with pytest.raises(KinetError, match="an abacus"):
        launcher.run(Options(out, ("accelerator",), page))
