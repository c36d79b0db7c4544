import numpy as np
import pytest

from kinet_jax.data.formats import tables
from kinet_jax.data.formats.takes import Selection
from kinet_jax.errors import KinetError

ACTIONS = [[1.5, -2.0], [3.0, 0.25]]


def read(folder, suffix, text, **selection):
    path = folder / f"actions.{suffix}"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return tables.read(path, Selection(**selection))[1]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("csv", "1.5,-2\n3,0.25"),
        ("csv", '\ufeff"x", "y"\r\n"1.5", -2\r\n\r\n3, 2.5e-1\r\n,\r\n'),
        ("csv", "x;y\n1,5;-2\n3;0,25\n"),
        ("tsv", "x\ty\n1.5\t-2\n3\t0.25\n"),
        ("csv", "Run of Tuesday,\n\nx,y\nmm,mm\n1.5,-2\n3,0.25\n"),
        ("csv", "Frame,Time (s),x,y,reward,\n1,0.0,1.5,-2,0,\n2,0.1,3,0.25,1,\n"),
        ("csv", "state_x,action_x,action_y,note\n7,1.5,-2,fine\n8,3,0.25,fine\n"),
        ("csv", ",0,1\n0,1.5,-2\n1,3,0.25\n"),
        ("csv", "x,y,remark\n1.5,-2,checked\n3,0.25,\n"),
        ("csv", "Run of Tuesday,\n1.5,-2\n3,0.25\n"),
        ("csv", "0,1\n1.5,-2\n3,0.25\n"),
        ("csv", "# x y\n1.5e+00 -2.0e+00\n3.0e+00 2.5e-01\n"),
        ("json", "[[1.5, -2], [3, 0.25]]"),
        ("json", '{"id": "7", "actions": [[1.5, -2], ["3", "0.25"]]}'),
        ("json", '{"actions": [{"x": 1.5, "y": -2}, {"y": 0.25, "x": 3}]}'),
        ("json", '[{"t": 0, "state": [9], "action": [1.5, -2]}, {"t": 1, "action": [3, 0.25]}]'),
        ("jsonl", '{"step": 0, "action": [1.5, -2]}\n\n{"step": 1, "action": [3, 0.25]}\n'),
    ],
)
def test_ordinary_variants_give_the_same_actions(suffix, text, tmp_path):
    assert read(tmp_path, suffix, text).tolist() == ACTIONS


def test_columns_are_picked_by_name_or_number(tmp_path):
    text = "y,force,x\n-2,9,1.5\n0.25,9,3\n"
    for columns in (("x", "y"), ("2", "0")):
        assert read(tmp_path, "csv", text, action_columns=columns).tolist() == ACTIONS
    with pytest.raises(KinetError, match="'z'; it has y, force, x"):
        read(tmp_path, "csv", text, action_columns=("z",))


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("csv", "step,x,y\n0,1,2\n1,,\n"),
        ("json", "[[1, 2], null]"),
        ("json", '[{"action": [1, 2]}, {"action": null}]'),
    ],
)
def test_a_blank_action_keeps_its_row(suffix, text, tmp_path):
    np.testing.assert_array_equal(read(tmp_path, suffix, text), [[1, 2], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("suffix", "text", "cause"),
    [
        ("csv", "x,y\n1,2\n3\n", "line 3 has 1 values"),
        ("csv", "x,y\n1,2 mm\n", "line 2 has '2 mm' in column 'y'"),
        ("csv", 'x,y\n"1,234",2\n', "line 2 has '1,234'"),
        ("csv", "x;y\n1,234;2.5\n", "line 2 has '1,234'"),
        ("csv", "step,x\n0,1\n1,1\n3,1\n", "line 4 has step 3"),
        ("csv", "step,x\n1,1\n0,1\n", "line 3 has step 0"),
        ("csv", "x,y\n1,2\n,\n3,4\n", "line 3 has no values"),
        ("csv", "x,y\n", "no rows"),
        ("csv", "x,y\n1,2\n".encode("utf-16"), "utf-8"),
        ("json", '{"moves": [[1, 2]]}', "moves with --action_key"),
        ("json", '{"actions": 3}', "expected a list"),
        ("json", "[[1, 2],]", "line 1 column"),
    ],
)
def test_other_tables_get_the_cause_named(suffix, text, cause, tmp_path):
    with pytest.raises(KinetError, match=f"actions.{suffix}.*{cause}"):
        read(tmp_path, suffix, text)
