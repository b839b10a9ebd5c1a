"""Lays out an experiment's result as a table of strings, for any output format."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from thesis_ae.datasets import get_dataset_info, get_input_width
from thesis_ae.datasets.published import format_title
from thesis_ae.model.likelihoods import CROSS_ENTROPY, SQUARED_ERROR
from thesis_ae.reproduction.agreement import compute_agreements
from thesis_ae.reproduction.comparisons import MIN_ALOPEX_GAIN, is_untrained
from thesis_ae.reproduction.experiment import MINUTES, SQUARED_ERROR_UNIT, Cell, ExperimentResult
from thesis_ae.reproduction.timing import list_machines, ran_alone, select_timed_runs


@dataclass(frozen=True)
class Line:
    """A label, one value for each column, and the number or range of seeds behind the values."""

    label: str
    values: list[str]
    seeds: str = ""


@dataclass(frozen=True)
class Section:
    """The lines of one row of the experiment, and its baselines' errors by name."""

    name: str
    lines: list[Line]
    baselines: dict[str, str]


@dataclass(frozen=True)
class Table:
    """A laid-out result. `agreement` is a second table, with its header as the first row."""

    title: str
    columns: list[str]
    sections: list[Section]
    agreement: list[list[str]]
    notes: list[str]


def build_table(result: ExperimentResult) -> Table:
    """Return `result` with the published and the shipped values of each row."""
    experiment = result.experiment
    name = format_title(experiment.name)
    return Table(
        experiment.caption if name == experiment.name else f"{name}: {experiment.caption}",
        [experiment.column_labels.get(column, column) for column in result.grid.columns],
        [_build_section(result, row) for row in result.grid.rows],
        _build_agreement(result),
        list(filter(None, _list_notes(result))) if result.grid.cells else [],
    )


def list_shown_results(result: ExperimentResult) -> list[ExperimentResult]:
    """Return the results that a table is about: a trained one, or each protocol's shipped one."""
    return result.shipped if result.is_recorded else [result]


def _build_section(result: ExperimentResult, row: str) -> Section:
    cells = result.grid.get_row(row)
    published = [f"{cell.published:.2f}" if cell.published else "" for cell in cells]
    lines = [
        _build_line(
            f"{'ours' if result.is_recorded else 'shipped'}, {shipped.protocol or 'full'}",
            shipped.grid.get_row(row),
        )
        for shipped in reversed(result.shipped)
        if [cell.column for cell in shipped.grid.get_row(row)] == result.grid.columns
    ]
    # The published line is next to the full-scale lines, which are the ones that it compares with.
    position = 1
    if not result.is_recorded:
        lines.insert(0, _build_line(f"ours, {result.setup.scale}", cells))
        position = 1 if result.setup.scale == "full" else 2
    if any(published):
        lines.insert(position, Line(result.experiment.published_label, published))

    measure = CROSS_ENTROPY
    if result.experiment.unit == SQUARED_ERROR_UNIT:
        measure = SQUARED_ERROR
        lines += _build_teli_lines(result, cells)
    lines += _build_test_lines(result, row)
    # The baselines do not depend on the protocol.
    record = result.baselines.get(row)
    errors = {"mean image": record.mean_image, "PCA": record.pca} if record else {}
    return Section(row, lines, {name: f"{value[measure]:.2f}" for name, value in errors.items()})


def _build_line(label: str, cells: Sequence[Cell]) -> Line:
    counts = sorted({len(cell.runs) for cell in cells if cell.runs})
    seeds = "-".join(map(str, dict.fromkeys(counts[:1] + counts[-1:])))
    return Line(label, [_format_cell(cell) for cell in cells], seeds)


def _format_cell(cell: Cell) -> str:
    if not cell.runs:
        return "failed" if cell.failure else "not run"
    return f"{cell.mean:.2f}" + (f" ± {cell.std:.2f}" if len(cell.runs) > 1 else "")


def _format_mean(values: list[float], digits: int) -> str:
    return f"{statistics.fmean(values):.{digits}f}" if values else ""


def _build_teli_lines(result: ExperimentResult, cells: list[Cell]) -> list[Line]:
    pixel_count = get_input_width(cells[0].dataset, result.setup.scale)
    rmse = [[(value / pixel_count) ** 0.5 for value in cell.values] for cell in cells]
    seconds = [[run.training_seconds for run in cell.runs] for cell in select_timed_runs(cells)]
    return [
        Line("our RMSE per pixel", [_format_mean(values, 3) for values in rmse]),
        Line("our seconds", [_format_mean(values, 1) for values in seconds]),
    ]


def _build_test_lines(result: ExperimentResult, row: str) -> list[Line]:
    p_values: dict[str, dict[str, str]] = {}
    for test in result.experiment.compute_tests(result.grid):
        if test.row == row:
            label = f"p, {test.measure}: {test.first}"
            p_values.setdefault(label, {})[test.second] = f"{test.p:.2g}"
    return [
        Line(label, [by_column.get(column, "") for column in result.grid.columns])
        for label, by_column in p_values.items()
    ]


def _build_agreement(result: ExperimentResult) -> list[list[str]]:
    rows = [
        [
            agreement.row,
            shown.protocol or "",
            "" if agreement.rank_correlation is None else f"{agreement.rank_correlation:.2f}",
            f"{agreement.median_ratio:.3f}",
        ]
        for shown in reversed(list_shown_results(result))
        for agreement in compute_agreements(shown)
        if agreement.row in result.grid.rows
    ]
    header = ["ours against the paper's", "", "rank correlation", "median ratio"]
    return [header, *rows] if rows else []


def _list_notes(result: ExperimentResult) -> Iterator[str]:
    experiment, cells = result.experiment, result.grid.cells
    yield f"{experiment.unit.capitalize()}: mean ± standard deviation over seeds."
    yield experiment.note
    if result.setup.scale != "full":
        yield (
            f"The paper's values compare only with the shipped lines, which are at full scale. The "
            f"baselines are at {result.setup.scale} scale."
        )
    datasets = dict.fromkeys(cell.dataset for cell in cells)
    if inexact := [name for name in datasets if not get_dataset_info(name).exact]:
        yield (
            f"The paper does not fully specify {', '.join(inexact)}, so comparisons with its "
            "values are only indicative."
        )
    for shown in reversed(list_shown_results(result)):
        shown_cells = [cell for cell in shown.grid.cells if cell.row in result.grid.rows]
        if sentences := " ".join(_describe_runs(shown_cells, experiment.unit)):
            yield f"Under {shown.protocol}: {sentences}" if shown.protocol else sentences
    yield from dict.fromkeys(f"{c.row}: {c.failure.message}" for c in cells if c.failure)


def _describe_runs(cells: list[Cell], unit: str) -> Iterator[str]:
    records = [record for cell in cells for record in cell.runs]
    if not records:
        return
    if names := sorted({c.recipe.optimizer for c in cells if c.runs and c.recipe.epochs}):
        yield f"Fine-tuned by {', '.join(names)}."
    yield f"Run on {' and '.join(list_machines(records))}."
    if unit == MINUTES and not all(map(ran_alone, records)):
        yield "Some runs shared or changed machines, and their times count in no verdict."
    collapsed = [c for c in cells if any(record.status == "collapsed" for record in c.runs)]
    if collapsed:
        yield f"No better than the mean image on some seed: {_list_cells(collapsed)}."
    if untrained := list(filter(is_untrained, cells)):
        yield (
            f"Not tested, because Alopex lowered a stage's validation error by less than "
            f"{MIN_ALOPEX_GAIN:.0%}: {_list_cells(untrained)}."
        )


def _list_cells(cells: list[Cell]) -> str:
    return "; ".join(f"{cell.row} {cell.column}" for cell in cells)
