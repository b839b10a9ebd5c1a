import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn import datasets

from thesis_ae.data.rows import Rows
from thesis_ae.tabular.extremes import estimate_bounds, screen_rows
from thesis_ae.tabular.statistics import compute_statistics

pytestmark = pytest.mark.filterwarnings("error")
RNG = np.random.default_rng(0)
TABLES = {
    "normal": RNG.normal(20, 3, (300, 6)),
    "small": RNG.normal(20, 3, (15, 6)),
    "binary": RNG.integers(2, size=(300, 6)) * 1.0,
    "lognormal": RNG.lognormal(0, 1.5, (2000, 20)),
    "zero-inflated": RNG.lognormal(0, 1, (2000, 20)) * (RNG.random((2000, 20)) < 0.03),
    "counts": RNG.negative_binomial(0.1, 1 / (1 + RNG.lognormal(0, 1, 200)), (1000, 200)) * 1.0,
    "incomplete": np.where(RNG.random((300, 6)) < 0.3, np.nan, RNG.normal(size=(300, 6))),
    "distant cluster": RNG.normal(size=(400, 6)) + 50 * (np.arange(400) >= 380)[:, None],
    "rare fee": np.column_stack([RNG.random((400, 5)), 500 * (np.arange(400) % 20 == 1)]),
    "digits": datasets.load_digits().data,
    "breast cancer": datasets.load_breast_cancer().data,
}


def screen(values):
    return screen_rows(values, compute_statistics(Rows(values)), estimate_bounds(Rows(values)))


@pytest.mark.parametrize("name", TABLES)
def test_legitimate_data_has_no_extremes(name):
    assert not len(screen(TABLES[name]).extreme_indices)


def test_few_rows_of_columns_with_many_units_have_no_extremes():
    values = np.arange(8.0)[:, None] * np.logspace(0, 6, 200)
    assert not len(screen(values).extreme_indices)


def test_spam_has_no_extremes(real_data):
    assert not len(screen(pd.read_csv(real_data / "tables/spam.csv").values).extreme_indices)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("sentinel", [-9999, 99999, -1.7e308])
@pytest.mark.parametrize("columns", [slice(None), 0])
def test_sentinel_row_or_value_is_excluded(name, sentinel, columns):
    values = TABLES[name].copy()
    values[7, columns] = sentinel
    screening = screen(values)
    assert screening.extreme_indices.tolist() == [7]
    np.testing.assert_array_equal(screening.rows.take(), np.delete(values, 7, axis=0))


@pytest.mark.parametrize(("name", "count"), [("normal", 1), ("normal", 3), ("digits", 30)])
def test_sentinels_in_a_constant_column_are_excluded(name, count):
    values = np.column_stack([TABLES[name], np.zeros(len(TABLES[name]))])
    values[:count, -1] = -9999
    assert screen(values).extreme_indices.tolist() == list(range(count))


def test_several_sentinels_at_both_ends_are_excluded():
    values = TABLES["normal"].copy()
    values[:15, 2], values[15, 2], values[16, 2], values[17] = -999, -9999, 999, values[17] * 1000
    assert screen(values).extreme_indices.tolist() == list(range(18))


def test_sentinel_outside_the_sample_is_found_in_a_sparse_matrix():
    values = sparse.random_array((100_000, 40), density=0.02, format="lil", rng=0)
    values[[5, 77_777], [3, 9]] = -9999
    assert screen(values.tocsr()).extreme_indices.tolist() == [5, 77_777]


def test_sentinels_in_many_rows_become_missing_values():
    is_sentinel = np.random.default_rng(1).random((2000, 20)) < 0.02
    screening = screen(np.where(is_sentinel, -9999, TABLES["lognormal"]))
    expected = np.where(is_sentinel, np.nan, TABLES["lognormal"])
    np.testing.assert_array_equal(screening.rows.take(), expected)


@given(
    arrays(
        float,
        st.tuples(st.integers(1, 30), st.sampled_from([1, 3, 32])),
        elements=st.sampled_from([np.nan, 0.0, 1.0, 2.0, -9999.0, 1e300]),
    )
)
def test_screening_leaves_rows_and_none_is_empty(values):
    values[0, 0] = 1
    kept = screen(values).rows.take()
    assert len(kept)
    assert not np.isnan(kept).all(axis=1).any()
