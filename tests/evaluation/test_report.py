import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kinet_jax
from kinet_jax.errors import KinetError
from kinet_jax.evaluation import drawing, report


def test_a_users_text_stays_text(tmp_path):
    text = '"><script>{{ 1 + 1 }}</script>'
    picture = report.Picture(text, Image.new("RGB", (2, 2)))
    report.write(tmp_path / "r.html", text, [report.Section(text, text, [[text]] * 2, [picture])])
    page = (tmp_path / "r.html").read_text()
    assert "<script>" not in page
    assert page.count("&#34;&gt;&lt;script&gt;{{ 1 + 1 }}") == 8


def test_a_report_replaces_a_report_and_nothing_else(tmp_path):
    path = tmp_path / "report.html"
    for title in ("first", "second"):
        report.write(path, title, [])
    assert "<h1>second</h1>" in path.read_text()
    path.write_text("<!DOCTYPE html>mine")
    for taken in (path, tmp_path):
        with pytest.raises(KinetError, match="not a kinet report"):
            report.write(taken, "third", [])
    with pytest.raises(KinetError, match="not a writable folder"):
        report.check_destination(path / "report.html")
    assert path.read_text() == "<!DOCTYPE html>mine"


def test_no_report_goes_into_the_package(shipped_run, tmp_path):
    assert report.default_path(shipped_run.folder, "r.html") == Path("r.html")
    assert report.default_path(tmp_path, "r.html") == tmp_path / "r.html"
    with pytest.raises(KinetError, match="inside the installed package"):
        report.check_destination(Path(kinet_jax.__file__).parent / "r.html")


def test_a_push_is_drawn_where_the_calibration_puts_it(shipped_run):
    calibration = shipped_run.model.calibration
    push = np.asarray(calibration.places(np.array([[10.0, 70], [30, 70]]))).ravel()
    picture = np.asarray(drawing.overlay(np.zeros((96, 96, 3), np.uint8), calibration, push=push))
    y, x = np.array(np.nonzero(picture[..., 0] > 128)) * 96 / len(picture) - 0.5
    assert (x.min(), x.max(), y.mean()) == pytest.approx((10, 30, 70), abs=0.7)


def test_an_animation_keeps_every_picture():
    colours = ["red", "lime", "blue"]
    gif = Image.open(io.BytesIO(drawing.animation([Image.new("RGB", (8, 8), c) for c in colours])))
    gif.seek(2)
    assert (gif.n_frames, gif.convert("RGB").getpixel((4, 4))) == (3, (0, 0, 255))
