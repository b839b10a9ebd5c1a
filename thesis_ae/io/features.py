"""Selection of a table's feature columns, and their conversion to a matrix."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thesis_ae.data.categories import Categories
from thesis_ae.data.column_names import ColumnNames, format_names, match_names, normalize_name
from thesis_ae.data.matrix import check_no_infinity, to_dense
from thesis_ae.data.types import Array
from thesis_ae.errors import UserError
from thesis_ae.io.labels import encode_labels
from thesis_ae.io.numbers import (
    Column,
    ParsedColumn,
    classify_text,
    infer_decimal,
    is_text,
    parse_numbers,
    unwrap_mixed,
)
from thesis_ae.io.table import Table

_IDENTIFIER_NAME = re.compile(
    r"\b(id|uid|uuid)\b|\b(index|idx|key|no|nr|num|number|code|serial|row)$|^(#|unnamed.*)$"
    r"|^(row|user|item|order|sample|record|subject|patient|customer|product)(id|no)$"
)
_INDEX_NAME = re.compile(r"id|idx|index|level \d+")
_LONG_INTEGER = 1e15  # float64 does not hold every integer of 16 digits
_DATE_NAME = re.compile(r"\b(date|day|when)$|^date\b")
_SERIAL_DATE_RANGE = 10_000, 80_000  # days since 1900, as spreadsheets store 1927 and 2119
_TOTAL_LABEL = re.compile(r"(grand )?(total|sum)")
_BATCH_CELLS, _MIN_BATCH_ROWS = 2**20, 64


@dataclass(frozen=True)
class Features:
    """The rows of a file, or one batch of them.

    Parameters
    ----------
    values : ndarray, memory map, CSR matrix or Columns of shape (n_samples, n_features)
        NaN marks a missing value.
    names : tuple of str or None
        Feature names; None if the file has none.
    passthrough : dict of str to pyarrow.Array or pyarrow.ChunkedArray, default={}
        The other columns, as the file has them, each of shape (n_samples,).
    reasons : dict of str to str, default={}
        Why each `passthrough` column is not a feature. Batches have none.
    image_shape : tuple of int, default=None
        (height, width) or (height, width, n_channels), if the rows are flattened images.
    white_level : int, default=None
        Value of a white pixel, if the rows are from image files with integer pixels.
    categories : Categories, default=Categories()
        The columns of `values` that hold indices of labels.
    source : pyarrow.Table, default=None
        The rows as a table file has them.
    source_names : tuple of str, default=()
        The features' columns in `source`.
    """

    values: Any
    names: ColumnNames
    passthrough: dict[str, Column] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    image_shape: tuple[int, ...] | None = None
    white_level: int | None = None
    categories: Categories = field(default_factory=Categories)
    source: pa.Table | None = None
    source_names: tuple[str, ...] = ()

    def iter_batches(self, row_width: int) -> Iterator[Features]:
        """Split the rows into dense batches that stay small at `row_width` values per row."""
        batch_size = max(_MIN_BATCH_ROWS, _BATCH_CELLS // row_width)
        for start in range(0, self.values.shape[0], batch_size):
            rows = slice(start, start + batch_size)
            passthrough = {name: column[rows] for name, column in self.passthrough.items()}
            values = to_dense(self.values[rows])
            check_no_infinity(values, start, self.names)
            yield replace(self, values=values, passthrough=passthrough, source=None)


def iter_tables(table: Table) -> Iterator[pa.Table]:
    """Yield each batch of `table` as an Arrow table."""
    return (pa.Table.from_batches([batch]) for batch in table.iter_batches())


def iter_features(
    table: Table, names: ColumnNames, n_features: int, categories: Categories | None = None
) -> Iterator[Features]:
    """Stream the columns of a fitted model, one batch at a time.

    Parameters
    ----------
    table : Table
    names : tuple of str or None
        The model's feature names. If they or the table's header are absent, the columns are
        matched by position, among those that are features in the first batch.
    n_features : int
    categories : Categories, default=None
        If there are any, text columns count as features for that matching.

    Yields
    ------
    Features
        With `values` of shape (batch_size, n_features).
    """
    converter, batches = Converter(table), iter_tables(table)
    if names and (table.has_header or set(names) <= set(table.column_names)):
        selected = match_names(names, table.column_names)
    elif len(selected := table.column_names) != n_features:
        if (first_batch := next(batches, None)) is None:
            raise UserError(f"{table.path} has no rows.")
        _, reasons = converter.select_features(first_batch, set(), set())
        accepted = (None, "text") if categories else (None,)
        selected = [name for name in selected if reasons.get(name) in accepted]
        batches = chain([first_batch], batches)
    if len(selected) != n_features:
        raise UserError(
            f"The model takes {n_features:,} features, but {table.path} has {len(selected):,}: "
            f"{format_names(selected)}."
        )
    converter.set_features(selected, categories or Categories())
    yield from converter.iter_features(batches)


class Converter:
    """Converts consecutive batches of a table, and holds back the rows that may be its footer."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.decimal = table.options.decimal
        self.n_rows = 0
        self.footer: pa.Table | None = None
        self._has_totals = False
        self._column_sums: Any = 0.0

    def parse_columns(self, rows: pa.Table, names: Sequence[str]) -> dict[str, ParsedColumn]:
        options, columns = self.table.options, rows.select(names).columns
        self.decimal = self.decimal or infer_decimal(columns, options.separator, options.na_values)
        return {
            name: parse_numbers(column, self.decimal or ".", options.na_values)
            for name, column in zip(names, columns, strict=True)
        }

    def select_features(
        self, rows: pa.Table, used: set[str], ignored: set[str]
    ) -> tuple[dict[str, ParsedColumn], dict[str, str]]:
        """Return the parsed feature columns, and why each other column is not a feature."""
        names = self.table.column_names
        first_name = names[0] if self.table.has_header else None
        reasons = dict.fromkeys(set(self.table.index_columns) - used, "index")
        reasons |= dict.fromkeys(ignored, "as asked")
        parsed = self.parse_columns(rows, [name for name in names if name not in reasons])
        n_rows = _count_rows_to_last_value(list(parsed.values())) or len(rows)
        for name in [name for name in parsed if name not in used]:
            column, numbers = unwrap_mixed(rows[name][:n_rows]), parsed[name].head(n_rows)
            if reason := _get_passthrough_reason(name, column, numbers, name == first_name):
                reasons[name] = reason
                del parsed[name]
        return parsed, {name: reasons[name] for name in names if name in reasons}

    def set_features(self, names: Sequence[str], categories: Categories) -> None:
        """Select the columns to convert. The keys of `categories` are positions in `names`."""
        if not names:
            raise UserError(
                f"None of the columns {format_names(self.table.column_names)} holds numbers to "
                "learn from. Check `separator` and `header`, or name the features with `use` or "
                "`categorical`."
            )
        self._names, self._categories = tuple(names), categories

    def iter_features(self, batches: Iterable[pa.Table]) -> Iterator[Features]:
        """Convert all `batches` of the table, and then `finish`."""
        for rows in batches:
            if self.footer:
                rows = pa.concat_tables([self.footer, rows])
            # Column-major order avoids a transposition, and a batch is small enough to copy.
            if features := self.convert(rows, lambda columns: np.stack(columns).T):
                yield features
        self.finish()

    def convert(
        self,
        rows: pa.Table,
        stack: Callable[[list[Array]], Any],
        parsed: dict[str, ParsedColumn] | None = None,
    ) -> Features | None:
        """Return the features of `rows` down to their last data row, if they have one.

        `parsed` holds the numeric features, if the caller has parsed them.
        """
        labels = {self._names[index]: own for index, own in self._categories.labels.items()}
        if parsed is None:
            parsed = self.parse_columns(rows, [name for name in self._names if name not in labels])
        has_footer = self.table.allows_footer and parsed
        n_rows = self._count_data_rows(rows, parsed) if has_footer else len(rows)
        self.footer = rows.slice(n_rows)
        if not n_rows:
            return None
        columns = {}
        for name, numbers in parsed.items():
            self._check_finite(name, rows, numbers.head(n_rows))
            columns[name] = numbers.values[:n_rows]
        self.n_rows += n_rows
        rows, na_values = rows.slice(0, n_rows), self.table.options.na_values
        columns |= {name: encode_labels(rows[name], own, na_values) for name, own in labels.items()}
        passthrough = {
            name: unwrap_mixed(rows[name])
            for name in self.table.column_names
            if name not in columns
        }
        return Features(
            stack([columns[name] for name in self._names]),
            self._names if self.table.has_header else None,
            passthrough, categories=self._categories, source=rows, source_names=self._names,
        )  # fmt: skip

    def finish(self) -> None:
        """Add the dropped footer to the table's notes."""
        if not self.n_rows:
            raise UserError(f"{self.table.path} has no rows with a number in a feature column.")
        if self._has_totals:
            self.table.notes.append("Skipped the last row, which holds the others' totals.")
        if n_empty := len(self.footer or ()) - self._has_totals:
            self.table.notes.append(f"Skipped {n_empty:,} trailing row(s) with no feature value.")

    def _count_data_rows(self, rows: pa.Table, parsed: dict[str, ParsedColumn]) -> int:
        columns = list(parsed.values())
        n_rows = _count_rows_to_last_value(columns)
        for name, numbers in parsed.items():
            # Numbers in another format are invalid data, not a footer.
            if len(indices := numbers.invalid_rows[numbers.invalid_rows >= n_rows]):
                cells = unwrap_mixed(rows[name]).take(indices).to_pylist()
                if classify_text(list(map(str, cells)))[0].any():
                    return len(rows)
        if not n_rows:
            return 0
        last_row = np.array([numbers.values[n_rows - 1] for numbers in columns], np.float64)
        with np.errstate(all="ignore"):  # infinity is reported by _check_finite
            sums = self._column_sums + np.array(
                [np.nansum(numbers.values[: n_rows - 1], dtype=np.float64) for numbers in columns]
            )
            is_sum = np.isclose(sums, last_row, rtol=1e-3)[~np.isnan(last_row)]
            self._has_totals = bool(
                self.n_rows + n_rows > 2
                and is_sum.mean() >= 0.5
                and _has_total_label(rows.slice(n_rows - 1, 1))
            )
            self._column_sums = sums if self._has_totals else sums + np.nan_to_num(last_row)
        return n_rows - self._has_totals

    def _check_finite(self, name: str, rows: pa.Table, numbers: ParsedColumn) -> None:
        invalid_rows = [*numbers.invalid_rows[:1], *np.flatnonzero(np.isinf(numbers.values))[:1]]
        if invalid_rows:
            row = int(min(invalid_rows))
            cell = unwrap_mixed(rows[name]).slice(row, 1)
            text = (cell.cast(pa.string()) if pa.types.is_temporal(cell.type) else cell)[0].as_py()
            raise UserError(
                f"Row {self.n_rows + row + 1} of the data, column {name!r}, holds "
                f"{str(text)[:60]!r}, which is not a finite number in the column's format. "
                "Correct it, list it in `na_values`, or fit with the column in `ignore`."
            )


def _count_rows_to_last_value(columns: Sequence[ParsedColumn]) -> int:
    n_rows = 0
    for values, _ in columns:
        if n_rows < len(values) and not np.isnan(values[-1]):
            return len(values)
        n_rows += int(np.flatnonzero(~np.isnan(values[n_rows:])).max(initial=-1)) + 1
    return n_rows


def _has_total_label(row: pa.Table) -> bool:
    cells = (column[0].as_py() for column in map(unwrap_mixed, row.columns) if is_text(column))
    return any(_TOTAL_LABEL.match(normalize_name(cell or "")) for cell in cells)


def _get_passthrough_reason(
    name: str, column: Column, numbers: ParsedColumn, is_first: bool
) -> str | None:
    """Return why a column is not a feature by default, or None if it is one."""
    if pa.types.is_temporal(column.type):
        return "dates"
    is_missing = np.isnan(numbers.values)
    values = numbers.values[~is_missing] if is_missing.any() else numbers.values
    if len(values) <= len(numbers.invalid_rows):
        return "text" if len(numbers.invalid_rows) else "empty"
    words = normalize_name(re.sub(r"([a-z])([A-Z])|[\W_]+(?=\w)", r"\1 \2", name)).rstrip(".")
    first_day, last_day = _SERIAL_DATE_RANGE
    if _DATE_NAME.search(words) and first_day < values.min() <= values.max() < last_day:
        return "dates"
    if not all((part == np.rint(part)).all() for part in (values[:100], values)):
        return None
    if is_first and (_INDEX_NAME.fullmatch(words) or _is_row_counter(values)):
        return "identifier"
    if _IDENTIFIER_NAME.search(words) and len(np.unique(values)) == len(values):
        return "identifier"
    is_long = np.count_nonzero(np.abs(values) >= np.float64(_LONG_INTEGER)) > len(values) / 2
    if not is_text(column):
        return "identifier" if is_long and not pa.types.is_floating(column.type) else None
    if is_long and _has_match(column, r"^\s*-?\d{16,}\s*$"):
        return "identifier"
    return "codes with leading zeros" if _has_match(column, r"^\s*0\d+\s*$") else None


def _is_row_counter(values: Array) -> bool:
    """Return whether `values` number ten or more rows from 0 or 1, as a named RangeIndex does."""
    return len(values) >= 10 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _has_match(text: Column, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text.cast(pa.large_string()), pattern)).as_py())
