"""Delimited text files, read by Arrow's streaming CSV reader."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from thesis_ae.errors import UserError
from thesis_ae.io.layout import HEAD_ROWS, Layout, infer_layout
from thesis_ae.io.numbers import classify_text
from thesis_ae.io.table import ReadOptions, Table, check_column_count, wrap_read_errors
from thesis_ae.io.text_file import TextFile, create_temporary_file, open_text_file

MAX_LINE_BYTES = 2**22
WHITESPACE = " "  # as a separator, any run of spaces and tabs
_SEPARATORS = "\t", ";", "|", ",", WHITESPACE  # in order of precedence
_HEAD_CHARACTERS, _MIN_HEAD_ROWS = 2**20, 8
_MAX_FOOTER_ROWS = 1000
_MIN_BATCH_ROWS, _MAX_BATCH_BYTES = 256, 2**26


def open_delimited(path: Path, options: ReadOptions) -> Table:
    """Open a delimited text file. Only its first lines are parsed until the table is iterated.

    Parameters
    ----------
    path : Path
        A file, which can be compressed, a pipe, or "-" for standard input.
    options : ReadOptions

    Returns
    -------
    Table
        All columns are strings, and an empty field is null.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    file = open_text_file(path, options.encoding)
    lines = _read_head(file)
    separator = options.separator or _infer_separator(path, lines)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise UserError(f"`separator` is {separator!r}, but must be one ASCII character.")
    options = replace(options, separator=separator)
    has_repeated_tabs = separator == "\t" and _has_repeated_tabs(file)
    if has_repeated_tabs or separator == WHITESPACE or _has_padded_separators(lines, separator):
        file = _remove_padding(file, separator, has_repeated_tabs)
        lines = _read_head(file)

    with wrap_read_errors(path, csv.Error):
        reader = csv.reader(_remove_bom(lines), delimiter=separator)
        rows, line_counts = [], [0]
        for row in reader:
            rows.append(row)
            line_counts.append(reader.line_num)
    check_column_count(path, max(map(len, rows), default=0))
    layout = infer_layout(rows, options)
    offsets = [0, *accumulate(len(line.encode()) for line in lines)]
    batch_bytes = min(_MIN_BATCH_ROWS * len(lines[-1]), _MAX_BATCH_BYTES)
    iter_batches = partial(
        _iter_batches,
        file,
        layout,
        separator,
        offsets[line_counts[layout.first_data_row]],
        max(batch_bytes, MAX_LINE_BYTES),
    )
    return Table(
        path, list(layout.columns), iter_batches, options, layout.has_header,
        layout.index_columns, notes=layout.notes,
    )  # fmt: skip


def _read_head(file: TextFile) -> list[str]:
    """Return the first lines: `HEAD_ROWS` that are not blank, or fewer if they are long."""
    lines, n_rows, n_characters = [], 0, 0
    with file.open_text() as text:
        while line := text.readline(MAX_LINE_BYTES + 1):
            lines.append(line)
            if len(line) > MAX_LINE_BYTES:
                raise UserError(f"Line {len(lines)} of {file.path} is over the limit of 4 MB.")
            n_rows += not line.isspace()
            n_characters += len(line)
            if n_rows >= (HEAD_ROWS if n_characters < _HEAD_CHARACTERS else _MIN_HEAD_ROWS):
                break
    return lines


def _remove_bom(lines: Iterable[str]) -> Iterator[str]:
    return (line.removeprefix("\ufeff") for line in lines)


def _split_lines(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Split `lines` into fields, without the spaces that follow a separator."""
    lines = _remove_bom(lines)
    if separator == WHITESPACE:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _infer_separator(path: Path, lines: Sequence[str]) -> str:
    """Return the separator that gives rows of equal length, and then the most numeric text."""
    scores = {",": (False, 0.0)}
    for separator in _SEPARATORS:
        if not any(separator in line for line in lines):
            continue
        with wrap_read_errors(path, csv.Error):
            rows = list(filter(None, _split_lines(lines, separator)))
        cells = [cell for row in rows if len(row) > 1 for cell in row]
        n_characters = sum(map(len, compress(cells, classify_text(cells)[0])))
        is_rectangular = n_characters > 0 and len(set(map(len, rows))) == 1
        if separator == WHITESPACE:  # which also occurs inside the fields of other formats
            has_tabs = any("\t" in line for line in lines)
            scores[separator] = is_rectangular and not has_tabs, n_characters / 2
        else:
            scores[separator] = is_rectangular, n_characters
    if not any(n_characters for _, n_characters in scores.values()):
        return max(",;\t", key="".join(lines).count)
    return max(filter(scores.__contains__, _SEPARATORS), key=scores.__getitem__)


def _has_padded_separators(lines: Sequence[str], separator: str) -> bool:
    """Return whether a space follows each separator of the last lines, outside quotes."""
    text = re.sub(r'"[^"]*"', '""', "".join(lines[len(lines) // 2 :]))
    return f"{separator} " in text and not re.search(rf"{re.escape(separator)}\S", text)


def _has_repeated_tabs(file: TextFile) -> bool:
    """Return whether the rows differ in their number of tabs, but not in their number of values."""
    with file.open_text() as text:
        if not any("\t\t" in line or line.rstrip("\r\n").endswith("\t") for line in text):
            return False
    field_counts, value_counts = set(), set()
    with file.open_text() as text:
        for line in filter(lambda line: "\t" in line.strip(), text):
            fields = line.rstrip("\r\n").split("\t")
            field_counts.add(len(fields))
            value_counts.add(len(fields) - fields.count(""))
            if len(value_counts) > 1:
                return False
    return len(field_counts) > 1


def _remove_padding(file: TextFile, separator: str, drop_empty_fields: bool) -> TextFile:
    """Copy `file` with a single separator between fields, which Arrow's reader requires."""
    copy = create_temporary_file()
    with file.open_text() as text:
        rows: Iterator[Iterable[str]] = _split_lines(text, separator)
        if drop_empty_fields:
            rows = (filter(None, row) for row in rows)
        with wrap_read_errors(file.path, csv.Error):
            csv.writer(copy, delimiter=separator).writerows(rows)
    copy.flush()
    return TextFile(file.path, copy)


@dataclass
class _RaggedRows:
    """Handles the rows with the wrong number of fields. They are an error, except in a footer."""

    layout: Layout
    separator: str
    n_skipped: int = 0
    n_footer_rows: int = 0
    first_row_index: int | None = None  # among the valid rows
    first_row_message: str = ""
    has_data: bool = False

    def handle_row(self, row: Any) -> str:
        """Record a `pyarrow.csv.InvalidRow`, and tell the reader to skip it or to stop."""
        if row.text.replace(self.separator, "").strip(" \t\u00a0\0\x1a"):
            index = row.number - self.n_skipped - 1
            is_multiline = "\n" in row.text or "\r" in row.text  # as after an unclosed quote
            self.n_footer_rows += 1
            self.has_data = (
                is_multiline or self.n_footer_rows > _MAX_FOOTER_ROWS or self._is_data(row.text)
            )
            if self.first_row_index is None:
                self.first_row_index = index
                self.first_row_message = (
                    f"Row {index + 1} of the data has {row.actual_columns} field(s), but the "
                    f"table has {row.expected_columns}: {row.text[:80]!r}. Leave an empty field "
                    "for a missing value, and quote the values that contain the separator."
                )
        self.n_skipped += 1
        return "error" if self.has_data else "skip"

    def _is_data(self, line: str) -> bool:
        """Return whether `line` has all of a row's numbers, or more numbers than words."""
        is_number, is_word = classify_text(line.replace('"', "").split(self.separator))
        is_numeric = self.layout.is_numeric
        balance = is_number.astype(int) - is_word
        return bool(
            is_number.sum() >= is_numeric.sum()
            or balance.sum() > 0
            or sum(compress(balance, is_numeric)) > 0
        )

    def check_batch(self, batch: pa.RecordBatch, row_offset: int) -> None:
        """Raise a `UserError` if `batch` has data below a ragged row, or inside a quote."""
        # Arrow accepts an unclosed quote in the last field, which absorbs all later rows.
        for line in (batch[-1][-1].as_py() or "").splitlines()[1:2]:
            if line.count(self.separator) == self.layout.n_fields - 1 and self._is_data(line):
                raise UserError(f"Row {row_offset + len(batch)} of the data has an unclosed quote.")
        if self.first_row_index is not None:
            rows_below = batch.slice(max(0, self.first_row_index - row_offset))
            for column in compress(rows_below.columns, self.layout.is_numeric):
                if classify_text(column.to_pylist())[0].any():
                    raise UserError(self.first_row_message)


def _iter_batches(
    file: TextFile, layout: Layout, separator: str, data_offset: int, block_bytes: int
) -> Iterator[pa.RecordBatch]:
    ragged_rows, row_offset = _RaggedRows(layout, separator), 0
    # Arrow numbers the invalid rows only if it parses in one thread.
    read_options = pyarrow.csv.ReadOptions(
        use_threads=False,
        block_size=block_bytes,
        column_names=np.arange(layout.n_fields).astype(str).tolist(),
    )
    parse_options = pyarrow.csv.ParseOptions(
        delimiter=separator, newlines_in_values=True, invalid_row_handler=ragged_rows.handle_row
    )
    convert_options = pyarrow.csv.ConvertOptions(
        default_column_type=pa.string(), null_values=[""], strings_can_be_null=True
    )

    def read_batches() -> Iterator[pa.RecordBatch]:
        try:
            with wrap_read_errors(file.path, pa.ArrowInvalid):
                stream = file.open_bytes()
                stream.read(data_offset)
                yield from pyarrow.csv.open_csv(
                    stream, read_options, parse_options, convert_options
                )
        except UserError:
            if ragged_rows.has_data:
                raise UserError(ragged_rows.first_row_message) from None
            raise

    for batch in filter(len, read_batches()):
        ragged_rows.check_batch(batch, row_offset)
        yield layout.select_columns(batch.columns, row_offset)
        row_offset += len(batch)
    note = f"Skipped {ragged_rows.n_footer_rows} line(s) of text below the data."
    if ragged_rows.n_footer_rows and note not in layout.notes:
        layout.notes.append(note)
