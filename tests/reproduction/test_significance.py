import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from thesis_ae.reproduction.significance import (
    adjust_holm,
    compute_pairwise_t_tests,
    compute_std_ratio_interval,
)

# R's PlantGrowth data (Dobson 1983).
PLANTS = {
    "ctrl": [4.17, 5.58, 5.18, 6.11, 4.50, 4.61, 5.17, 4.53, 5.33, 5.14],
    "trt1": [4.81, 4.17, 4.41, 3.59, 5.87, 3.83, 6.03, 4.89, 4.32, 4.69],
    "trt2": [6.31, 5.12, 5.54, 5.50, 5.37, 5.29, 4.92, 6.15, 5.80, 5.26],
}


def test_pairwise_t_tests_match_r():
    expected = {("ctrl", "trt1"): 0.194, ("ctrl", "trt2"): 0.175, ("trt1", "trt2"): 0.013}
    assert compute_pairwise_t_tests(PLANTS) == pytest.approx(expected, abs=5e-4)


def test_two_groups_match_scipy():
    a, b = PLANTS["ctrl"], PLANTS["trt2"][:4]
    (p,) = compute_pairwise_t_tests({"a": a, "b": b, "not run": []}).values()
    assert p == pytest.approx(stats.ttest_ind(a, b).pvalue)


def test_groups_of_one_value_are_left_out():
    assert compute_pairwise_t_tests({"a": [1], "b": [2]}) == {}
    assert compute_pairwise_t_tests(PLANTS | {"once": [9.0]}) == compute_pairwise_t_tests(PLANTS)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=10))
def test_holm_lies_between_uncorrected_and_bonferroni(values):
    corrected = np.array(adjust_holm(values))
    assert (values <= corrected).all()
    assert (corrected <= np.minimum(1, len(values) * np.array(values))).all()
    assert (np.diff(corrected[np.argsort(values)]) >= 0).all()


def test_std_ratio_interval_has_nominal_coverage():
    rng = np.random.default_rng(0)
    ratios = rng.normal(0, 2, (4000, 3)).std(1, ddof=1) / rng.normal(size=(4000, 6)).std(1, ddof=1)
    lower, upper = compute_std_ratio_interval(ratios, [3, 6], 0.1)
    assert [np.mean(lower > 2), np.mean(upper < 2)] == pytest.approx([0.05, 0.05], abs=0.012)
