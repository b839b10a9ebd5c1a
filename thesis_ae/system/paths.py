"""The cache and data directories, and validation of output paths."""

import os
import tempfile
from pathlib import Path

import platformdirs

from thesis_ae.errors import UserError


def get_cache_directory() -> Path:
    """Return $THESIS_AE_CACHE, or the platform's cache directory for this package."""
    return _get_directory("THESIS_AE_CACHE", "")


def get_data_directory() -> Path:
    """Return $THESIS_AE_DATA, or `data` in the platform's cache directory for this package."""
    return _get_directory("THESIS_AE_DATA", "data")


def _get_directory(variable: str, default_name: str) -> Path:
    directory = os.environ.get(variable) or platformdirs.user_cache_path("thesis-ae") / default_name
    return Path(directory).expanduser()


def check_writable_directory(directory: Path) -> None:
    """Raise UserError if `directory` cannot be created or written to. Nothing is created."""
    try:
        ancestor = next(p for p in (directory, *directory.absolute().parents) if os.path.lexists(p))
        with tempfile.TemporaryFile(dir=ancestor):
            pass
    except OSError as error:
        raise UserError(
            f"Cannot write to the directory {directory}: {error.strerror}. Choose another one."
        ) from error


def check_output_file(path: Path, *input_paths: Path) -> None:
    """Raise UserError if `path` cannot be written, or is the same file as one of `input_paths`."""
    for input_path in input_paths:
        is_same_file = path.exists() and input_path.exists() and path.samefile(input_path)
        if is_same_file or path.resolve() == input_path.resolve():
            raise UserError(f"Writing {path} would overwrite {input_path}. Choose another name.")
    if path.exists() and not path.is_file():
        raise UserError(f"Cannot write {path}: it is a directory or a device. Give a file name.")
    check_writable_directory(path.parent)
