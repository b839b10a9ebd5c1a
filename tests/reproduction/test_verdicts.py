from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from thesis_ae.reproduction.claims import judge_results
from thesis_ae.reproduction.comparisons import (
    Outcome,
    compare_cells,
    compare_samples,
    compare_with_margin,
)
from thesis_ae.reproduction.experiment import Cell, ExperimentResult, Grid
from thesis_ae.reproduction.experiments import EXPERIMENTS
from thesis_ae.reproduction.methods import Setup
from thesis_ae.reproduction.significance import Noise, adjust_holm, pool_noise
from thesis_ae.reproduction.timing import count_epochs_to_error, select_timed_runs
from thesis_ae.reproduction.verdicts import (
    Claim,
    compute_holm_intervals,
    decide_verdict,
    judge_claim,
)

OUTCOMES = dict(zip("+-?tr", Outcome, strict=True))


@pytest.fixture
def make_cell(make_record):
    def make_cell(*values, dataset="square-room", noise=None):
        return Cell("row", "column", dataset, None, runs=[*map(make_record, values)], noise=noise)

    return make_cell


@pytest.fixture
def judge(make_record):
    def judge(names, get_runs):
        """Return the judgements by claim, with the runs that `get_runs(cell)` returns."""
        results = []
        for name in names:
            grid = Grid(EXPERIMENTS[name].build_cells(Setup("full")))
            for cell in grid.cells:
                cell.runs = get_runs(cell)
            results.append(ExperimentResult(EXPERIMENTS[name], Setup("full"), grid))
        judge_results(results)
        return {j.claim.text: j for result in results for j in result.judgements}

    return judge


def get_outcome(comparison):
    judgement = judge_claim(Claim("", {"table": lambda grid: [comparison]}), {"table": None})
    return judgement.outcomes[0][0]


@pytest.mark.parametrize(
    ("outcomes", "required_count", "expected"),
    [
        ("++?", None, "supported"),
        ("+trr", None, "supported"),
        ("++??", None, "inconclusive"),
        ("--?", None, "contradicted"),
        ("-?", None, "inconclusive"),
        ("----+", None, "mixed"),
        ("tr", None, "inconclusive"),
        ("rr", None, "not run"),
        ("+++-", 3, "supported"),
        ("++rr", 3, "inconclusive"),
        ("--??", 3, "contradicted"),
        ("-rrr", 3, "inconclusive"),
        ("--+?", 3, "mixed"),
    ],
)
def test_verdict_rule(outcomes, required_count, expected):
    assert decide_verdict([OUTCOMES[code] for code in outcomes], required_count) == expected


@given(st.lists(st.sampled_from(Outcome)), st.none() | st.integers(1, 4))
def test_claim_with_a_supporting_comparison_is_never_contradicted(outcomes, required_count):
    assert decide_verdict([Outcome.FOR, *outcomes], required_count) != "contradicted"


def test_interval_matches_scipy():
    first, second = [9.0, 10.0, 11.5], [12.0, 14.0]
    logs = [list(np.log(values)) for values in (first, second)]
    interval = compare_samples("", [first], [second], pool_noise(logs)).compute_interval(0.05)
    assert interval == pytest.approx(np.exp(stats.ttest_ind(*logs).confidence_interval()))


@given(st.lists(st.floats(-0.4, 0.4), min_size=1, max_size=8))
def test_holm_intervals_agree_with_adjusted_p_values(log_ratios):
    noise = Noise(0.1, 7)
    comparisons = [compare_samples("", [[np.exp(x)] * 2], [[1, 1]], noise) for x in log_ratios]
    p_values = adjust_holm([2 * stats.t.sf(abs(x) / 0.1, 7) for x in log_ratios])
    intervals = compute_holm_intervals(comparisons).values()
    assert [not lower <= 1 <= upper for lower, upper in intervals] == [p < 0.05 for p in p_values]


@pytest.mark.parametrize(
    ("noise", "expected"),
    [(Noise(0.0005, 10), "For"), (Noise(0.1, 10), "Undecided"), (None, "Undecided")],
)
def test_gap_is_judged_against_the_pooled_noise(noise, expected, make_cell):
    assert get_outcome(compare_cells(make_cell(59.28, noise=noise), make_cell(65.14))) == expected


@pytest.mark.parametrize(
    ("error", "dataset", "expected"),
    [(105, "arm-2d", "For"), (105, "mnist", "Against"), (110, "arm-2d", "Undecided")],
)
def test_non_inferiority_margin(error, dataset, expected, make_cell):
    cell = make_cell(error, dataset=dataset, noise=Noise(0.005, 10))
    assert get_outcome(compare_with_margin(cell, make_cell(100))) == expected


def test_shared_runs_count_once_in_the_noise(recorded):
    cells = recorded["table_3_4"].grid.get_row("square-room")
    variances = [np.var(np.log(cell.values), ddof=1) for cell in cells]
    assert [len(cell.runs) for cell in cells] == [3] * 5
    noise = recorded["figure_4_8"].grid.cells[0].noise
    assert (noise.std, noise.degrees_of_freedom) == pytest.approx((np.mean(variances) ** 0.5, 10))


def test_each_claim_has_one_verdict_for_each_protocol(recorded):
    judgements = {
        id(judgement): (judgement.claim.text, judgement.protocol)
        for result in recorded.values()
        for shipped in result.shipped
        for judgement in shipped.judgements
    }
    assert len(set(judgements.values())) == len(judgements) == 2 * 16 + 7


def test_half_scale_rows_count_in_no_verdict(judge, make_record):
    def get_runs(cell):
        return [make_record(10), make_record(11)] if cell.dataset.endswith("half") else []

    assert {j.verdict for j in judge(["table_3_4"], get_runs).values()} == {"not run"}


@pytest.mark.parametrize(("best", "expected"), [(99, "inconclusive"), (50, "contradicted")])
def test_alopex_is_judged_only_if_it_trained(best, expected, judge, make_record):
    def get_runs(cell):
        error = 30 if cell.column == "alopex" else 3
        fields = {"recipe": cell.recipe.as_dict(), "stage": {"curve": [100, best]}}
        return [make_record(error * factor, **fields) for factor in (1, 1.01)]

    judgement = judge(["teli_figure_1", "teli_table_1"], get_runs)["Alopex alone matches Hinton"]
    assert (judgement.verdict, len(judgement.outcomes)) == (expected, 3)
    assert judgement.agrees_with_paper is (True if best == 50 else None)


@pytest.mark.parametrize(("alone", "expected"), [(True, "supported"), (False, "contradicted")])
def test_scg_10_replaces_scg_without_a_comparable_time(alone, expected, judge, make_record):
    def get_runs(cell):
        seconds = {"scg": 10, "scg-10": 1000}.get(cell.column, 100)
        stage = {"alone": alone or cell.column != "scg"}
        return [make_record(3, seconds=seconds * factor, stage=stage) for factor in (1, 1.1)]

    judgement = judge(["teli_figure_2"], get_runs)["SCG is fastest"]
    assert judgement.verdict == expected
    assert ("scg-10" in judgement.evidence[0]) != alone


def test_times_come_from_the_machine_that_covers_most_cells(make_cell, make_record):
    on_a, on_b = make_record(1), make_record(2, stage={"machine": "b"})
    shared = make_record(3, stage={"alone": False})
    cells = [replace(make_cell(), runs=runs) for runs in ([on_a, shared], [on_b] * 3 + [on_a])]
    assert [cell.runs for cell in select_timed_runs(cells)] == [[on_a], [on_a]]


@given(slowdown=st.floats(0.1, 10))
def test_time_in_epochs_is_independent_of_machine_speed(slowdown, make_record):
    stage = {"curve": [9, 7, 5], "times": [slowdown * seconds for seconds in (1, 11, 21)]}
    record = make_record(1, seconds=5 * slowdown, stage=stage)
    assert [count_epochs_to_error(error, record) for error in (7, 1)] == pytest.approx([1.5, 2.5])
