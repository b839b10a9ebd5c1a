import time

import numpy as np
import pytest

from thesis_ae.io.pipeline import MAX_THREADS, map_batches, with_float32_network
from thesis_ae.model.network import Layer, Network
from thesis_ae.model.trained_model import TrainedModel


def test_results_keep_their_order_and_few_batches_are_read_ahead():
    consumed = []

    def iter_batches():
        for index in range(50):
            consumed.append(index)
            yield index

    def negate(index):
        time.sleep(0.02 * (index == 0))  # the first batch finishes last
        return -index

    results = map_batches(negate, iter_batches())
    assert next(results) == 0
    assert len(consumed) <= MAX_THREADS + 2
    assert list(results) == list(range(-1, -50, -1))


@pytest.mark.parametrize("scale", [1, 1e60])
def test_float32_encoder_does_not_overflow(scale):
    weights, bias = np.float32([[1, 2], [3, 4]]), np.zeros(2, np.float32)
    model = TrainedModel(Network((Layer(weights, bias, "linear"),) * 2), {})
    X = np.array([[0.1, 0.2], [0.3, 0.7]]) * scale
    np.testing.assert_allclose(with_float32_network(model).transform(X), X @ weights, rtol=1e-6)
