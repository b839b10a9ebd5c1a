"""The parts of the report that are computed across experiments."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from thesis_ae.datasets import HALF_SCALE_DATASETS, THESIS_DATASETS
from thesis_ae.reproduction.comparisons import Outcome, get_margin
from thesis_ae.reproduction.experiment import (
    CROSS_ENTROPY_UNIT,
    SQUARED_ERROR_UNIT,
    Cell,
    ExperimentResult,
)
from thesis_ae.reproduction.verdicts import NO_NOISE_ESTIMATE, Judgement, Verdict

# A run is still falling if this last part of its epochs lowered its error by this much.
TAIL_FRACTION, MIN_TAIL_GAIN = 0.2, 0.002


@dataclass(frozen=True)
class PublishedCell:
    """A cell that has both runs and a published error, and the experiment that first shows it."""

    experiment_name: str
    cell: Cell
    published: float

    @property
    def excess(self) -> float:
        """Our mean error over the published one, minus 1."""
        return self.cell.mean / self.published - 1

    @property
    def curves(self) -> list[list[float]]:
        """The validation error by epoch of each seed's last fine-tuning."""
        return [record.stages[-1]["curve"] for record in self.cell.runs]

    @property
    def tail_gain(self) -> float:
        """The mean fraction by which the last epochs lowered the best validation error."""
        return statistics.fmean(
            1 - min(curve) / min(curve[: -max(1, round(TAIL_FRACTION * (len(curve) - 1)))])
            for curve in self.curves
        )

    @property
    def is_still_falling(self) -> bool:
        return self.tail_gain >= MIN_TAIL_GAIN


def list_shipped(results: Sequence[ExperimentResult], protocol: str) -> list[ExperimentResult]:
    """Return the shipped results of `results` under `protocol`."""
    return [
        shipped for result in results for shipped in result.shipped if shipped.protocol == protocol
    ]


def list_published_cells(results: Sequence[ExperimentResult], protocol: str) -> list[PublishedCell]:
    """Return each distinct cell under `protocol` that has a run and a published image error."""
    cells: dict[tuple[str, float], PublishedCell] = {}
    for result in list_shipped(results, protocol):
        for cell in result.grid.cells if result.experiment.unit == CROSS_ENTROPY_UNIT else ():
            if cell.runs and cell.published:
                entry = PublishedCell(result.experiment.name, cell, cell.published)
                cells.setdefault((cell.runs[0].key, cell.published), entry)
    return list(cells.values())


def summarize_errors(cells: Sequence[PublishedCell]) -> str:
    """Return sentences on how many of `cells` reach the thesis's errors, and which do not."""
    cells = [entry for entry in cells if entry.cell.dataset not in HALF_SCALE_DATASETS]
    if not cells:
        return "No cell with a published error has been run."
    above = [entry for entry in cells if entry.excess > get_margin(entry.cell.dataset)]
    totals = Counter(entry.cell.dataset for entry in cells)
    text = f"{len(cells) - len(above)} of {len(cells)} errors match or beat the thesis's"
    exceptions = [
        f"{count} of {totals[dataset]} on {dataset}, by up to "
        f"{max(entry.excess for entry in above if entry.cell.dataset == dataset):.1%}"
        for dataset, count in Counter(entry.cell.dataset for entry in above).items()
    ]
    return f"{text}. Higher: {'; '.join(exceptions)}." if exceptions else f"{text}."


def summarize_best_errors(cells: Sequence[PublishedCell]) -> str:
    """Return a sentence that gives our best and the thesis's best in each row of Table 3.4."""
    rows: dict[str, list[PublishedCell]] = {}
    for entry in cells:
        if entry.experiment_name == "table_3_4":
            rows.setdefault(entry.cell.row, []).append(entry)
    pairs = [
        f"{min(e.cell.mean for e in entries):.2f} against "
        f"{min(e.published for e in entries):.2f} on {row}"
        for row, entries in rows.items()
    ]
    return f"Table 3.4's best error is {', '.join(pairs)}." if pairs else ""


def summarize_missing_datasets(cells: Sequence[PublishedCell]) -> str:
    """Return a sentence that names the thesis's data sets with none of `cells`, or ""."""
    present = {entry.cell.dataset for entry in cells}
    missing = ", ".join(name for name in THESIS_DATASETS if name not in present)
    return f"No run, and so no verdict on errors, covers {missing}." if missing else ""


def summarize_verdicts(judgements: Sequence[Judgement]) -> str:
    """Return sentences that count the verdicts, and name the claims that have a clear one."""
    counts = Counter(judgement.verdict for judgement in judgements)
    parts = (f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
    sentences = [f"Of the thesis's {len(judgements)} claims: {', '.join(parts)}."]
    for verdict in (Verdict.SUPPORTED, Verdict.CONTRADICTED):
        if claims := [f"“{j.claim.text}”" for j in judgements if j.verdict == verdict]:
            sentences.append(f"{verdict.capitalize()}: {'; '.join(claims)}.")
    undecided = [t for j in judgements for outcome, t in j.outcomes if outcome is Outcome.UNDECIDED]
    if count := sum(text.endswith(NO_NOISE_ESTIMATE) for text in undecided):
        sentences.append(
            f"{count} of the {len(undecided)} undecided comparisons have no noise estimate, for "
            "lack of a second seed."
        )
    return " ".join(sentences)


def summarize_agreement(judgements: Sequence[Judgement]) -> str:
    """Return a sentence that counts the verdicts that agree with the paper's conclusions."""
    counts = Counter(judgement.agrees_with_paper for judgement in judgements)
    return (
        f"We agree with him on {counts[True]} of {len(judgements)} claims and disagree on "
        f"{counts[False]}. The other {counts[None]} are mixed, inconclusive or not run."
    )


def list_noise_rows(results: Sequence[ExperimentResult]) -> Iterator[list[str]]:
    """Yield the data set, protocol, pooled deviation and degrees of freedom of each estimate."""
    estimates = {
        (cell.dataset, shipped.protocol or "Teli's"): cell.noise
        for result in results
        for shipped in result.shipped
        for cell in shipped.grid.cells
        if cell.noise and shipped.judgements
        if shipped.experiment.unit in (CROSS_ENTROPY_UNIT, SQUARED_ERROR_UNIT)
    }
    for (dataset, protocol), noise in estimates.items():
        yield [dataset, protocol, f"{noise.std:.2%}", str(noise.degrees_of_freedom)]
