"""Mergeable column statistics, and the scaling that follows from them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from thesis_ae.data.column_names import ColumnNames
from thesis_ae.data.matrix import check_no_infinity
from thesis_ae.data.scaling import Scaling
from thesis_ae.data.source import DataSource
from thesis_ae.data.types import Array
from thesis_ae.errors import UserError
from thesis_ae.model.likelihoods import CROSS_ENTROPY, SQUARED_ERROR

SCALINGS = ("auto", "standard", "shared")
MIN_SIGNAL_FEATURES = 32  # a table with at least this many columns may hold images or signals


@dataclass(frozen=True)
class ColumnStatistics:
    """Statistics of each column's non-missing values. Every array has shape (n_features,).

    Attributes
    ----------
    row_count : int
    value_count : ndarray
        The number of non-missing values.
    minimum, maximum : ndarray
        NaN if `value_count` is 0.
    minimum_count, maximum_count : ndarray
        The number of values that equal `minimum` and `maximum`.
    mean, std : ndarray
        0 if `value_count` is 0.
    """

    row_count: int
    value_count: Array
    minimum: Array
    maximum: Array
    minimum_count: Array
    maximum_count: Array
    mean: Array
    std: Array

    @classmethod
    def from_chunk(cls, chunk: Array) -> Self:
        """Return the statistics of `chunk`, a dense array of finite values and NaN."""
        minimum, maximum = np.fmin.reduce(chunk), np.fmax.reduce(chunk)
        minimum_count, maximum_count = (_count_true(chunk == end) for end in (minimum, maximum))
        minimum, maximum = minimum.astype(float), maximum.astype(float)
        # Halved, so that the range cannot overflow. In [0, 2], neither can the squares.
        half_range = np.where(maximum > minimum, maximum / 2 - minimum / 2, 0)
        normalized = chunk / np.where(half_range > 0, half_range, 1)
        normalized -= minimum / np.where(half_range > 0, half_range, 1)
        value_count = np.full(chunk.shape[1], len(chunk))
        total = normalized.sum(axis=0)
        if np.isnan(total).any():
            is_missing = np.isnan(normalized)
            value_count -= _count_true(is_missing)
            normalized[is_missing] = 0
            total = normalized.sum(axis=0)
        divisor = np.maximum(value_count, 1)
        mean = total / divisor
        variance = np.einsum("ij,ij->j", normalized, normalized) / divisor - mean**2
        return cls(
            len(chunk), value_count, minimum, maximum, minimum_count, maximum_count,
            np.nan_to_num(minimum) + mean * half_range, np.sqrt(variance.clip(0)) * half_range,
        )  # fmt: skip

    def merge(self, other: ColumnStatistics) -> ColumnStatistics:
        """Return the statistics of the rows of both `self` and `other`."""
        value_count = self.value_count + other.value_count
        weight = self.value_count / np.maximum(value_count, 1)
        other_weight = other.value_count / np.maximum(value_count, 1)
        minimum, maximum = (
            np.fmin(self.minimum, other.minimum),
            np.fmax(self.maximum, other.maximum),
        )
        mean_difference = other.mean - self.mean
        within_std = np.hypot(np.sqrt(weight) * self.std, np.sqrt(other_weight) * other.std)
        return ColumnStatistics(
            row_count=self.row_count + other.row_count,
            value_count=value_count,
            minimum=minimum,
            maximum=maximum,
            minimum_count=self.minimum_count * (self.minimum == minimum)
            + other.minimum_count * (other.minimum == minimum),
            maximum_count=self.maximum_count * (self.maximum == maximum)
            + other.maximum_count * (other.maximum == maximum),
            mean=np.where(weight > 0, self.mean + other_weight * mean_difference, other.mean),
            std=np.hypot(within_std, np.sqrt(weight * other_weight) * mean_difference),
        )

    @property
    def is_complete(self) -> bool:
        """Whether no value is missing."""
        return bool((self.value_count == self.row_count).all())

    @property
    def extreme_fraction(self) -> Array:
        """The fraction of each column's values that equal its minimum or maximum."""
        count = self.minimum_count + self.maximum_count * (self.maximum > self.minimum)
        return count / np.maximum(self.value_count, 1)

    @property
    def is_saturated(self) -> bool:
        """Whether many values equal the whole table's minimum or maximum, as pixels do."""
        low, high = np.nanmin(self.minimum), np.nanmax(self.maximum)
        count = self.minimum_count[self.minimum == low].sum()
        count += self.maximum_count[self.maximum == high].sum()
        return bool(count >= 0.3 * self.value_count.sum())

    @property
    def has_common_scale(self) -> bool:
        """Whether the columns appear to have one unit, as pixels or a spectrum's channels do."""
        ranges = np.nan_to_num(self.maximum - self.minimum)
        is_varying = ranges > 0
        if not is_varying.any():
            return True
        if len(ranges) < MIN_SIGNAL_FEATURES:
            return bool(ranges[is_varying].min() >= 0.9 * ranges.max())
        # A border pixel is rarely nonzero, so its range does not indicate its unit.
        dense_ranges = ranges[is_varying & (self.extreme_fraction < 0.9)]
        reference = dense_ranges.min() if len(dense_ranges) else np.median(ranges[is_varying])
        return bool(reference * (4 if len(ranges) < 100 else 100) >= ranges.max())

    def create_scaling(self, is_shared: bool, loss: str) -> Scaling:
        """Return a scaling to [0, 1] for cross-entropy, else to mean 0 and variance 1.

        If `is_shared`, all columns get one spread, and the variance is 1 on average.
        """
        is_varying = self.maximum > self.minimum
        ones = np.ones(len(is_varying))
        if loss == CROSS_ENTROPY:
            low, high = np.nan_to_num(self.minimum), np.nan_to_num(self.maximum)
            if is_shared and is_varying.any():
                low, high = low[is_varying].min() * ones, high[is_varying].max() * ones
            offset, spread = low, high - low
        else:
            offset, spread = self.mean, self.std
            if is_shared and is_varying.any():
                spread = spread.max() * np.sqrt(np.mean((spread / spread.max()) ** 2)) * ones
        spread = np.where(spread > 0, spread, 1)
        return Scaling(offset, spread, self.mean, is_varying * 1.0, self.lower_bounds)

    def create_range_scaling(self) -> Scaling:
        """Return a scaling to mean 0, equal ranges and a variance of 1 on average.

        Unlike standardization, it does not magnify a column that is rarely nonzero.
        """
        scaling = self.create_scaling(False, SQUARED_ERROR)
        if not (is_varying := self.maximum > self.minimum).any():
            return scaling
        half_ranges = (self.maximum / 2 - self.minimum / 2)[is_varying]
        spreads = half_ranges * np.sqrt(np.mean((self.std[is_varying] / half_ranges) ** 2))
        spread = np.full(len(is_varying), np.median(spreads))
        spread[is_varying] = spreads
        return replace(scaling, spread=spread)

    @property
    def lower_bounds(self) -> Array:
        """0 for each column that has no negative value, and -inf for the others."""
        return np.where(self.minimum >= 0, 0, -np.inf)

    def select_columns(self, columns: Array) -> ColumnStatistics:
        """Return the statistics of the columns at these positions."""
        arrays = {name: value[columns] for name, value in vars(self).items() if np.ndim(value)}
        return replace(self, **arrays)


def compute_statistics(source: DataSource, names: ColumnNames = None) -> ColumnStatistics:
    """Return the statistics of `source` in one pass.

    Raises `UserError` if a value is infinite or all are missing. `names` is for that message.
    """
    statistics = None
    for chunk in source.iter_chunks():
        check_no_infinity(chunk, statistics.row_count if statistics else 0, names)
        chunk_statistics = ColumnStatistics.from_chunk(chunk)
        statistics = statistics.merge(chunk_statistics) if statistics else chunk_statistics
    if statistics is None or not statistics.value_count.any():
        raise UserError("Every value is missing (NaN), so there is nothing to fit.")
    return statistics


def _count_true(mask: Array) -> Array:
    """Return the count for each column. A narrow accumulator is several times as fast."""
    return np.asarray(mask.view(np.uint8).sum(axis=0, dtype=np.int32), np.int64)
