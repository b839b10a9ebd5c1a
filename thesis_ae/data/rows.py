"""The in-memory `DataSource`, which also has random access."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from thesis_ae.data.categories import Categories
from thesis_ae.data.matrix import to_dense
from thesis_ae.data.scaling import Scaling
from thesis_ae.data.source import CHUNK_ELEMENTS, RowStream
from thesis_ae.data.types import Array


@dataclass(frozen=True)
class Rows:
    """A view of a matrix that keeps its dtype, and is converted one chunk at a time.

    The represented numbers are ``scaling.transform(categories.expand(values[index])) * scale``.

    Parameters
    ----------
    values : ndarray, memory map, CSR matrix or ColumnMatrix of shape (n_samples, n_features)
        NaN marks a missing value.
    scale : float, default=1.0
        A factor that training applies on the device, so that uint8 data stays uint8 there.
    scaling : Scaling, default=None
        Applied on the host.
    index : ndarray of shape (n_selected,), default=None
        The selected rows of `values`. None selects all.
    is_complete : bool, default=None
        Whether no value is missing, if the caller knows. None costs a pass over `values`.
    categories : Categories, default=Categories()
        The columns of `values` that hold indices. Their one-hot units count as features.
    stream : RowStream, default=None
        All rows of the table that these are a sample of. Minibatches are drawn from it.
    """

    values: Any
    scale: float = 1.0
    scaling: Scaling | None = None
    index: Array | None = None
    is_complete: bool | None = None
    categories: Categories = field(default_factory=Categories)
    stream: RowStream | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0] if self.index is None else len(self.index))

    @property
    def n_features(self) -> int:
        return int(self.values.shape[1]) + self.categories.extra_unit_count

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype that `take` returns."""
        return np.dtype(np.float32 if self.scaling else self.values.dtype)

    def take(self, indices: slice | Array = slice(None)) -> Array:
        """Return the rows at `indices` as a dense array, with `scaling` but not `scale` applied."""
        values = self.values[indices if self.index is None else self.index[indices]]
        units = self.categories.expand(to_dense(values))
        return np.asarray(self.scaling.transform(units), self.dtype) if self.scaling else units

    def subset(self, indices: Array) -> Rows:
        """Return a view of the rows at `indices`."""
        index = indices if self.index is None else self.index[indices]
        return replace(self, index=index, stream=None)

    def head(self, row_count: int) -> Rows:
        """Return a view of the first `row_count` rows."""
        return self if row_count >= len(self) else self.subset(np.arange(row_count))

    def sample(self, row_count: int) -> Rows:
        """Return a view of at most `row_count` random rows, in order. The seed is fixed."""
        if row_count >= len(self):
            return self
        indices = np.random.default_rng(0).choice(len(self), row_count, replace=False)
        return self.subset(np.sort(indices))

    def to_unscaled(self) -> Rows:
        """Return a view of the same rows as `values` has them, with indices for labels."""
        return replace(self, scaling=None, categories=Categories())

    def to_float32(self) -> Array:
        """Return all rows as one new array, with `scale` applied."""
        return np.multiply(self.take(), self.scale, dtype=np.float32)

    def iter_chunks(self) -> Iterator[Array]:
        """Yield consecutive rows as dense arrays, with `scaling` and `scale` applied."""
        for chunk in self._iter_stored_chunks():
            yield chunk if self.scale == 1 else np.multiply(chunk, self.scale, dtype=np.float32)

    def iter_centered(self, mean: Array) -> Iterator[Array]:
        """Yield float32 chunks minus `mean`, with 0 for missing values."""
        for chunk in self._iter_stored_chunks():
            centered = np.multiply(chunk, self.scale, dtype=np.float32)
            centered -= mean
            yield np.nan_to_num(centered, copy=False) if self.has_missing_values else centered

    def _iter_stored_chunks(self) -> Iterator[Array]:
        chunk_size = max(1, CHUNK_ELEMENTS // self.n_features)
        for start in range(0, len(self), chunk_size):
            yield self.take(slice(start, start + chunk_size))

    @cached_property
    def has_missing_values(self) -> bool:
        """Whether `values` has a NaN, regardless of `index`, so that subsets share a graph."""
        if self.is_complete is not None:
            return not self.is_complete
        if self.values.dtype.kind != "f":
            return False
        return any(np.isnan(chunk.min()) for chunk in Rows(self.values).iter_chunks())

    @property
    def fill_values(self) -> Array:
        """The network's input for a missing value in each column."""
        return self.scaling.fill_values if self.scaling else self.mean

    @cached_property
    def mean(self) -> Array:
        """The mean of each column's non-missing values, in float32."""
        total, count = np.zeros((2, self.n_features))
        accumulator_dtype = np.uint32 if self.dtype == np.uint8 else np.float64
        for chunk in self._iter_stored_chunks():
            if self.has_missing_values:
                total += np.nansum(chunk, axis=0, dtype=np.float64)
                count += (~np.isnan(chunk)).sum(axis=0)
            else:
                total += chunk.sum(axis=0, dtype=accumulator_dtype)
                count += len(chunk)
        return np.asarray(total * self.scale / np.maximum(count, 1), np.float32)
