import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import OneHotEncoder

from thesis_ae.data.categories import MAX_LABELS, UNKNOWN, Categories, find_indices, select_labels


@given(st.lists(st.integers(0, 4), min_size=1, max_size=6).filter(any), st.integers(0, 99))
def test_expansion_matches_one_hot_encoding_and_collapses_back(counts, seed):
    rng = np.random.default_rng(seed)
    values = np.column_stack([rng.integers(n, size=9) if n else rng.normal(size=9) for n in counts])
    categories = Categories({i: tuple(range(n)) for i, n in enumerate(counts) if n})
    is_label = np.array(counts) > 0
    encoder = OneHotEncoder(categories=[list(range(n)) for n in counts if n], sparse_output=False)
    units = categories.expand(values)
    expected = np.hstack([values[:, ~is_label], encoder.fit_transform(values[:, is_label])])
    np.testing.assert_array_equal(units, expected)
    np.testing.assert_array_equal(categories.collapse(units), values)
    probabilities = categories.sum_units(categories.apply_softmax(500.0 * units))
    np.testing.assert_allclose(probabilities[:, is_label], 1, rtol=1e-6)


def test_missing_and_unknown_labels_have_defined_units():
    units = Categories({0: ("a", "b")}).expand(np.array([[np.nan], [UNKNOWN]]))
    np.testing.assert_array_equal(units, [[np.nan, np.nan], [0, 0]])


def test_labels_match_exactly_or_else_uniquely():
    values = ["Aa", "aa", "AA", " RED ", "7.0", 7, None, np.nan, "new", 1.0]
    indices = find_indices(["Aa", "aa", "red", 7, "True"], values)
    np.testing.assert_array_equal(indices, [0, 1, UNKNOWN, 2, 3, 3, np.nan, np.nan, UNKNOWN, 4])


def test_only_frequent_labels_of_thousands_are_kept():
    assert select_labels((i, 2 + i) for i in range(5000)) == tuple(range(5000 - MAX_LABELS, 5000))
    assert select_labels([*((str(i), 1) for i in range(5000)), ("x", 2), (None, 9)]) == ("x",)
