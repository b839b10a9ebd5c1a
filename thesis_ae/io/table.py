"""The types that the readers share: their options, and a table as a stream of Arrow batches."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from thesis_ae.config.settings import MAX_WIDTH
from thesis_ae.data.column_names import ColumnNames
from thesis_ae.errors import UserError


@dataclass(frozen=True)
class ReadOptions:
    """Options for reading a file. An option that is None is inferred from the file.

    Parameters
    ----------
    header : int, default=None
        Number of the header row among the non-empty rows, from 1; 0 if there is no header.
    separator : str, default=None
        Field separator of a text file. A space stands for any run of spaces and tabs.
    decimal : {".", ","}, default=None
        Decimal mark of the numbers that are stored as text.
    na_values : tuple of str, default=()
        Markers of missing values, in addition to the built-in ones.
    encoding : str, default=None
        Encoding of a text file.
    part : str, default=None
        Name of the sheet of a workbook, or of the array of an .npz file.
    expected_columns : tuple of str, default=None
        Column names of a fitted model, which identify the header row.
    """

    header: int | None = None
    separator: str | None = None
    decimal: str | None = None
    na_values: tuple[str, ...] = ()
    encoding: str | None = None
    part: str | None = None
    expected_columns: ColumnNames = None


@dataclass(frozen=True)
class Table:
    """A table file of any format, read as a stream of Arrow record batches.

    Parameters
    ----------
    path : Path
        The file, for messages.
    column_names : list of str
        Unique names, in the order of the batches' columns.
    iter_batches : callable
        Returns a new iterator of `pyarrow.RecordBatch`, all with one schema. The columns of a
        text file are strings, exactly as written. Other formats keep their types.
    options : ReadOptions
        The options that the file was opened with, and its separator if it is a text file.
    has_header : bool, default=True
        False if `column_names` are generated.
    index_columns : collection of str, default=()
        Columns that the file marks as row labels, such as a pandas index.
    allows_footer : bool, default=True
        Whether the last rows can be notes or totals, as in a text file or a workbook.
    notes : list of str, default=[]
        What was skipped. It is complete once an iteration has ended.
    parts : dict of Path to Table, default={}
        For a directory, each file as a table that can be pickled, by its relative path.
    """

    path: Path
    column_names: list[str]
    iter_batches: Callable[[], Iterator[pa.RecordBatch]]
    options: ReadOptions
    has_header: bool = True
    index_columns: Collection[str] = ()
    allows_footer: bool = True
    notes: list[str] = field(default_factory=list)
    parts: dict[Path, Table] = field(default_factory=dict)


def check_column_count(path: Path, n_columns: int) -> None:
    """Raise a `UserError` if `n_columns` is over the limit."""
    if n_columns > MAX_WIDTH:
        raise UserError(
            f"{path} has {n_columns:,} columns, and the limit is {MAX_WIDTH:,}. Remove columns, "
            "or transpose the table if each column is a sample."
        )


@contextmanager
def wrap_read_errors(path: Path, *error_types: type[Exception]) -> Iterator[None]:
    """Convert `OSError` and a reading library's `error_types` to a `UserError` that names `path`.

    The block must contain only calls to that library, so that our own bugs keep their tracebacks.
    """
    error_types = (OSError, *error_types)
    try:
        yield
    except MemoryError:  # Arrow's is also an ArrowException
        raise
    except error_types as error:
        cause = getattr(error, "strerror", None) or str(error).split("\n")[0][:400]
        raise UserError(f"Cannot read {path}: {cause}") from error
