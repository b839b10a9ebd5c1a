"""Categorical columns: their labels, their indices and their one-hot units.

In a matrix of values, a categorical column holds the index of each label, NaN for a missing value,
or `UNKNOWN`. The network's units are the numeric columns, and then one unit for each label.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from thesis_ae.data.column_names import normalize_name
from thesis_ae.data.types import Array

type Label = str | int | float | bool

MAX_LABELS = 256  # of one column; a label costs an input and an output unit
UNKNOWN = -1  # the index of a label that has no unit. All units of its column are 0.


def to_label(value: Any) -> Label | None:
    """Return `value` as a JSON scalar, or None if it is a missing value."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    return value if isinstance(value, int | float) else str(value)


def select_labels(counts: Iterable[tuple[Any, int]]) -> tuple[Label, ...]:
    """Return the labels that get a unit, sorted, from (value, count) pairs.

    Of more than `MAX_LABELS`, they are the most frequent ones that occur more than once.
    """
    totals: Counter[Label] = Counter()
    for value, count in counts:
        if (label := to_label(value)) is not None:
            totals[label] += count
    labels = sorted(totals, key=lambda label: (isinstance(label, str), label))
    if len(labels) <= MAX_LABELS:
        return tuple(labels)
    frequent = sorted(labels, key=lambda label: -totals[label])[:MAX_LABELS]
    retained = {frequent[0], *(label for label in frequent if totals[label] > 1)}
    return tuple(label for label in labels if label in retained)


def find_indices(labels: Sequence[Label], values: Iterable[Any]) -> Array:
    """Return the index in `labels` of each of `values`, as float32.

    A value with no equal label matches the only one that differs from it in type, letter case or
    surrounding spaces alone, if there is one.
    """
    return np.fromiter(map(_IndexTable(labels).__getitem__, values), np.float32)


class _IndexTable(dict[Any, float]):
    def __init__(self, labels: Sequence[Label]) -> None:
        super().__init__((label, index) for index, label in enumerate(labels))
        self._by_key: dict[str | float, int] = {}
        for index, key in enumerate(map(_normalize_label, labels)):
            self._by_key[key] = UNKNOWN if key in self._by_key else index

    def __missing__(self, value: Any) -> float:
        if (label := to_label(value)) is None:
            return math.nan
        self[value] = self.get(label, self._by_key.get(_normalize_label(label), UNKNOWN))
        return self[value]


def _normalize_label(label: Label) -> str | float:
    text = normalize_name(str(label))
    with suppress(ValueError):
        return float({"true": "1", "false": "0"}.get(text, text))
    return text


def get_unit_columns(unit_count: int, category_counts: Sequence[int]) -> Array:
    """Return each unit's column number, counting the numeric columns first."""
    widths = [1] * (unit_count - sum(category_counts)) + list(category_counts)
    return np.repeat(np.arange(len(widths)), widths)


@dataclass(frozen=True)
class Categories:
    """The labels of a table's categorical columns. It is false if there are none.

    Parameters
    ----------
    labels : mapping of int to tuple, default={}
        By the column's position, ascending.
    """

    labels: Mapping[int, tuple[Label, ...]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.labels)

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """The number of units of each categorical column."""
        return tuple(map(len, self.labels.values()))

    @cached_property
    def extra_unit_count(self) -> int:
        """The number of units minus the number of columns."""
        return sum(self.counts) - len(self.counts)

    def get_numeric_columns(self, n_features: int) -> Array:
        """Return the positions of the other columns."""
        return np.delete(np.arange(n_features), list(self.labels))

    def expand(self, values: Array) -> Array:
        """Return the units of `values`. All units of a missing value are NaN."""
        if not self:
            return values
        indices = np.repeat(values[:, list(self.labels)], self.counts, axis=1)
        one_hot = (indices == np.concatenate(list(map(np.arange, self.counts)))).astype(np.float32)
        one_hot[np.isnan(indices)] = np.nan
        return np.hstack([values[:, self.get_numeric_columns(values.shape[1])], one_hot])

    def collapse(self, units: Array) -> Array:
        """Invert `expand`: each categorical column gets the index of its largest unit."""
        return self._reduce(units, np.argmax)

    def sum_units(self, units: Array) -> Array:
        """Return one value for each column: the sum over its units."""
        return self._reduce(units, np.sum)

    def measure_changes(self, changes: Array) -> Array:
        """Return one value for each column: its unit's change, or the norm over its labels."""
        return self._reduce(changes, np.linalg.norm)

    def apply_softmax(self, units: Array) -> Array:
        """Return `units` with each categorical column's logits converted to probabilities."""
        numeric, blocks = self._split(units)
        powers = [np.exp(block - block.max(axis=1, keepdims=True)) for block in blocks]
        return np.hstack([numeric, *(p / p.sum(axis=1, keepdims=True) for p in powers)])

    def get_label_columns(self, values: Array) -> dict[int, Array]:
        """Return the labels of each categorical column of `values`, whose indices must be valid."""
        return {
            column: np.array(labels, object)[values[:, column].astype(int)]
            for column, labels in self.labels.items()
        }

    @property
    def has_text(self) -> bool:
        """Whether a label is a string, so that a numeric array cannot hold it."""
        return any(isinstance(label, str) for labels in self.labels.values() for label in labels)

    def to_labels(self, values: Array) -> Array:
        """Return `values` with labels for indices. The dtype is object if `has_text`."""
        if not self:
            return values
        result = values.astype(object if self.has_text else np.float64)
        for column, labels in self.get_label_columns(values).items():
            result[:, column] = labels
        return result

    def _split(self, units: Array) -> tuple[Array, list[Array]]:
        starts = units.shape[1] - sum(self.counts) + np.cumsum([0, *self.counts[:-1]])
        numeric, *blocks = np.split(units, starts, axis=1)
        return numeric, blocks

    def _reduce(self, units: Array, function: Any) -> Array:
        if not self:
            return units
        numeric, blocks = self._split(units)
        values = np.empty((len(units), units.shape[1] - self.extra_unit_count), units.dtype)
        values[:, self.get_numeric_columns(values.shape[1])] = numeric
        for column, block in zip(self.labels, blocks, strict=True):
            values[:, column] = function(block, axis=1)
        return values
