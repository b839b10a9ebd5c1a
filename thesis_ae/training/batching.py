"""Minibatches, read by the graph from a shared buffer on the device."""

from collections.abc import Iterator

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from thesis_ae.backend.variables import set_buffer
from thesis_ae.data.rows import Rows
from thesis_ae.data.source import RowStream
from thesis_ae.data.types import Array
from thesis_ae.graphs.batch import Batch
from thesis_ae.graphs.variables import create_data

COPY_BYTES = 2**26  # the maximum size of the buffer if rows must be converted on the host
STREAM_BYTES = 2**23  # and if they are read from disk


def build_batch(raw: TensorVariable, weight: TensorVariable, template: Rows) -> Batch:
    """Return a batch of values that are stored as in `template`, with missing values imputed."""
    x = raw.astype("float32") * create_data("scale", template.scale)
    if not template.has_missing_values:
        return Batch(x, x, weight)
    is_missing = pt.isnan(x)
    x = pt.where(is_missing, create_data("fill_values", template.fill_values), x)
    return Batch(x, x, weight, 1 - is_missing.astype("float32"))


class BatchLoader:
    """Shuffled minibatches of `rows`. The buffer holds all rows, or a chunk of `max_bytes`.

    Attributes
    ----------
    batch : Batch
        A function of the symbolic inputs `indices` and `batch.weight`.
    indices : TensorVariable of shape (batch_size,)
        Positions in `buffer`.
    """

    def __init__(self, rows: Rows, batch_size: int, max_bytes: float) -> None:
        self.rows = rows
        self.batch_size = batch_size = min(batch_size, len(rows))
        self.steps_per_epoch = -(-len(rows.stream or rows) // batch_size)
        row_bytes = rows.n_features * rows.dtype.itemsize
        max_bytes = min(max_bytes, COPY_BYTES) if rows.scaling else max_bytes
        max_bytes = min(max_bytes, STREAM_BYTES) if rows.stream else max_bytes
        self._holds_all_rows = len(rows) * row_bytes <= max_bytes and not rows.stream
        self._steps_per_chunk = max(1, int(max_bytes // (batch_size * row_bytes)))
        if not self._holds_all_rows:
            values = np.zeros((self._steps_per_chunk * batch_size, rows.n_features), rows.dtype)
        elif rows.scaling:  # padded, so that folds and subsets of one table share a program
            capacity = max(1024, 2 ** rows.values.shape[0].bit_length())
            padding = min(capacity, int(max_bytes // row_bytes)) - len(rows)
            values = np.pad(rows.take(), ((0, padding), (0, 0)))
        else:
            values = rows.take()
        self.buffer = create_data("rows", values, rows.dtype)
        self.indices = pt.vector("indices", dtype="int32", shape=(batch_size,))
        weight = pt.vector("weight", dtype="float32", shape=(batch_size,))
        raw = pt.specify_shape(self.buffer[self.indices], (batch_size, rows.n_features))
        self.batch = build_batch(raw, weight, rows)

    def iter_epoch(self, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
        """Yield values of `indices` and `batch.weight`, of shape (n_steps, batch_size).

        Each row in memory occurs once with weight 1. A pair is valid until the next one is
        requested, which may refill the buffer.
        """
        if self.rows.stream:
            yield from self._iter_stream(self.rows.stream, rng)
            return
        shape = (self.steps_per_epoch, self.batch_size)
        order = np.resize(rng.permutation(len(self.rows)), shape)  # real rows pad the last batch
        weight = (np.arange(order.size) < len(self.rows)).reshape(shape)
        if self._holds_all_rows:
            yield order, weight
            return
        for start in range(0, len(order), self._steps_per_chunk):
            chunk = order[start : start + self._steps_per_chunk]
            set_buffer(self.buffer, self.rows.take(np.resize(chunk, self.buffer.type.shape[0])))
            yield np.arange(chunk.size).reshape(chunk.shape), weight[start : start + len(chunk)]

    def _iter_stream(
        self, stream: RowStream, rng: np.random.Generator
    ) -> Iterator[tuple[Array, Array]]:
        indices = np.arange(self.buffer.type.shape[0]).reshape(-1, self.batch_size)
        buffers = stream.iter_buffers(rng, indices.size)
        for start in range(0, self.steps_per_epoch, len(indices)):
            set_buffer(self.buffer, next(buffers))
            own_indices = indices[: self.steps_per_epoch - start]
            yield own_indices, np.ones(own_indices.shape, bool)
