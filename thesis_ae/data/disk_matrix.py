"""Rows that are too many for memory, in a temporary file."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from thesis_ae.data.types import Array
from thesis_ae.system.paths import get_cache_directory

CHUNK_BYTES = 2**22


class DiskMatrix:
    """A `DataSource` that grows by `append`, and can be read in any order.

    The file has no name, so it is private and disappears with the process. It is in the cache
    directory, because the system's temporary directory may be held in memory. It is not mapped,
    because mapped pages count as the process's memory.
    """

    def __init__(self, n_features: int, dtype: Any) -> None:
        self.n_features, self.dtype, self._row_count = n_features, np.dtype(dtype), 0
        self._row_bytes = n_features * self.dtype.itemsize
        (directory := get_cache_directory()).mkdir(0o700, parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self._row_count

    def append(self, rows: Array) -> None:
        """Write `rows`, of shape (n_rows, n_features), after the others."""
        try:
            self._file.write(np.ascontiguousarray(rows, self.dtype).data)
            self._file.flush()
        except OSError as error:
            raise OSError(
                f"Cannot write a temporary copy of the rows to {get_cache_directory()}: "
                f"{error.strerror}. Set THESIS_AE_CACHE to a directory with more space."
            ) from error
        self._row_count += len(rows)

    def read(self, start: int, row_count: int) -> Array:
        """Return up to `row_count` rows from index `start`, as a read-only array."""
        data = os.pread(self._file.fileno(), row_count * self._row_bytes, start * self._row_bytes)
        return np.frombuffer(data, self.dtype).reshape(-1, self.n_features)

    def read_blocks(self, starts: Array, row_count: int) -> Array:
        """Return the concatenation of `read` at each of `starts`."""
        return np.concatenate([self.read(start, row_count) for start in starts.tolist()])

    def iter_chunks(self) -> Iterator[Array]:
        """Yield every row once, in order."""
        chunk_size = max(1, CHUNK_BYTES // self._row_bytes)
        return (self.read(start, chunk_size) for start in range(0, len(self), chunk_size))


@dataclass(frozen=True)
class LargeTable:
    """All rows of a table of which only a sample is in memory.

    Attributes
    ----------
    values : DiskMatrix
    sample_indices : ndarray
        The indices of the sample's rows, ascending. They form short runs of consecutive rows.
    groups : DiskMatrix or None
        One integer for each row, which identifies its group.
    """

    values: DiskMatrix
    sample_indices: Array
    groups: DiskMatrix | None = None
