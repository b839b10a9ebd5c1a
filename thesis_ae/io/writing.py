"""Writes a stream of results and their passthrough columns, in the format of the file's suffix."""

import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thesis_ae.data.types import Array
from thesis_ae.errors import UserError
from thesis_ae.io.numbers import Column, is_text
from thesis_ae.io.pipeline import map_batches
from thesis_ae.system.atomic import atomic_write

OUTPUT_SUFFIXES = ".csv", ".tsv", ".parquet", ".xlsx", ".npy", ".npz"
MAX_SHEET_ROWS, MAX_SHEET_COLUMNS = 1_048_576, 16_384  # Excel's limits
_FORMULA = r"^[\s\pZ]*[-+=@]"
# A formula needs other characters to call a function or a program: a signed number or phone
# number, or a sign or @ followed by a plain name, is left unchanged.
_INERT = r"^\s*[-+][\d\s\pZ.,()]*([eE][-+]?\d+)?$|^[-+@][\pL\pM\pN _.-]*$"


@dataclass(frozen=True)
class OutputBatch:
    """Consecutive rows of a result.

    Parameters
    ----------
    passthrough : mapping of str to pyarrow.Array or pyarrow.ChunkedArray
        Columns of the input, each of shape (n_rows,). They are written first.
    names : sequence of str of length n_columns
    values : ndarray of shape (n_rows, n_columns)
    image_shape : tuple of int, default=None
        Shape of each row in .npy and .npz files.
    columns : mapping of str to pyarrow.Array or pyarrow.ChunkedArray, default=None
        The whole table, if it is not `passthrough` and then `values`. Those are then used only for
        .npy and .npz files.
    measure : ndarray of shape (n_rows,), default=None
        A number for each row, which is summed for the command's message and is not written.
    """

    passthrough: Mapping[str, Column]
    names: Sequence[str]
    values: Array
    image_shape: tuple[int, ...] | None = None
    columns: Mapping[str, Column] | None = None
    measure: Array | None = None

    def __post_init__(self) -> None:
        if duplicates := self.passthrough.keys() & set(self.names):
            raise UserError(
                f"The file has a column {min(duplicates)!r} already. Rename or remove it."
            )

    def to_tabular(self) -> OutputBatch:
        """Return the batch that a format with columns writes."""
        if self.columns is None:
            return self
        return OutputBatch(self.columns, (), np.empty((len(self.values), 0)))

    @property
    def header(self) -> list[str]:
        return [*self.passthrough, *self.names]

    @property
    def array(self) -> Array:
        return self.values.reshape(len(self.values), *(self.image_shape or (-1,)))

    def format_values(self) -> pa.ListArray:
        """Return each row's values as the shortest strings that identify them."""
        offsets = np.arange(len(self.values) + 1, dtype=np.int32) * len(self.names)
        return pa.ListArray.from_arrays(offsets, pa.array(self.values.ravel()).cast(pa.string()))


def check_output_format(path: Path) -> None:
    """Raise a `UserError` unless `write_file` supports the suffix of `path`."""
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise UserError(
            f"Cannot tell the format of {path}. End it with {', '.join(OUTPUT_SUFFIXES)}."
        )


def write_file(batches: Iterable[OutputBatch], path: Path) -> None:
    """Write one or more `batches` as they arrive. `path` appears only once all are written."""
    suffix, batches = path.suffix.lower(), iter(batches)
    first = next(batches)
    batches = chain([first], batches)
    with atomic_write(path) as temporary_path:
        if suffix == ".parquet":
            _write_parquet(map(OutputBatch.to_tabular, batches), temporary_path)
        elif suffix == ".xlsx":
            _write_workbook(map(OutputBatch.to_tabular, batches), temporary_path)
        elif suffix == ".npz":
            with tempfile.NamedTemporaryFile(dir=temporary_path.parent, prefix=".") as member:
                _write_npy(batches, member)
                with zipfile.ZipFile(temporary_path, "w") as archive:
                    archive.write(member.name, "arr_0.npy")
        else:
            with temporary_path.open("wb") as file:
                if suffix == ".npy":
                    _write_npy(batches, file)
                else:
                    write_delimited(batches, file, "\t" if suffix == ".tsv" else ",")


def write_delimited(batches: Iterable[OutputBatch], file: IO[bytes], separator: str = ",") -> None:
    """Write a header and `batches` to `file` as UTF-8 text."""
    tables = enumerate(map(OutputBatch.to_tabular, batches))
    # Formatting numbers takes longer than computing them, and Arrow releases the GIL.
    for lines in map_batches(lambda item: _format_lines(item[1], separator, not item[0]), tables):
        file.writelines(lines)


def _format_lines(batch: OutputBatch, separator: str, with_header: bool) -> list[pa.Buffer]:
    """Return the UTF-8 text of the header, if `with_header`, and of the rows."""
    fields = [
        format_column(c) if _is_numeric(c) else _escape_text(format_column(c), separator)
        for c in batch.passthrough.values()
    ]
    if batch.names:
        fields.append(pc.binary_join(batch.format_values(), separator))
    lines = pc.binary_join_element_wise(*fields, separator)
    texts = [_join_text(lines, "\n")]
    if with_header:
        texts.insert(0, _join_text(_escape_text(pa.array(batch.header), separator), separator))
    return [buffer for text in texts for buffer in (text, b"\n")]


def _join_text(text: Column, separator: str) -> pa.Buffer:
    items = pa.chunked_array(text).combine_chunks()
    return pc.binary_join(pa.ListArray.from_arrays([0, len(items)], items), separator)[
        0
    ].as_buffer()


def format_column(column: Column) -> Column:
    """Convert a column of any type to strings, without loss of precision. Null becomes ""."""
    types = pa.types
    if types.is_dictionary(column.type):
        return format_column(column.cast(column.type.value_type))
    if types.is_duration(column.type):
        counts = column.cast(pa.int64()).cast(pa.string())
        text = pc.binary_join_element_wise(counts, column.type.unit, "")
    elif types.is_temporal(column.type):
        text = pc.replace_substring_regex(column.cast(pa.string()), r"\.0+(\D|$)", r"\1")
    elif is_text(column) or _is_numeric(column):
        text = column.cast(pa.string())
    else:
        text = pa.array([None if v is None else str(v) for v in column.to_pylist()], pa.string())
    return pc.fill_null(text, "")


def _is_numeric(column: Column) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def _escape_text(text: Column, separator: str) -> Column:
    """Put an apostrophe before what a spreadsheet would evaluate, and quote where necessary."""
    is_formula = pc.match_substring_regex(text, _FORMULA)
    if pc.any(is_formula).as_py():
        is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, _INERT))
        text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    needs_quotes = pc.match_substring_regex(text, f'["\r\n{separator}]')
    if not pc.any(needs_quotes).as_py():
        return text
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, text)


def _write_npy(batches: Iterator[OutputBatch], file: IO[bytes]) -> None:
    first, n_rows = next(batches), 0
    if first.values.dtype.kind == "O":
        raise UserError("An array cannot hold the labels of categorical columns. Write a table.")
    header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(first.array))
    np.lib.format.write_array_header_1_0(file, header)
    for batch in chain([first], batches):
        file.write(np.ascontiguousarray(batch.values, first.values.dtype).data)
        n_rows += len(batch.values)
    # NumPy pads the header so that the first dimension can grow in place.
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, header | {"shape": (n_rows, *header["shape"][1:])})
    file.flush()


def _write_parquet(batches: Iterator[OutputBatch], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    def to_table(batch: OutputBatch) -> pa.Table:
        columns = np.ascontiguousarray(batch.values.T, first.values.dtype)
        return pa.table([*batch.passthrough.values(), *columns], batch.header)

    first = next(batches)
    table = to_table(first)
    # Results are nearly all distinct, so building a dictionary for them only costs time.
    with ParquetWriter(path, table.schema, use_dictionary=list(first.passthrough)) as writer:
        for rows in chain([table], map(to_table, batches)):
            writer.write_table(rows)


def _write_workbook(batches: Iterable[OutputBatch], path: Path) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "nan_inf_to_errors": True}
    try:
        with xlsxwriter.Workbook(path, options) as workbook:
            sheet = workbook.add_worksheet()
            # By default, `write` converts some strings to formulas and links.
            sheet.add_write_handler(str, type(sheet).write_string)
            for index, row in enumerate(_iter_sheet_rows(batches)):
                if sheet.write_row(index, 0, row):
                    raise UserError(f"Row {index} has more text than a cell holds. Write .csv.")
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(str(error)) from error


def _is_exact_in_sheet(column: Column) -> bool:
    """Return whether a sheet, which keeps 15 digits, holds the numbers of `column`."""
    if not pa.types.is_integer(column.type):
        return _is_numeric(column)
    return all(abs(end.as_py() or 0) < 10**15 for end in pc.min_max(column).values())


def _iter_sheet_rows(batches: Iterable[OutputBatch]) -> Iterator[Sequence[str | float | None]]:
    """Yield the header, then the rows."""
    n_rows = 0
    for batch in batches:
        if not n_rows:
            yield batch.header
        n_rows += len(batch.values)
        if n_rows >= MAX_SHEET_ROWS or len(batch.header) > MAX_SHEET_COLUMNS:
            raise UserError("The result is larger than a sheet can be. Write .csv or .parquet.")
        columns = [
            (column if _is_exact_in_sheet(column) else format_column(column)).to_pylist()
            for column in batch.passthrough.values()
        ]
        for values, *cells in zip(batch.format_values().to_pylist(), *columns, strict=True):
            yield [
                *(None if cell == "" else cell for cell in cells),
                *(None if value == "nan" else float(value) for value in values),
            ]
