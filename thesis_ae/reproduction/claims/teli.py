"""The hypotheses and conclusions of Teli's paper."""

import statistics
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from thesis_ae.model.likelihoods import SQUARED_ERROR
from thesis_ae.reproduction.comparisons import (
    compare_cells,
    compare_spreads,
    compare_with_margin,
    find_skip_reason,
)
from thesis_ae.reproduction.experiment import Cell, Grid
from thesis_ae.reproduction.experiments.teli import FIGURE_DATASETS, select_timed_cells
from thesis_ae.reproduction.timing import assign_time_noise
from thesis_ae.reproduction.verdicts import Claim, Comparisons

PRETRAINED_METHODS = "sd+scg", "alopex+scg", "rbm+scg"


def _use_all_tables(
    compare_row: Callable[[Grid, str], Comparisons],
) -> dict[str, Callable[[Grid], Comparisons]]:
    """Return a claim's sources. Table 1 repeats the figures' rows, which count once."""

    def compare_rows(grid: Grid) -> Comparisons:
        for row in grid.rows:
            for index, comparison in enumerate(compare_row(grid, row)):
                yield replace(comparison, identity=(row, index))

    return dict.fromkeys(("teli_table_1", *FIGURE_DATASETS), compare_rows)


def _get_validation_error(cell: Cell) -> float:
    return statistics.fmean(record.validation[SQUARED_ERROR] for record in cell.runs)


def _compare_best_with_hinton(methods: tuple[str, ...], grid: Grid, row: str) -> Comparisons:
    """Compare the one of `methods` that has the lowest validation error with Hinton's."""
    candidates = []
    for method in methods:
        if skipped := find_skip_reason(grid[row, method]):
            yield replace(skipped, label=f"{row} {method}")
        else:
            candidates.append(grid[row, method])
    if candidates:
        yield compare_with_margin(min(candidates, key=_get_validation_error), grid[row, "hinton"])


def _compare_pretrained_errors(grid: Grid, row: str) -> Comparisons:
    return (compare_cells(grid[row, method], grid[row, "scg"]) for method in PRETRAINED_METHODS)


def _compare_pretrained_spreads(grid: Grid, row: str) -> Comparisons:
    return (compare_spreads(grid[row, method], grid[row, "scg"]) for method in PRETRAINED_METHODS)


def _compare_total_times(grid: Grid, row: str) -> Comparisons:
    cells = select_timed_cells(grid, row)
    del cells["fast"]  # its seconds are few, and their relative noise would widen every interval
    assign_time_noise(list(cells.values()))
    scg = cells["scg"] if cells["scg"].runs else cells["scg-10"]
    for method in ("sd", "alopex", "sd+scg", "alopex+scg", "hinton"):
        yield compare_cells(scg, cells[method])


def _compare_alopex_on_faces(grid: Grid, row: str) -> Comparisons:
    methods = ("sd", "scg") if row == "olivetti" else ()
    return (compare_cells(grid[row, method], grid[row, "alopex"]) for method in methods)


def _define_hypothesis(text: str, *methods: str) -> Claim:
    sources = _use_all_tables(partial(_compare_best_with_hinton, methods))
    note = "Teli's own results did not confirm this hypothesis."
    return Claim(text, sources, is_confirmed_by_paper=False, note=note)


TELI_CLAIMS = [
    _define_hypothesis("Gradients alone, with no pre-training, match Hinton", "sd", "scg"),
    _define_hypothesis("Simpler pre-training, then SCG, matches Hinton", "sd+scg", "alopex+scg"),
    _define_hypothesis("Alopex alone matches Hinton", "alopex"),
    Claim("Pre-training helps", _use_all_tables(_compare_pretrained_errors)),
    Claim(
        "Pre-training reduces the variation between seeds",
        _use_all_tables(_compare_pretrained_spreads),
        note="The ratios are of standard deviations, with F intervals.",
    ),
    Claim(
        "SCG is fastest",
        _use_all_tables(_compare_total_times),
        note="Total seconds of training on one kind of CPU, as in the paper. Where scg has no "
        "comparable time, scg-10 stands in for it. Our methods' epochs come from one compute "
        "budget, so these ratios reflect that budget and the CPU, and not time to convergence.",
    ),
    Claim(
        "Alopex alone fails on the faces, unlike SD and SCG",
        {
            name: compare
            for name, compare in _use_all_tables(_compare_alopex_on_faces).items()
            if FIGURE_DATASETS.get(name, "olivetti") == "olivetti"
        },
    ),
]
