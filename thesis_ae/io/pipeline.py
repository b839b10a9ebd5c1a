"""Applies a model to a stream of batches, on all CPU cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice

import numpy as np
from numpy.typing import ArrayLike

from thesis_ae.data.types import Array
from thesis_ae.model.network import Network
from thesis_ae.model.trained_model import TrainedModel

MAX_THREADS = 8  # each holds a batch in memory, and one thread reads and writes for all
_MAX_FLOAT32_INPUT = 1e12  # leaves room for the layers' gain and for squaring


class _Float32Network(Network):
    def encode(self, rows: ArrayLike) -> Array:
        return super().encode(_to_float32(rows))

    def decode(self, codes: ArrayLike) -> Array:
        outputs = super().decode(_to_float32(codes))  # the columns are unscaled in the codes' type
        return outputs.astype(np.promote_types(outputs.dtype, np.asarray(codes).dtype), copy=False)


def _to_float32(values: ArrayLike) -> Array:
    x = np.asarray(values)
    is_safe = x.dtype == np.float64 and x.size and max(x.max(), -x.min()) < _MAX_FLOAT32_INPUT
    return x.astype(np.float32) if is_safe else x


def with_float32_network(model: TrainedModel) -> TrainedModel:
    """Return `model` with a network that computes in float32, as it did in training.

    The columns are still scaled in float64. It is about twice as fast on float64 data.
    """
    return replace(model, network=_Float32Network(model.network.layers))


def map_batches[T, R](function: Callable[[T], R], batches: Iterable[T]) -> Iterator[R]:
    """Yield `function` of each batch in order, with a bounded number of batches in memory."""
    batches = iter(batches)
    first_batches = list(islice(batches, 2))
    if len(first_batches) < 2:
        yield from map(function, first_batches)
        return
    from threadpoolctl import threadpool_limits

    # The layers are too small for BLAS's own threads to help, and NumPy releases the GIL.
    n_threads = min(os.process_cpu_count() or 1, MAX_THREADS)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(n_threads) as executor:
        yield from executor.map(function, chain(first_batches, batches), buffersize=n_threads + 1)
