"""The labels in a table's categorical columns."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thesis_ae.data.categories import MAX_LABELS, Label, find_indices
from thesis_ae.data.column_names import normalize_name
from thesis_ae.data.types import Array
from thesis_ae.io.numbers import NA_VALUES, Column, is_text, unwrap_mixed

# "None" and "-", which mark a missing number, are common labels.
_NA_LABELS = tuple(value for value in NA_VALUES if value not in ("none", "-"))
MAX_CODE_LENGTH = 2  # letter case may be significant in a label of up to this length
MAX_COUNTED_LABELS = 100_000  # beyond it, the rarer half is forgotten


def _read_labels(column: Column, na_values: Sequence[str]) -> pa.Array:
    """Return `column` with null for missing values, and its text trimmed."""
    column = unwrap_mixed(column)
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    markers = pa.array([*_NA_LABELS, *map(str.lower, na_values)], pa.large_string())
    text = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    is_missing = pc.is_in(pc.utf8_lower(text), markers)
    return pc.if_else(is_missing, None, text if is_text(column) else column)


def count_labels(counts: Counter[Label], column: Column, na_values: Sequence[str]) -> None:
    """Add the labels of `column` to `counts`, which stays bounded."""
    values, numbers = pc.value_counts(_read_labels(column, na_values).drop_null()).flatten()
    counts.update(dict(zip(values.to_pylist(), numbers.to_pylist(), strict=True)))
    if len(counts) > MAX_COUNTED_LABELS:
        frequent = counts.most_common(MAX_COUNTED_LABELS // 2)
        counts.clear()
        counts.update(dict(frequent))


def merge_spellings(counts: Counter[Label]) -> tuple[Counter[Label], list[Label]]:
    """Merge labels that differ only in letter case into the most frequent spelling.

    Short codes, such as the genotypes Aa and aa, stay distinct. They are the second result.
    """
    spellings: dict[object, list[Label]] = {}
    for label, _ in counts.most_common():
        key = normalize_name(label) if isinstance(label, str) else label
        spellings.setdefault(key, []).append(label)
    merged: Counter[Label] = Counter()
    distinct: list[Label] = []
    for labels in spellings.values():
        if len(labels) > 1 and len(str(labels[0])) <= MAX_CODE_LENGTH:
            distinct += labels
            merged.update({label: counts[label] for label in labels})
        else:
            merged[labels[0]] = sum(counts[label] for label in labels)
    return merged, distinct


def is_categorical(counts: Counter[Label]) -> bool:
    """Return whether a column with these `counts` holds categories, not names or free text."""
    return 0 < len(counts) <= min(MAX_LABELS, counts.total() / 2)


def encode_labels(column: Column, labels: Sequence[Label], na_values: Sequence[str]) -> Array:
    """Return the index in `labels` of each value of `column`, as `find_indices` does."""
    encoded = _read_labels(column, na_values).dictionary_encode(null_encoding="encode")
    return find_indices(labels, encoded.dictionary.to_pylist())[encoded.indices.to_numpy()]


def decode_labels(indices: Array, labels: Sequence[Label]) -> pa.Array:
    """Return the labels at `indices`. Labels of several types become text."""
    has_one_type = len(set(map(type, labels))) == 1
    return pa.array(labels if has_one_type else map(str, labels)).take(indices.astype(np.intp))
