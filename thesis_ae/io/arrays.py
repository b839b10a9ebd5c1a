"""NumPy's .npy and .npz files, and SciPy's sparse matrices."""

import tokenize
import zipfile
import zlib
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from thesis_ae.data.column_names import format_names
from thesis_ae.data.matrix import as_matrix, get_image_shape
from thesis_ae.errors import UserError
from thesis_ae.io.features import Features
from thesis_ae.io.table import wrap_read_errors

# Neither NumPy nor zipfile has one exception class for a damaged file.
_NUMPY_ERRORS = (
    *(ValueError, EOFError, KeyError, TypeError, SyntaxError, RuntimeError),
    *(tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)


def load_array(path: Path, name: str | None) -> Features:
    """Map an .npy file, or load the array `name` or the only matrix of an .npz file."""
    with wrap_read_errors(path, *_NUMPY_ERRORS):
        array = np.load(path, mmap_mode="r")
    if isinstance(array, np.lib.npyio.NpzFile):
        with array as archive:
            is_sparse = {"format", "shape", "data"} <= set(archive)
            array = _load_sparse(path) if is_sparse else _load_member(path, archive, name)
    if array.ndim < 2 or 0 in array.shape:
        raise UserError(f"{path} holds an array of shape {array.shape}, not (rows, columns).")
    values = as_matrix(array if array.ndim == 2 else array.reshape(len(array), -1))[0]
    return Features(values, None, image_shape=get_image_shape(array.shape))


def _load_sparse(path: Path) -> Any:
    from scipy.sparse import load_npz

    with wrap_read_errors(path, *_NUMPY_ERRORS):
        matrix = load_npz(path)
        if hasattr(matrix, "check_format"):  # an index out of range would crash SciPy
            matrix.check_format(full_check=True)
    return matrix


def _load_member(path: Path, archive: Any, name: str | None) -> Any:
    def load(member_name: str) -> Any:
        with wrap_read_errors(path, *_NUMPY_ERRORS):
            return np.asarray(archive[member_name])

    names = [member_name for member_name in archive if name in (None, member_name)]
    candidates = (array for array in map(load, names) if len(names) == 1 or array.ndim > 1)
    if len(matrices := list(islice(candidates, 2))) != 1:
        raise UserError(
            f"{path} has the arrays {format_names(list(archive))}. Set `part` to one of them."
        )
    return matrices[0]
