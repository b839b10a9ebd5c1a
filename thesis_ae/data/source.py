"""The interface of data that can be read sequentially."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from thesis_ae.data.types import Array

CHUNK_ELEMENTS = 2**22


class RowStream(Protocol):
    """Training rows that are read from disk in random order."""

    def __len__(self) -> int:
        """The number of rows in an epoch."""

    def iter_buffers(self, rng: np.random.Generator, row_count: int) -> Iterator[Array]:
        """Yield shuffled float32 arrays of shape (row_count, n_features), without end."""


class DataSource(Protocol):
    """A numeric table that is read one chunk at a time, so it need not fit in memory.

    `Rows` is the implementation in memory, and `DiskMatrix` the one on disk.
    """

    @property
    def n_features(self) -> int:
        """The number of columns."""

    def iter_chunks(self) -> Iterator[Array]:
        """Yield every row once, in order, starting from the first on each call.

        Yields
        ------
        ndarray of shape (n_chunk_rows, n_features)
            Dense and not empty, with NaN for missing values. The caller must not modify it.
        """
