"""The validation split, which keeps dependent rows on one side."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from thesis_ae.data.rows import Rows
from thesis_ae.data.types import Array
from thesis_ae.errors import UserError
from thesis_ae.tabular.duplicates import group_near_duplicates, label_by_first_occurrence

MAX_VALIDATION_ROWS = 5000
MIN_WARM_START_ROWS = 5  # fewer unseen validation rows give no usable error
MIN_SERIES_ROWS = 40
MAX_BLOCK_COUNT = 10
SERIES_SAMPLE_ELEMENTS = 2**20

SPLIT_NOTES = {
    "near_duplicates": "Many rows have near-duplicates, so each set of them was kept on one side "
    "of the validation split.",
    "blocks": "Consecutive rows are alike, as in a time series, so contiguous blocks spread "
    "through the data were held out for validation.",
    "groups": "Whole groups were held out for validation.",
}


@dataclass(frozen=True)
class Split:
    """The result of `split_rows`.

    Attributes
    ----------
    kind : {"rows", "near_duplicates", "blocks", "groups", "given"}
        The unit that was held out, or "given" for the user's validation rows.
    train_indices, validation_indices : ndarray
        Disjoint. A held-out row that resembles a training row is in neither.
    validation_units : ndarray of shape (n_validation,) or None
        The label of each validation row's unit. None if the rows are independent.
    distinct_count : int
        The number of rows, with each set of duplicates or near-duplicates counted once.
    """

    kind: str
    train_indices: Array
    validation_indices: Array
    validation_units: Array | None
    distinct_count: int


def check_groups(groups: Any, row_count: int) -> Array:
    """Return the array-like `groups` as a sortable array, which must have `row_count` labels."""
    labels = np.asarray(groups)
    if labels.shape != (row_count,):
        raise UserError(f"`groups` has shape {labels.shape}, but the data has {row_count:,} rows.")
    return labels.astype(np.dtypes.StringDType()) if labels.dtype.kind == "O" else labels


def split_rows(
    rows: Rows,
    row_hashes: Array,
    seed: int,
    groups: Array | None = None,
    was_trained: Array | None = None,
    was_validation: Array | None = None,
) -> Split:
    """Split `rows` so that the validation error estimates the error on new rows.

    Parameters
    ----------
    rows : Rows
        Scaled rows, in their original order.
    row_hashes : ndarray of shape (n_samples,)
    seed : int
    groups : ndarray of shape (n_samples,), default=None
        Rows with equal labels are on the same side.
    was_trained, was_validation : ndarray of shape (n_samples,), default=None
        For a warm start, masks of the rows that earlier fits trained on and held out. The
        validation set is then empty if too few rows are independent of the former.
    """
    rng = np.random.default_rng(seed)
    exact_labels, first_indices = label_by_first_occurrence(row_hashes)
    leaders = group_near_duplicates(rows.subset(first_indices))
    duplicate_labels = leaders[exact_labels]
    distinct_indices = first_indices[leaders == np.arange(len(leaders))]
    kind = "near_duplicates" if len(distinct_indices) < len(first_indices) else "rows"
    if groups is not None:
        groups = np.unique(groups, return_inverse=True)[1]
        if groups.min() == groups.max():
            raise UserError("`groups` has one distinct value, so no group can be held out.")
        kind = "groups"
    elif _is_series(rows.subset(distinct_indices)):
        kind = "blocks"
    units = duplicate_labels if groups is None else groups

    is_new, is_held_out = np.ones(len(rows), bool), np.zeros(len(rows), bool)
    if was_trained is not None and was_validation is not None:
        is_unseen = ~np.isin(units, units[was_trained])
        is_held_out = is_unseen & np.isin(units, units[was_validation])
        is_new = is_unseen & ~is_held_out
    if kind == "blocks":
        units, is_selected, is_margin = _select_blocks(duplicate_labels, is_new, rng)
    else:
        is_selected, is_margin = _select_units(units, is_new, rng), np.zeros(len(rows), bool)
    is_held_out |= is_selected

    is_validation = is_held_out & ~is_margin
    if kind == "groups":
        is_independent = is_validation & ~np.isin(duplicate_labels, duplicate_labels[~is_held_out])
        # If most rows recur in other groups, so will a new group's rows.
        if 2 * is_independent.sum() > is_validation.sum():
            is_validation = is_independent
    indices = np.flatnonzero(is_validation)
    if was_trained is not None and (len(indices) < MIN_WARM_START_ROWS or is_held_out.all()):
        indices, is_held_out = indices[:0], np.zeros(len(rows), bool)
    if kind != "rows":  # training monitors the first rows, which must represent every unit
        indices = rng.permutation(indices)[:MAX_VALIDATION_ROWS]
    validation_units = None if kind == "rows" else units[indices]
    return Split(
        kind, np.flatnonzero(~is_held_out), indices, validation_units, len(distinct_indices)
    )


def _get_validation_count(count: int) -> int:
    """Return a fifth of a small `count` and a tenth of a large one, leaving at least one."""
    return min(count // 5, max(200, count // 10)) or min(max(count - 1, 0), 1)


def _select_units(units: Array, is_eligible: Array, rng: np.random.Generator) -> Array:
    """Return a mask of the rows of randomly selected `units`, among the eligible rows."""
    sizes = np.bincount(units[is_eligible], minlength=units.max() + 1)
    count = min(_get_validation_count(int(np.count_nonzero(sizes))), MAX_VALIDATION_ROWS)
    # Labels follow the row order rather than the hashes, so rounding cannot change the split.
    order = rng.permutation(len(sizes))
    order = order[(sizes[order] > 0) & (2 * sizes[order] <= sizes.sum())]
    return np.isin(units, order[:count])


def _select_blocks(
    duplicate_labels: Array, is_eligible: Array, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Select one contiguous block of the eligible rows from each of several equal strata.

    Returns each row's stratum, a mask of the blocks, and a mask of their outer quarters. Those
    resemble the adjacent training rows, so they are neither trained on nor scored. Duplicates
    follow their first occurrence.
    """
    eligible_labels = np.unique(duplicate_labels[is_eligible])
    strata = np.zeros(duplicate_labels.max() + 1, int)
    is_selected, is_margin = np.zeros((2, len(strata)), bool)
    block_count = int(np.clip(len(eligible_labels) // 25, 1, MAX_BLOCK_COUNT))
    length = _get_validation_count(len(eligible_labels)) // block_count
    for index, labels in enumerate(np.array_split(eligible_labels, block_count)):
        start = rng.integers(len(labels) - length + 1)
        block = labels[start : start + length]
        strata[labels], is_selected[block] = index, True
        is_margin[block[: length // 4]] = is_margin[block[length - length // 4 :]] = True
    return strata[duplicate_labels], is_selected[duplicate_labels], is_margin[duplicate_labels]


def _is_series(rows: Rows) -> bool:
    """Return whether consecutive `rows` are much more alike than rows that are further apart.

    Rows that are only sorted by class are as alike at a lag of one block, and do not count.
    """
    row_count = len(rows)
    if row_count < MIN_SERIES_ROWS:
        return False
    rng, lag = np.random.default_rng(0), max(4, row_count // 50)
    pair_count = min(row_count - 2 * lag, max(100, SERIES_SAMPLE_ELEMENTS // rows.n_features), 2000)
    indices = np.sort(rng.choice(row_count - 2 * lag, pair_count, replace=False))
    lags = rng.integers(lag, 2 * lag, pair_count)  # one fixed lag could equal a period
    anchors = rows.take(indices)
    adjacent, lagged, random = (
        np.nansum(np.square(rows.take(others) - anchors), axis=1, dtype=float)
        for others in (indices + 1, indices + lags, rng.integers(row_count, size=pair_count))
    )
    # Medians, because the few pairs that span two classes would dominate the means.
    # The threshold allows for their sampling error.
    is_drifting = np.median(adjacent) < (0.8 - 2.5 / pair_count**0.5) * np.median(lagged)
    return bool(is_drifting and adjacent.mean() < 0.5 * random.mean())
