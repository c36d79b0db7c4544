"""Flags that derive from dataclasses."""

import dataclasses
import errno
from pathlib import Path
from typing import Literal

import pytest

from kinet_jax.cli import flags
from kinet_jax.errors import KinetError


@dataclasses.dataclass(frozen=True)
class Inner:
    seed: int = 0
    frame_skip: int = 1  # Keeps every n-th frame.
    rate: float = 0.5

    def __post_init__(self):
        if self.frame_skip < 1:
            raise ValueError("frame_skip must be at least 1")


@dataclasses.dataclass(frozen=True)
class Options:
    out: Path  # Where it goes.
    seed: int = 7
    camera: Literal["top", "angled"] = "top"
    crop: tuple[int, int] | None = None
    sizes: tuple[float, ...] = (1.0,)
    key: str | None = "#1"
    report: bool = True
    inner: Inner = dataclasses.field(default_factory=lambda: Inner(rate=0.25))


def parse(*argv):
    return flags.parse(Options, ["--out", "x", *argv])


def test_defaults_are_the_dataclass_defaults():
    assert parse() == Options(Path("x"))
    assert parse("--frame_skip=2").inner == Inner(frame_skip=2, rate=0.25)


@pytest.mark.parametrize(
    ("argv", "changes"),
    [
        (["--camera", "angled"], {"camera": "angled"}),
        (["--crop=3,-4"], {"crop": (3, -4)}),
        (["--sizes", "-1, 2.5,3"], {"sizes": (-1.0, 2.5, 3.0)}),
        (["--key=a-b=c"], {"key": "a-b=c"}),
        (["--key=none"], {"key": None}),
        (["--noreport"], {"report": False}),
        (["--no-report"], {"report": False}),
        (["--report=false"], {"report": False}),
        (["--frame-skip", "3"], {"inner": Inner(frame_skip=3, rate=0.25)}),
        (["--seed=3"], {"seed": 3, "inner": Inner(seed=3, rate=0.25)}),
        (["--out=~/run"], {"out": Path.home() / "run"}),
    ],
)
def test_flags_set_their_fields(argv, changes):
    assert parse(*argv) == dataclasses.replace(Options(Path("x")), **changes)


def test_later_flags_override_a_flagfile(tmp_path):
    path = tmp_path / "run.flags"
    path.write_text("# A comment.\n--frame-skip=4\n--camera=angled\n")
    options = parse("--flagfile", str(path), "--camera=top")
    assert (options.inner.frame_skip, options.camera) == (4, "top")


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ([], "missing --out"),
        (["--out"], "--out"),
        (["--out="], "--out takes PATH"),
        (["--out=x", "--camara=top"], "camera"),
        (["--out=x", "--camera=side"], "top|angled"),
        (["--out=x", "--seed=1.5"], "--seed takes INTEGER"),
        (["--out=x", "--crop=1,2,3"], "INTEGER,INTEGER"),
        (["--out=x", "--frame_skip=0"], "at least 1"),
        (["--out=x", "--flagfile=absent.flags"], "absent.flags"),
        (["--out=x", "stray"], "stray"),
    ],
)
def test_a_bad_flag_gets_one_line_that_names_the_cause(argv, cause, capsys):
    with pytest.raises(SystemExit, match="2"):
        flags.launch(Options, pytest.fail, argv, "tool")
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("tool: ") and cause in line


@pytest.mark.parametrize(
    ("error", "code", "lines"),
    [
        (KinetError("no\ndata"), 1, ["tool: no data"]),
        (
            OSError(errno.ENOSPC, "No space left"),
            1,
            [f"tool: [Errno {errno.ENOSPC}] No space left"],
        ),
        (KeyboardInterrupt(), 130, []),
    ],
)
def test_failures_exit_without_a_traceback(error, code, lines, capsys):
    def run(options):
        raise error

    with pytest.raises(SystemExit) as stop:
        flags.launch(Options, run, ["--out=x"], "tool")
    assert (stop.value.code, capsys.readouterr().err.splitlines()) == (code, lines)


def test_a_bug_keeps_its_traceback():
    with pytest.raises(ZeroDivisionError):
        flags.launch(Options, lambda options: 1 / 0, ["--out=x"])


def test_help_shows_comments_and_nested_defaults(capsys):
    flags.launch(Options, lambda options: pytest.fail("ran"), ["--help"], "tool")
    text = capsys.readouterr().out
    assert text.startswith(f"usage: tool --out PATH [flags]\n\n{__doc__}")
    assert "--frame_skip INTEGER  (default: 1)\n      Keeps every n-th frame." in text
    assert "--rate NUMBER  (default: 0.25)" in text
    assert "(default: #1)\n  --[no]report" in text
    assert text.count("--seed") == 1
