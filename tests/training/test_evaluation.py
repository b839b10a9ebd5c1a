import numpy as np
import pytest

from thesis_ae.data.rows import Rows
from thesis_ae.model.network import Layer
from thesis_ae.training import evaluation

LAYER = Layer(np.arange(6, dtype=np.float32).reshape(3, 2), np.ones(2, np.float32), "linear")


@pytest.mark.parametrize(("max_bytes", "expected_reads"), [(0, 3), (6000, 2), (2**26, 0)])
def test_pinned_rows_give_the_same_result_and_are_not_read_again(
    max_bytes, expected_reads, device, monkeypatch
):
    monkeypatch.setattr(evaluation, "MAX_PINNED_BYTES", max_bytes)
    values = np.random.default_rng(0).random((1200, 3), np.float32)
    rows, reads, take = Rows(values), [], Rows.take
    encode = evaluation.compile_encoder([LAYER], rows, device)
    encode.pin(rows)
    monkeypatch.setattr(Rows, "take", lambda *arguments: reads.append(1) or take(*arguments))
    np.testing.assert_allclose(encode(rows), LAYER(values), rtol=1e-5)
    assert len(reads) == expected_reads
    np.testing.assert_allclose(encode(Rows(-values)), LAYER(-values), atol=1e-5)
