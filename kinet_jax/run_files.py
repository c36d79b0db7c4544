"""Where a run's files lie, apart from `runs` so that they can be found without loading Flax."""

from pathlib import Path

MANIFEST = "run.json"
WEIGHTS = "model.npz"
_PRETRAINED = "pretrained:"


def locate(run: str | Path) -> Path:
    """The folder of a run, which may be a shipped one such as "pretrained:top"."""
    if str(run).startswith(_PRETRAINED):
        return Path(__file__).parent / "pretrained" / str(run).removeprefix(_PRETRAINED)
    return Path(run)
