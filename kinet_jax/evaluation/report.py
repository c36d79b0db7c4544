"""A report as one HTML file that needs no other."""

import base64
import dataclasses
import io
import os
from collections.abc import Sequence
from pathlib import Path

import jinja2
from PIL import Image

from kinet_jax import folders
from kinet_jax.errors import KinetError

_PACKAGE = Path(__file__).resolve().parents[1]
_SIGNATURE = b'<!DOCTYPE html>\n<meta name="generator" content="kinet-jax report">'


@dataclasses.dataclass(frozen=True)
class Picture:
    caption: str
    content: Image.Image | bytes  # Bytes are a GIF.

    @property
    def uri(self) -> str:
        if isinstance(self.content, bytes):
            return f"data:image/gif;base64,{base64.b64encode(self.content).decode()}"
        file = io.BytesIO()
        self.content.save(file, "PNG")
        return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


@dataclasses.dataclass(frozen=True)
class Section:
    title: str
    text: str
    table: Sequence[Sequence[str]] = ()  # The first row is the header.
    pictures: Sequence[Picture] = ()


def default_path(run_folder: Path, name: str) -> Path:
    """In the run's folder; a shipped run's report goes in the working directory."""
    return Path(name) if run_folder.resolve().is_relative_to(_PACKAGE) else run_folder / name


def check_destination(path: Path) -> None:
    """Refuses a path that a report must not or cannot take; call it before the work, too."""
    if path.resolve().is_relative_to(_PACKAGE):
        raise KinetError(f"{path} is inside the installed package; choose another with --report")
    if path.exists() and not _is_report(path):
        raise KinetError(f"{path} exists and is not a kinet report; move it, or write elsewhere")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise KinetError(f"cannot write {path}: {folder} is not a writable folder")


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


def write(path: Path, title: str, sections: Sequence[Section]) -> None:
    """Writes a report, in place of an earlier one if there is one. All text is escaped."""
    check_destination(path)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    page = templates.get_template("report.html.jinja").render(title=title, sections=sections)
    with folders.atomic_write(path) as file:
        # A file's name need not be valid Unicode.
        file.write(_SIGNATURE + b"\n" + page.encode(errors="replace"))
