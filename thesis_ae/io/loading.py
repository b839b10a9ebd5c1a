"""Loads a table for a fit: whole if it is small, else onto disk with a sample in memory."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa

from thesis_ae.data.categories import Categories, Label, select_labels
from thesis_ae.data.column_names import format_names, match_names
from thesis_ae.data.disk_matrix import DiskMatrix, LargeTable
from thesis_ae.data.matrix import stack_columns
from thesis_ae.data.types import Array
from thesis_ae.errors import UserError
from thesis_ae.io.features import Converter, Features, iter_tables
from thesis_ae.io.labels import count_labels, is_categorical, merge_spellings
from thesis_ae.io.numbers import Column
from thesis_ae.io.table import Table
from thesis_ae.io.writing import format_column

SAMPLE_CELLS = 2**22
MIN_SAMPLE_ROWS, MAX_SAMPLE_CELLS = 20_000, 2**25  # for wide tables
SAMPLE_RUN_COUNT = 2048  # runs of consecutive rows, from which a time series can be recognized


@dataclass(frozen=True)
class ColumnSelection:
    """The user's choices of columns, by name.

    Parameters
    ----------
    use, ignore : sequence of str, default=()
        Columns that are numeric features, or that pass through, in any case.
    categorical : sequence of str or None, default=()
        Columns that are categorical features. None selects the text columns with few labels.
    groups : str, default=None
        A column that passes through, and whose equal values mark dependent rows.
    """

    use: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categorical: Sequence[str] | None = ()
    groups: str | None = None


@dataclass(frozen=True)
class TrainingTable:
    """The result of `load_table`.

    Attributes
    ----------
    features : Features
        All rows, or the sample of `large_table`.
    groups : ndarray of shape (n_samples,) or None
        The group of each row of `features`.
    large_table : LargeTable or None
    """

    features: Features
    groups: Array | None = None
    large_table: LargeTable | None = None

    @property
    def row_count(self) -> int:
        return len(self.large_table.values) if self.large_table else self.features.values.shape[0]


def load_table(
    table: Table,
    selection: ColumnSelection,
    track: Callable[[Iterator[Features]], Iterable[Features]] = iter,
) -> TrainingTable:
    """Load `table`. Its features are the numeric columns that do not label the rows.

    The batches of a large table pass through `track`, which can show progress.
    """
    column_count = len(table.column_names)
    min_rows = min(MIN_SAMPLE_ROWS, MAX_SAMPLE_CELLS // column_count)
    sample_size = max(min_rows, SAMPLE_CELLS // column_count)
    head, rest = _split_head(table, sample_size)
    converter = Converter(table)
    group_names = match_names([selection.groups] if selection.groups else [], table.column_names)
    used, ignored = (
        set(match_names(n, table.column_names)) for n in (selection.use, selection.ignore)
    )
    named = match_names(selection.categorical or (), table.column_names)
    ignored |= set(group_names)
    if conflicts := ignored & set(named):
        raise UserError(f"{min(conflicts)!r} cannot be both in `categorical` and passed through.")
    parsed, reasons = converter.select_features(head, used, ignored | set(named))
    if rest and "empty" in reasons.values():
        reasons = _classify_empty_columns(converter, reasons)
    is_auto = selection.categorical is None
    label_names = [name for name in reasons if reasons[name] == "text"] if is_auto else named
    labels = _select_labels(table, iter_tables(table) if rest else [head], label_names, is_auto)
    reasons = {name: reason for name, reason in reasons.items() if name not in labels}
    names = [name for name in table.column_names if name not in reasons]
    converter.set_features(
        names, Categories({i: labels[n] for i, n in enumerate(names) if n in labels})
    )

    if rest:
        head_batches = (pa.Table.from_batches([batch]) for batch in head.to_batches())
        batches = converter.iter_features(chain(head_batches, rest))
        del head, parsed
        result = _spill_batches(track(batches), sample_size, group_names)
    else:
        features = converter.convert(head, stack_columns, parsed)
        converter.finish()
        assert features is not None  # finish() raises if there are no data rows
        groups = [format_column(features.passthrough[name]) for name in group_names]
        result = TrainingTable(features, *(g.to_numpy(zero_copy_only=False) for g in groups))
    return replace(result, features=replace(result.features, reasons=reasons, source=None))


def _select_labels(
    table: Table, batches: Iterable[pa.Table], names: Sequence[str], is_auto: bool
) -> dict[str, tuple[Label, ...]]:
    """Return the labels of the columns `names` that have any and, if `is_auto`, have few."""
    counts: dict[str, Counter[Label]] = {name: Counter() for name in names}
    for rows in batches if names else ():
        for name in counts:
            count_labels(counts[name], rows[name], table.options.na_values)
    labels = {}
    for name in counts:
        merged, distinct = merge_spellings(counts[name])
        if is_categorical(merged) or (merged and not is_auto):
            labels[name] = select_labels(merged.items())
            if distinct:
                table.notes.append(
                    f"In {name!r}, {format_names(distinct)} differ only in letter case, and are "
                    "separate labels. Change the file if they are the same."
                )
    return labels


def _split_head(table: Table, row_count: int) -> tuple[pa.Table, Iterator[pa.Table] | None]:
    """Return over `row_count` first rows and the remaining batches, or all rows and None."""
    head, batches = [], iter_tables(table)
    for rows in batches:
        head.append(rows)
        if (row_count := row_count - len(rows)) < 0:
            break
    if not head:
        raise UserError(f"{table.path} has no rows.")
    following = next(batches, None)
    return pa.concat_tables(head), None if following is None else chain([following], batches)


def _classify_empty_columns(converter: Converter, reasons: dict[str, str]) -> dict[str, str]:
    """Return `reasons` with each empty column judged by the first batch in which it has values."""
    names = converter.table.column_names
    for rows in iter_tables(converter.table):
        if not (empty := {name for name, reason in reasons.items() if reason == "empty"}):
            break
        _, found = converter.select_features(rows, set(), set(names) - empty)
        reasons = {
            name: found[name] if name in empty else reason
            for name, reason in reasons.items()
            if name in found
        }
    return reasons


def _spill_batches(
    batches: Iterable[Features], sample_size: int, group_names: Sequence[str]
) -> TrainingTable:
    """Write `batches` to disk, and keep a uniform sample of runs of rows with their passthrough."""
    first = next(batches := iter(batches))
    values = DiskMatrix(first.values.shape[1], np.result_type(first.values.dtype, np.float32))
    groups = DiskMatrix(1, np.uint32) if group_names else None
    reservoir = _Reservoir(sample_size)
    for batch in chain([first], batches):
        reservoir.add(batch.passthrough, len(values), len(batch.values))
        values.append(batch.values)
        if groups is not None:
            groups.append(_hash_labels(batch.passthrough[group_names[0]]))
    indices, passthrough = reservoir.get_sample()
    sample = _take_rows(values, indices)
    features = replace(first, values=sample, passthrough=passthrough)
    sample_groups = None if groups is None else _take_rows(groups, indices)[:, 0]
    return TrainingTable(features, sample_groups, LargeTable(values, indices, groups))


class _Reservoir:
    """Keeps the runs of rows with the lowest random keys, in bounded memory."""

    def __init__(self, row_count: int) -> None:
        self._run_length = max(8, row_count // SAMPLE_RUN_COUNT)
        self._capacity, self._max_key = row_count, 1.0
        self._rng = np.random.default_rng(0)
        self._keys, self._indices = np.empty(0), np.empty(0, int)
        self._columns: dict[str, list[Column]] = {}

    def add(self, columns: dict[str, Column], start: int, row_count: int) -> None:
        keys = self._rng.random(-(-row_count // self._run_length)).repeat(self._run_length)
        indices = np.flatnonzero(keys[:row_count] <= self._max_key)
        self._keys = np.append(self._keys, keys[indices])
        self._indices = np.append(self._indices, start + indices)
        for name, column in columns.items():
            self._columns.setdefault(name, []).append(_take_values(column, indices))
        if len(self._keys) > 1.5 * self._capacity:
            self._shrink()

    def get_sample(self) -> tuple[Array, dict[str, Column]]:
        self._shrink()
        return self._indices, {name: column for name, (column,) in self._columns.items()}

    def _shrink(self) -> None:
        self._max_key = np.sort(self._keys)[: self._capacity][-1]
        kept = np.flatnonzero(self._keys <= self._max_key)
        self._keys, self._indices = self._keys[kept], self._indices[kept]
        for name, parts in self._columns.items():
            self._columns[name] = [pa.concat_arrays(parts).take(kept)]


def _take_values(column: Column, indices: Array) -> pa.Array:
    column = column.cast(pa.large_string()) if column.type == pa.string_view() else column
    return pa.chunked_array(column).take(indices).combine_chunks()


def _take_rows(matrix: DiskMatrix, indices: Array) -> Array:
    runs = np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1)
    return np.concatenate([matrix.read(int(run[0]), len(run)) for run in runs])


def _hash_labels(column: Column) -> Array:
    """Return an integer for each value. A collision only holds out two groups together."""
    encoded = pa.chunked_array(format_column(column)).combine_chunks().dictionary_encode()
    hashes = [zlib.crc32(label.encode()) for label in encoded.dictionary.to_pylist()]
    return np.array(hashes, np.uint32)[encoded.indices.to_numpy()]
