import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import datasets

from thesis_ae.data.rows import Rows
from thesis_ae.errors import UserError
from thesis_ae.tabular.duplicates import hash_rows
from thesis_ae.tabular.selection import is_significantly_lower
from thesis_ae.tabular.split import check_groups, split_rows


def split_values(values, seed=0, **arguments):
    return split_rows(Rows(values), hash_rows(Rows(values)), seed, **arguments)


def get_common_labels(split, labels):
    return set(labels[split.train_indices]) & set(labels[split.validation_indices])


@given(
    arrays(
        np.float32,
        st.tuples(st.integers(1, 60), st.integers(1, 4)),
        elements=st.sampled_from([0.0, -0.0, 1.0, 2.0]),
    ),
    st.integers(0, 9),
)
def test_duplicates_stay_on_one_side(values, seed):
    split = split_values(values, seed)
    train, validation = (
        set(map(tuple, values[indices].tolist()))
        for indices in (split.train_indices, split.validation_indices)
    )
    assert train
    assert not train & validation
    assert validation or len(train) == 1


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(
    ("group_count", "group_size", "n_features", "noise"),
    [
        (100, 5, 10, 0.003),
        (100, 5, 10, 0.1),
        (200, 2, 5, 0.02),
        (40, 50, 10, 0.02),
        (15, 10, 10, 0.01),
        (60, 3, 200, 0.2),
        (4000, 3, 20, 0.05),
    ],
)
def test_near_duplicates_stay_on_one_side(group_count, group_size, n_features, noise, shuffle):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(group_count), group_size)
    labels = rng.permutation(labels) if shuffle else labels
    values = rng.normal(size=(group_count, n_features))[labels]
    split = split_values(values + noise * rng.normal(size=values.shape))
    assert split.kind == "near_duplicates"
    assert not get_common_labels(split, labels)
    assert 0.08 < len(split.validation_indices) / len(labels) < 0.25


@pytest.mark.parametrize(
    "values",
    [
        *(np.random.default_rng(0).random((1000, n_features)) for n_features in (1, 2, 3, 50)),
        datasets.make_blobs(600, 10, centers=5, cluster_std=0.1, shuffle=False, random_state=0)[0],
        datasets.load_digits().data,
    ],
)
def test_independent_rows_are_split_individually(values):
    split = split_values(values)
    assert (split.kind, split.distinct_count) == ("rows", len(values))
    assert len(split.train_indices) + len(split.validation_indices) == len(values)


@pytest.mark.parametrize("noise", [0, 5])
def test_series_is_split_into_spread_blocks_with_margins(noise):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 8)).cumsum(axis=0) + noise * rng.normal(size=(2000, 8))
    split = split_values(values)
    indices = np.sort(split.validation_indices)
    assert split.kind == "blocks"
    assert np.count_nonzero(np.diff(indices) > 1) == 9
    assert set(indices // 200) == set(range(10))
    assert np.abs(indices[:, None] - split.train_indices).min() > 5
    assert split_values(rng.permutation(values)).kind == "rows"


@given(st.lists(st.sampled_from(["a", "b", 3, None]), min_size=4, max_size=50), st.integers(0, 9))
def test_groups_stay_on_one_side(labels, seed):
    labels = np.array([*labels, "a", "b"], object)
    values = np.random.default_rng(0).normal(size=(len(labels), 3))
    split = split_values(values, seed, groups=check_groups(labels, len(labels)))
    assert len(split.train_indices) >= len(split.validation_indices) > 0
    assert not get_common_labels(split, labels)


def test_invalid_groups_are_rejected():
    with pytest.raises(UserError, match=r"`groups` has shape \(2,\)"):
        check_groups([1, 2], 3)
    with pytest.raises(UserError, match="`groups` has one distinct value"):
        split_values(np.eye(3), groups=np.zeros(3, int))


@pytest.mark.parametrize("is_series", [False, True])
@given(st.integers(0, 300), st.integers(0, 9))
def test_warm_start_validates_only_on_unseen_rows(is_series, trained_count, seed):
    values = np.random.default_rng(0).normal(size=(300, 6))
    values = values.cumsum(axis=0) if is_series else values
    was_trained = np.arange(300) < trained_count
    split = split_values(values, seed, was_trained=was_trained, was_validation=np.zeros(300, bool))
    assert not was_trained[split.validation_indices].any()
    assert len(split.validation_indices) or trained_count > 250
    assert len(split.validation_indices) or len(split.train_indices) == 300


def test_replicates_do_not_make_a_gain_significant():
    units = np.repeat(np.arange(10), 50)
    errors = np.tile([0.5, 1.3], 5)[units]
    assert is_significantly_lower(errors, np.ones(500))
    assert not is_significantly_lower(errors, np.ones(500), units)
    assert is_significantly_lower(errors / 10, np.ones(500), units)
