"""Runs on disk."""

import json
import shutil

import pytest

from kinet_jax import KinetError, load


def edit(run, **fields):
    manifest = run / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | fields))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda run: (run / "model.npz").unlink(), "is missing"),
        (lambda run: (run / "model.npz").write_bytes(b"PK"), "truncated"),
        (lambda run: (run / "run.json").write_text("{"), "damaged"),
        (lambda run: edit(run, complete=False), "unfinished"),
        (lambda run: edit(run, format_version=99), "format version 99"),
    ],
)
def test_a_spoiled_run_is_named(shipped_run, tmp_path, spoil, message):
    run = shutil.copytree(shipped_run.folder, tmp_path / "run")
    load(run)
    spoil(run)
    with pytest.raises(KinetError, match=message):
        load(run)


def test_the_shipped_runs_are_small(shipped_run):
    files = [path for path in shipped_run.folder.parent.rglob("*") if path.is_file()]
    assert len(files) == 4 and sum(path.stat().st_size for path in files) < 5e6
