"""Chooses the reader for a path that `fit`, `encode`, `decode` or `score` is given."""

from pathlib import Path
from typing import TYPE_CHECKING

from thesis_ae.errors import UserError
from thesis_ae.io.features import Features
from thesis_ae.io.table import ReadOptions, Table, wrap_read_errors
from thesis_ae.io.text_file import STANDARD_INPUT
from thesis_ae.system.memory import check_memory

if TYPE_CHECKING:
    from thesis_ae.model.trained_model import TrainedModel

ARRAY_SUFFIXES = ".npy", ".npz"
PARQUET_SUFFIXES = ".parquet", ".pq"
WORKBOOK_SUFFIXES = ".xlsx", ".xlsm", ".xls", ".ods"
IMAGE_SUFFIXES = ".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"


def open_input(
    path: Path, options: ReadOptions, model: TrainedModel | None = None
) -> Table | Features:
    """Open a file or a directory in the format that its name gives.

    Parameters
    ----------
    path : Path
        A file, a directory of images or of Parquet parts, or "-" for text on standard input.
    options : ReadOptions
    model : TrainedModel, default=None
        The model whose channels and white level image files are converted to.

    Returns
    -------
    Table or Features
        A `Table` if the features are yet to be selected; `Features` for arrays and images.
    """
    # Each reader is imported on demand, because its library is slow to import.
    suffix, root, files = path.suffix.lower(), path.parent, [path]
    if path != STANDARD_INPUT:
        with wrap_read_errors(path):
            size = path.stat().st_size
        if path.is_dir():
            root, files = path, _list_files(path)
            suffix = files[0].suffix.lower()
        elif path.is_file() and not size:
            raise UserError(f"{path} is empty.")
    if suffix in IMAGE_SUFFIXES:
        from thesis_ae.io.images import load_images

        return load_images(root, files, model)
    if suffix in ARRAY_SUFFIXES:
        from thesis_ae.io.arrays import load_array

        return load_array(path, options.part)
    if suffix in PARQUET_SUFFIXES:
        from thesis_ae.io.parquet import open_parquet

        return open_parquet(path, files, options)
    if suffix in WORKBOOK_SUFFIXES:
        from thesis_ae.io.workbook import open_workbook

        check_memory(4 * size, f"Reading {path}", "Save it as Parquet or CSV.")
        return open_workbook(path, options)
    from thesis_ae.io.delimited import open_delimited

    return open_delimited(path, options)


def _list_files(directory: Path) -> list[Path]:
    """Return the images under `directory` or, if there are none, its Parquet parts."""
    paths = {path: path.relative_to(directory).parts for path in sorted(directory.rglob("*"))}
    # Spark and Hive keep metadata and unfinished parts under names that start with an underscore.
    for suffixes, hidden_prefixes in (IMAGE_SUFFIXES, (".",)), (PARQUET_SUFFIXES, (".", "_")):
        if files := [
            path
            for path, names in paths.items()
            if path.suffix.lower() in suffixes
            and not any(name.startswith(hidden_prefixes) for name in names)
            and not path.is_dir()
        ]:
            return files
    raise UserError(
        f"{directory} holds no images ({', '.join(IMAGE_SUFFIXES)}) and no Parquet files."
    )
