import pytest

from kinet_jax import folders
from kinet_jax.errors import KinetError


def claim(folder, seed=0):
    return folders.claim(folder / "run.json", 1, "run", {"config": {"seed": seed, "size": (1, 2)}})


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "weights"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match="full"), folders.atomic_write(path) as file:
        file.write(b"half of the n")
        raise OSError("the disk is full")
    assert [entry.read_bytes() for entry in tmp_path.iterdir()] == [b"old"]


def test_the_same_recipe_resumes_and_another_is_refused(tmp_path):
    with claim(tmp_path) as manifest:
        folders.write_json(tmp_path / "run.json", manifest | {"step": 7})
    with pytest.raises(KinetError, match="seed was 0, now 1"), claim(tmp_path, seed=1):
        pass
    with claim(tmp_path) as manifest:
        assert manifest["step"] == 7


def test_a_second_writer_is_refused(tmp_path):
    with claim(tmp_path), pytest.raises(KinetError, match="another command"), claim(tmp_path):
        pass


def test_what_belongs_to_someone_else_is_left_untouched(tmp_path):
    (thesis := tmp_path / "thesis.tex").write_text("precious")
    for target, cause in ((tmp_path, "not empty"), (thesis, "is a file")):
        with pytest.raises(KinetError, match=cause), claim(target):
            pass
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["precious"]


def test_a_kill_during_the_first_write_does_not_spoil_the_folder(tmp_path):
    (tmp_path / "run.json.partial").write_text("{")
    with claim(tmp_path) as manifest:
        assert not manifest["complete"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "is not a run"),
        ('{"format_ver', "damaged"),
        ("[]", "damaged"),
        ('{"format_version": 2}', "version 2; this release reads version 1"),
    ],
)
def test_a_bad_manifest_is_named(text, cause, tmp_path):
    if text:
        (tmp_path / "run.json").write_text(text)
    with pytest.raises(KinetError, match=cause):
        folders.read_manifest(tmp_path / "run.json", 1, "run")
