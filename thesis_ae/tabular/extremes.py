"""Detection of extreme values, such as -9999, and their exclusion from a fit.

A distance from the median cannot tell them from a heavy tail, which is data to be learned. A gap
can: a value is extreme if it lies several times the range of the other values beyond all of them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from thesis_ae.data.categories import Categories
from thesis_ae.data.matrix import to_dense
from thesis_ae.data.rows import Rows
from thesis_ae.data.types import Array
from thesis_ae.tabular.statistics import MIN_SIGNAL_FEATURES, ColumnStatistics

SAMPLE_ELEMENTS = 2**21
MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS = 200, 20_000
TAIL_FRACTION = 0.1  # the largest fraction of a column that can be extreme at each end
DISTINCT_FRACTION = 0.01  # more distinct values than this beyond a gap are a cluster
MIN_GAP = 3.0  # in ranges of the remaining values
MAX_TAIL_FACTOR = 5.0  # on `MIN_GAP`, for a heavy-tailed column
MIN_SUPPORT = 3  # values other than the median that a column needs for its range to be known
MAX_DROPPED_FRACTION = 0.1  # if more rows have extreme values, only those values are excluded


@dataclass(frozen=True)
class Bounds:
    """The limits beyond which a value is extreme. Both arrays have shape (n_features,)."""

    lower: Array
    upper: Array

    def find_extremes(self, chunk: Array) -> Array:
        """Return a mask that is True for the extreme values of `chunk`."""
        return np.asarray((chunk < self.lower) | (chunk > self.upper))

    def mask_extremes(self, chunk: Array) -> Array:
        """Return a copy of `chunk` with NaN for its extreme values."""
        return np.where(self.find_extremes(chunk), np.float32("nan"), chunk)


@dataclass(frozen=True)
class _MaskedMatrix:
    """A view of the matrix `values` in which extreme values are missing."""

    values: Any
    bounds: Bounds

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(self.values.dtype, np.float32)

    def __getitem__(self, rows: slice | Array) -> Array:
        return self.bounds.mask_extremes(to_dense(self.values[rows]))


@dataclass(frozen=True)
class Screening:
    """The result of `screen_rows`.

    Attributes
    ----------
    rows : Rows
        The rows to fit.
    extreme_indices : ndarray
        The indices of the input rows that have an extreme value.
    is_masked : bool
        Whether `rows` keeps those rows, with the extreme values missing.
    """

    rows: Rows
    extreme_indices: Array
    is_masked: bool = False


def screen_rows(values: Any, statistics: ColumnStatistics, bounds: Bounds) -> Screening:
    """Exclude the extreme values of the matrix `values`, and rows whose values are all missing."""
    rows = Rows(values, is_complete=statistics.is_complete)
    has_extremes = bounds.find_extremes(np.stack([statistics.minimum, statistics.maximum])).any()
    if not has_extremes and (statistics.value_count == statistics.row_count).any():
        return Screening(rows, np.empty(0, int))
    is_extreme = np.concatenate([bounds.find_extremes(x).any(axis=1) for x in rows.iter_chunks()])
    extreme_indices = np.flatnonzero(is_extreme)
    is_masked = len(extreme_indices) > max(1, MAX_DROPPED_FRACTION * len(rows))
    is_kept = np.concatenate([apply_bounds(x, bounds, is_masked)[1] for x in rows.iter_chunks()])
    if is_masked:
        rows = Rows(_MaskedMatrix(values, bounds), is_complete=False)
    if not is_kept.all():
        rows = rows.subset(np.flatnonzero(is_kept))
    return Screening(rows, extreme_indices, is_masked)


def apply_bounds(chunk: Array, bounds: Bounds, masks_values: bool) -> tuple[Array, Array, Array]:
    """Return the values to fit, and masks of the rows to keep and of those with an extreme value.

    If `masks_values`, extreme values become missing, and only rows that mostly consist of them are
    dropped. Rows with no value are always dropped.
    """
    is_extreme, is_missing = bounds.find_extremes(chunk), np.isnan(chunk)
    if not (is_extreme.any() or is_missing.any()):
        return chunk, np.ones(len(chunk), bool), np.zeros(len(chunk), bool)
    extreme_counts, value_counts = is_extreme.sum(axis=1), (~is_missing).sum(axis=1)
    if masks_values:
        return bounds.mask_extremes(chunk), 2 * extreme_counts < value_counts, extreme_counts > 0
    return chunk, (extreme_counts == 0) & (value_counts > 0), extreme_counts > 0


def estimate_bounds(rows: Rows, categories: Categories | None = None) -> Bounds:
    """Estimate each column's `Bounds` from a sample of `rows`, which must have no infinity.

    The columns of `categories` have no extreme values.
    """
    sample_size = np.clip(SAMPLE_ELEMENTS // rows.n_features, MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS)
    sample = rows.sample(int(sample_size)).take()
    if not categories:
        return _estimate_sample_bounds(sample)
    lower, upper = np.full(rows.n_features, -np.inf), np.full(rows.n_features, np.inf)
    if len(columns := categories.get_numeric_columns(rows.n_features)):
        bounds = _estimate_sample_bounds(sample[:, columns])
        lower[columns], upper[columns] = bounds.lower, bounds.upper
    return Bounds(lower, upper)


def _estimate_sample_bounds(sample: Array) -> Bounds:
    ordered = np.array(sample.T, float, order="C")
    ordered.sort(axis=1)  # NaN sorts last
    counts = (~np.isnan(ordered)).sum(axis=1)
    median = ordered[np.arange(len(ordered)), np.maximum(counts - 1, 0) // 2]
    support = counts - (ordered == median[:, None]).sum(axis=1)
    distinct_counts = 1 + (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1)
    with np.errstate(all="ignore"):
        low, high, bounds = _estimate_column_bounds(ordered, counts[:, None], support[:, None])
        # A nearly constant column has no range of its own, so the widest range stands in for it.
        is_coarse = (distinct_counts <= 5) & (support <= TAIL_FRACTION * counts)
        is_sparse = is_coarse | (support < np.minimum(10, counts / 2))
        deviations = np.abs(ordered - median[:, None])
        deviations = deviations[deviations > 0]
        if not len(deviations):
            return bounds
        gap = MIN_GAP * np.max(high - low, where=~is_sparse, initial=np.median(deviations))
        sparse_bounds = Bounds(median - MAX_TAIL_FACTOR * gap, median + MAX_TAIL_FACTOR * gap)
        widened_bounds = Bounds(np.fmin(bounds.lower, low - gap), np.fmax(bounds.upper, high + gap))

    if sample.shape[1] >= MIN_SIGNAL_FEATURES:
        inliers = _select_bounds(is_sparse, sparse_bounds, bounds).mask_extremes(sample)
        if ColumnStatistics.from_chunk(inliers).has_common_scale:
            return _select_bounds(is_sparse, sparse_bounds, widened_bounds)
    is_nearly_constant = is_coarse & (support <= np.maximum(DISTINCT_FRACTION * counts, 2))
    return _select_bounds(is_nearly_constant, sparse_bounds, bounds)


def _select_bounds(condition: Array, if_true: Bounds, if_false: Bounds) -> Bounds:
    return Bounds(
        np.where(condition, if_true.lower, if_false.lower),
        np.where(condition, if_true.upper, if_false.upper),
    )


def _estimate_column_bounds(
    ordered: Array, counts: Array, support: Array
) -> tuple[Array, Array, Bounds]:
    """Return each column's least and greatest inlier, and the bounds from that column alone.

    Parameters
    ----------
    ordered : ndarray of shape (n_features, n_samples)
        Each column's values, ascending.
    counts, support : ndarray of shape (n_features, 1)
        The number of non-missing values, and of those that differ from the median.
    """
    # Each tail runs outward from its quantile, padded with its last value. The lower is negated.
    last = np.maximum(counts - 1, 0)
    tail_sizes = np.minimum(np.ceil(TAIL_FRACTION * counts).astype(int), last // 2)
    depths = np.maximum(tail_sizes - np.arange(tail_sizes.max() + 1), 0)
    upper_tail = np.take_along_axis(ordered, last - depths, axis=1)
    lower_tail = -np.take_along_axis(ordered, depths, axis=1)
    central_range = upper_tail[:, :1] + lower_tail[:, :1]
    tail_arguments = central_range, support - depths, np.maximum(DISTINCT_FRACTION * counts, 3)
    # A sparse column's range is in one tail, so each end is measured from the other's inliers.
    high, _ = _find_last_inlier(upper_tail, -lower_tail[:, :1], *tail_arguments)
    negated_low, lower_gap = _find_last_inlier(lower_tail, -high, *tail_arguments)
    high, upper_gap = _find_last_inlier(upper_tail, -negated_low, *tail_arguments)
    low, high = -negated_low[:, 0], high[:, 0]
    return low, high, Bounds(low - lower_gap[:, 0], high + upper_gap[:, 0])


def _find_last_inlier(
    tail: Array, origin: Array, central_range: Array, support: Array, max_distinct: Array
) -> tuple[Array, Array]:
    """Return each column's last value before an extreme gap, and the least gap that is extreme.

    Parameters
    ----------
    tail : ndarray of shape (n_features, tail_size)
        Each column's largest values, ascending.
    origin : ndarray of shape (n_features, 1)
        The opposite end of each column's range.
    central_range : ndarray of shape (n_features, 1)
        The distance between the starts of the two tails.
    support : ndarray of shape (n_features, tail_size)
        The number of values, up to each of `tail`, that differ from the median.
    max_distinct : ndarray of shape (n_features, 1)
        The most distinct values that can be extreme.
    """
    # Gaps in legitimate data are wider the heavier the tail, and the fewer the values.
    tail_factor = np.nan_to_num(1 + (tail - tail[:, :1]) / central_range, nan=1)
    min_gaps = MIN_GAP * np.minimum(tail_factor, MAX_TAIL_FACTOR) * (tail - origin)
    min_gaps *= 1 + 20 / support
    min_gaps[(support < MIN_SUPPORT) | ~(min_gaps > 0)] = np.inf
    gaps = np.diff(tail, axis=1, append=tail[:, -1:])
    distinct_beyond = np.cumsum(gaps[:, ::-1] > 0, axis=1)[:, ::-1]
    is_last_inlier = (gaps > min_gaps) & (distinct_beyond <= max_distinct)
    is_last_inlier[:, -1] = True
    index = is_last_inlier.argmax(axis=1, keepdims=True)
    return np.take_along_axis(tail, index, axis=1), np.take_along_axis(min_gaps, index, axis=1)
