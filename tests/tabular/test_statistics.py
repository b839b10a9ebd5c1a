from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import datasets

from thesis_ae.data.rows import Rows
from thesis_ae.tabular.statistics import compute_statistics

SHAPES = st.tuples(st.integers(1, 40), st.integers(1, 4))


@given(
    arrays(float, SHAPES, elements=st.sampled_from([np.nan, -3.0, 0.0, 0.1, 7.0, 1e9])),
    st.integers(1, 9),
)
def test_merged_chunks_match_pandas(values, chunk_size):
    values = np.column_stack([values, np.arange(len(values))])
    chunks = np.split(values, range(chunk_size, len(values), chunk_size))
    actual = compute_statistics(SimpleNamespace(iter_chunks=lambda: iter(chunks)))
    frame = pd.DataFrame(values)
    expected = {
        "value_count": frame.count(),
        "minimum": frame.min(),
        "maximum": frame.max(),
        "minimum_count": (frame == frame.min()).sum(),
        "maximum_count": (frame == frame.max()).sum(),
        "mean": frame.mean().fillna(0),
        "std": frame.std(ddof=0).fillna(0),
    }
    for name, value in expected.items():
        np.testing.assert_allclose(getattr(actual, name), value, atol=1e-6, err_msg=name)


@given(
    arrays(
        float, SHAPES, elements=st.floats(-1e150, 1e150).filter(lambda x: not 0 < abs(x) < 1e-150)
    ),
    st.booleans(),
    st.sampled_from(["squared_error", "cross_entropy"]),
)
def test_scaling_round_trips(values, is_shared, loss):
    scaling = compute_statistics(Rows(values)).create_scaling(is_shared, loss)
    scaled = scaling.transform(values)
    assert np.abs(scaled).max() < 100
    assert loss == "squared_error" or 0 <= scaled.min() <= scaled.max() <= 1
    tolerance = 1e-5 * np.abs(values).max()
    np.testing.assert_allclose(scaling.inverse_transform(scaled), values, atol=tolerance)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("digits", True), ("wine", False), ("breast_cancer", False), ("iris", False)],
)
def test_only_columns_with_one_unit_have_a_common_scale(name, expected):
    values = getattr(datasets, f"load_{name}")().data
    assert compute_statistics(Rows(values)).has_common_scale == expected
