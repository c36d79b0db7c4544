"""Readers of outside recordings, one a format, and the choice between them."""

from pathlib import Path

from kinet_jax.data.formats import footage, npz, takes
from kinet_jax.errors import KinetError

_HDF5 = (".h5", ".hdf5")
_ZARR = (".zarr", ".zip")


def read(source: Path, selection: takes.Selection) -> list[takes.Take]:
    """Recognises the format of `source` and lists its episodes."""
    if not source.exists():
        raise KinetError(f"{source} does not exist")
    if (source / "meta" / "info.json").is_file():
        with takes.needs_extra("lerobot"):
            from kinet_jax.data.formats import lerobot
        return lerobot.read(source, selection)
    if (source / "meta" / "episode_ends").is_dir():
        return _read_zarr([source], selection)
    if paths := _itself_or_contents(source, (".npz",)):
        return npz.read(paths, selection)
    if paths := _itself_or_contents(source, _HDF5):
        with takes.needs_extra("hdf5"):
            from kinet_jax.data.formats import hdf5
        return [take for path in paths for take in hdf5.read(path, selection)]
    if found := footage.read(source, selection):
        return found
    if paths := _itself_or_contents(source, _ZARR):
        return _read_zarr(paths, selection)
    raise KinetError(
        f"{source} is not a recording that can be imported: expected .npz files, videos or "
        "numbered pictures with tables of actions, a zarr store, a LeRobot folder or an HDF5 file"
    )


def _itself_or_contents(source: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return [source] if source.suffix.lower() in suffixes else takes.files(source, suffixes)


def _read_zarr(paths: list[Path], selection: takes.Selection) -> list[takes.Take]:
    with takes.needs_extra("zarr"):
        from kinet_jax.data.formats import replay_buffer
    return [take for path in paths for take in replay_buffer.read(path, selection)]
