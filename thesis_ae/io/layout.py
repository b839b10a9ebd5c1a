"""The position of a table in a text file or a sheet: its header, first data row and columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thesis_ae.data.column_names import check_unique_names, normalize_name
from thesis_ae.data.types import Array
from thesis_ae.errors import UserError
from thesis_ae.io.numbers import classify_text, parse_numbers, unwrap_mixed
from thesis_ae.io.table import ReadOptions

HEAD_ROWS = 200  # the layout is inferred from these; at least half must be data
_PADDING = " \t\u00a0"


@dataclass(frozen=True)
class Layout:
    """The result of `infer_layout`."""

    columns: dict[str, int]  # name to field index, without the unnamed empty columns
    is_numeric: Array  # shape (n_fields,); whether a field holds mostly numbers
    first_data_row: int
    has_header: bool
    index_columns: list[str]
    notes: list[str]

    @property
    def n_fields(self) -> int:
        return len(self.is_numeric)

    def select_columns(self, fields: Sequence[pa.Array], row_offset: int) -> pa.RecordBatch:
        """Return a batch of the table's columns, after checking that other `fields` are empty."""
        for index in set(range(self.n_fields)).difference(self.columns.values()):
            text = pc.utf8_trim(unwrap_mixed(fields[index]).cast(pa.string()), _PADDING)
            if (row := pc.index(pc.not_equal(text, ""), True).as_py()) >= 0:
                raise UserError(
                    f"Row {row_offset + row + 1} of the data has {text[row].as_py()[:60]!r} in "
                    f"column {index + 1}, which has no name in the header. Name the column, or "
                    "quote the values that contain the separator."
                )
        return pa.record_batch([fields[i] for i in self.columns.values()], list(self.columns))


@dataclass(frozen=True)
class _Grid:
    """The non-blank rows at the top of a file. Each array has shape (n_rows, n_fields)."""

    text: Array
    is_number: Array
    is_word: Array

    @property
    def is_numeric(self) -> Array:
        """Mask of the columns with more numbers than words in the lower half of the rows."""
        middle = len(self.text) // 2
        return np.asarray(self.is_number[middle:].sum(axis=0) > self.is_word[middle:].sum(axis=0))


def format_cell(cell: Any) -> str:
    """Return a workbook cell as text. A string is unchanged."""
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def infer_layout(rows: Sequence[Sequence[str]], options: ReadOptions) -> Layout:
    """Find the header and the first data row, below any titles and units.

    Parameters
    ----------
    rows : sequence of sequence of str
        The first rows of the file, which can differ in length.
    options : ReadOptions

    Returns
    -------
    Layout
    """
    # A row of dashes is a horizontal rule.
    row_indices = [i for i, row in enumerate(rows) if "".join(row).strip(_PADDING + "-")]
    if not row_indices:
        raise UserError("The file is empty.")
    content = [rows[i] for i in row_indices]
    grid, has_row_names = _build_grid(content, options)
    header, start = _find_header(grid, options)
    n_fields = grid.text.shape[1]
    labels = [""] * n_fields if header is None else list(map(_parse_label, grid.text[header]))
    n_index = 0 if header is None else len(list(takewhile(_is_index_label, labels[:-1])))
    if header is not None:
        _check_header_length(content[header], grid, start, has_row_names[header])
        # Below multi-level column names, pandas writes the index's names in a row of their own.
        for row in grid.text[header + 1 : header + 2]:
            if n_index and all(row[:n_index]) and not any(row[n_index:]) and header > 0:
                labels[:n_index], start = row[:n_index], max(start, header + 2)
    if start >= len(content):
        raise UserError("The file has no rows of numbers below its header.")

    is_filled = grid.text[start:] != ""
    is_used = np.array(list(map(bool, labels))) | is_filled.any(axis=0)
    if header is None:
        is_used[:-1] = True
    elif not labels[-1]:
        is_used[-1] = is_filled[:, -1].all()  # otherwise some rows overflow the header
    prefix = "column" if header is None else "unnamed"
    used_indices = np.flatnonzero(is_used).tolist()
    names = [labels[i] or f"{prefix}_{number}" for number, i in enumerate(used_indices, 1)]
    check_unique_names(names)
    first_data_row = row_indices[start - 1] + 1 if header is not None else row_indices[start]
    while first_data_row < row_indices[start] and "-" in "".join(rows[first_data_row]):
        first_data_row += 1
    n_titles = start - (header is not None)
    return Layout(
        dict(zip(names, used_indices, strict=True)),
        grid.is_numeric,
        first_data_row,
        header is not None,
        [name for name, i in zip(names, used_indices, strict=True) if i < n_index],
        [f"Skipped {n_titles} row(s) of titles above the data."] if n_titles else [],
    )


def _build_grid(rows: Sequence[Sequence[str]], options: ReadOptions) -> tuple[_Grid, list[bool]]:
    """Pad or cut `rows` to one length. Also return which were aligned as R's short header."""
    cells = [cell.strip() for row in rows for cell in row]
    is_number, is_word = classify_text(cells, options.na_values)
    ends = np.cumsum([len(row) for row in rows]).tolist()
    spans = [slice(end - len(row), end) for row, end in zip(rows, ends, strict=True)]
    number_counts: Counter[int] = Counter()
    for row, span in zip(rows, spans, strict=True):
        number_counts[len(row)] += int(is_number[span].sum())
    n_fields = max(number_counts, key=lambda length: (number_counts[length], length))
    has_last_field = any(row[-1].strip() for row in rows if len(row) == n_fields)

    shape = len(rows), n_fields
    grid = _Grid(np.full(shape, "", object), np.zeros(shape, bool), np.zeros(shape, bool))
    is_shifted = []
    for i, (row, span) in enumerate(zip(rows, spans, strict=True)):
        can_be_header = i == 0 or not is_number[span].any()
        is_shifted.append(can_be_header and has_last_field and 1 < len(row) == n_fields - 1)
        if options.separator == " " and len(row) > n_fields and is_word[span].any():
            # Words do not line up with columns in a title, except after NumPy's comment sign.
            if row[0] != "#" or len(row) > n_fields + 1:
                continue
            span = slice(span.start + 1, span.stop)
        target = i, slice(int(is_shifted[-1]), len(row) + is_shifted[-1])
        grid.text[target] = cells[span][:n_fields]
        grid.is_number[target] = is_number[span][:n_fields]
        grid.is_word[target] = is_word[span][:n_fields]
    return grid, is_shifted


def _check_header_length(
    header: Sequence[str], grid: _Grid, start: int, has_row_names: bool
) -> None:
    n_fields = grid.text.shape[1]
    if has_row_names:  # R's row names are unique, and are words or integers
        row_names = grid.text[start:, 0]
        is_valid = len(set(row_names)) == len(row_names) and not all(
            re.fullmatch(r"-?\d*[.,]\d+", name) for name in row_names[:1]
        )
    else:
        n_unnamed = max(0, n_fields - len(header))
        is_valid = not "".join(header[n_fields + (header[0] == "#") :]).strip() and not any(
            grid.text[start:, n_fields - n_unnamed :].ravel()
        )
    if not is_valid and start < len(grid.text):
        raise UserError(
            f"The header has {len(header)} names, but row 1 of the data has {n_fields} fields. "
            "Name every column, or set `separator` or `header`."
        )


def _parse_label(text: str) -> str:
    """Remove the apostrophe that keeps a spreadsheet from evaluating `text` as a formula."""
    return re.sub(r"^'(?=[-+=@])", "", text)


def _is_index_label(label: str) -> bool:
    """Return whether `label` is what pandas writes, or reads back, above an unnamed index."""
    return bool(re.fullmatch(r"|Unnamed: [\d.]+", label))


def _find_header(grid: _Grid, options: ReadOptions) -> tuple[int | None, int]:
    """Return the index of the header row, or None, and the index of the first data row."""
    is_numeric = grid.is_numeric
    n_numbers, n_words = (
        mask[:, is_numeric].sum(axis=1) for mask in (grid.is_number, grid.is_word)
    )
    half = is_numeric.sum() / 2
    start = int(np.argmax((n_words < np.maximum(n_numbers, 1)) & (n_numbers >= half)))

    def skip_units(header: int) -> tuple[int, int]:
        row = header + 1
        while row < start and n_words[row] and not n_numbers[row]:
            row += 1
        return header, row

    if options.header is not None:
        if options.header > len(grid.text):
            raise UserError(f"`header` is {options.header}, but must be at most {len(grid.text)}.")
        return skip_units(options.header - 1) if options.header else (None, 0)
    if expected := set(map(normalize_name, options.expected_columns or ())):
        for row, cells in enumerate(grid.text[: start + 1]):
            labels = {normalize_name(_parse_label(cell)) for cell in cells}
            if len(expected & labels) > len(expected) / 2:
                return skip_units(row)
    if not is_numeric.any():
        return 0, 1

    has_word = grid.is_word.any(axis=1)
    n_filled = (grid.text[:, is_numeric] != "").sum(axis=1)
    n_labels = np.where(n_words, n_filled, n_numbers)  # Na is a name among names
    label_counts = {
        row: len(set(grid.text[row]) - {""})
        for row in range(start)
        if n_labels[row] > half and has_word[row]
    }
    if not label_counts:
        pandas_default = ["", *map(str, range(max(2, len(is_numeric) - 1)))]
        is_default = grid.text[start].tolist() == pandas_default
        if is_default or _is_numeric_header(grid.text[start:, is_numeric]):
            return start, start + 1
        start = next((i for i in range(start) if n_numbers[i] and not has_word[i]), start)
        while start and n_filled[start - 1] and not n_words[start - 1]:  # mostly missing values
            start -= 1
        return None, start
    header, *ties = (row for row, n in label_counts.items() if n == max(label_counts.values()))
    if ties:
        raise UserError(
            f"Two rows could be the header. Set `header` to {header + 1} for the one that ends "
            f"with {grid.text[header, -1][:60]!r}, or to {ties[0] + 1} for "
            f"{grid.text[ties[0], -1][:60]!r}."
        )
    return skip_units(header)


def _is_numeric_header(text: Array) -> bool:
    """Return whether the first row of numbers labels its columns, as wavelengths or years do."""
    if text.shape[0] < 2 or text.shape[1] < 2:
        return False
    if not text[0, 0]:  # the label of a pandas index
        return _is_numeric_header(text[:, 1:])
    cells = pa.array(text.ravel(), pa.string())
    values = parse_numbers(cells, ".").values
    if np.isnan(values).any():
        values = np.where(np.isnan(values), parse_numbers(cells, ",").values, values)
    values = np.where(np.isfinite(values), values, np.nan).reshape(text.shape)
    steps = np.diff(values, axis=1)
    is_monotonic = np.asarray((steps > 0).all(axis=1) | (steps < 0).all(axis=1))
    if not is_monotonic[0]:
        return False
    first, rest = values[0], values[1:]
    is_range = (steps[0] == 1).all() and first[0] in (0, 1)
    is_evenly_spaced = len(first) > 2 and np.allclose(steps[0], steps[0, 0], rtol=0.01)
    is_only_integer_row = (first % 1 == 0).all() and (np.nan_to_num(rest) % 1 != 0).mean() > 0.9
    low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
    value_range = np.fmax.reduce(high) - np.fmin.reduce(low)
    is_out_of_range = (np.maximum(low - first, first - high) > value_range).all()
    is_regular = is_range or is_evenly_spaced
    if is_monotonic[1:].mean() > 0.9:  # the data rows are monotonic too
        return bool(is_regular and is_only_integer_row)
    return bool(len(first) >= 8 or (is_regular and (is_only_integer_row or is_out_of_range)))
