"""Comparisons between cells. Each is a ratio that a claim expects to be below a threshold."""

import math
import statistics
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from thesis_ae.reproduction.experiment import Cell
from thesis_ae.reproduction.significance import (
    Interval,
    Noise,
    compute_logs,
    compute_mean_ratio_interval,
    compute_std_ratio_interval,
)

# The fraction by which Alopex must lower a stage's validation error to count as having trained.
MIN_ALOPEX_GAIN = 0.02


class Outcome(StrEnum):
    """The result of a comparison. The value labels its line in a claim's evidence."""

    FOR = "For"
    AGAINST = "Against"
    UNDECIDED = "Undecided"
    NOT_TESTED = "Not tested"
    NOT_RUN = "Not run"


@dataclass(frozen=True)
class Comparison:
    """A ratio that supports a claim if it is below `threshold`.

    Attributes
    ----------
    label : str
        Names what is compared.
    ratio : float
    threshold : float, default=1.0
    compute_interval : callable, default=None
        Maps a significance level to the ratio's confidence interval. None without a noise estimate.
    identity : hashable, default=None
        Equal for comparisons of the same runs in different tables.
    """

    label: str
    ratio: float
    threshold: float = 1.0
    compute_interval: Callable[[float], Interval] | None = None
    identity: Hashable = None


@dataclass(frozen=True)
class Skipped:
    """A comparison that counts neither for nor against a claim."""

    label: str
    outcome: Outcome = Outcome.NOT_RUN
    identity: Hashable = None


def get_margin(dataset: str) -> float:
    """Return the relative excess within which one error matches another."""
    return 0.01 if dataset.startswith("mnist") else 0.1


def is_untrained(cell: Cell) -> bool:
    """Return whether Alopex left a stage of any run at, or next to, its initial error."""
    return any(
        min(stage["curve"]) > (1 - MIN_ALOPEX_GAIN) * stage["curve"][0]
        for record in cell.runs
        for stage in record.stages
        if record.recipe["optimizer" if stage["model"] == "deep" else "pretrain"] == "alopex"
    )


def find_skip_reason(*cells: Cell) -> Skipped | None:
    """Return why `cells` cannot be compared, or None if they can."""
    if missing := [cell for cell in cells if not cell.runs]:
        label = cells[0].row if missing == list(cells) else f"{missing[0].row} {missing[0].column}"
        return Skipped(label, Outcome.NOT_RUN, _get_identity(cells))
    if untrained := next(filter(is_untrained, cells), None):
        return Skipped(f"{untrained.row} {untrained.column}", Outcome.NOT_TESTED)
    return None


def compare_samples(
    label: str,
    numerators: Sequence[Sequence[float]],
    denominators: Sequence[Sequence[float]],
    noise: Noise | None,
    threshold: float = 1.0,
    identity: Hashable = None,
) -> Comparison:
    """Compare the product of the `numerators`' geometric means with that of the `denominators`."""
    log_numerator, log_denominator = (
        sum(statistics.fmean(compute_logs(values)) for values in samples)
        for samples in (numerators, denominators)
    )
    ratio = math.exp(log_numerator - log_denominator)
    sample_sizes = [len(values) for values in (*numerators, *denominators)]
    interval = partial(compute_mean_ratio_interval, ratio, sample_sizes, noise) if noise else None
    return Comparison(label, ratio, threshold, interval, identity)


def compare_cells(first: Cell, second: Cell, threshold: float = 1.0) -> Comparison | Skipped:
    """Test whether `first`'s value is below `threshold` times `second`'s."""
    return find_skip_reason(first, second) or compare_samples(
        f"{first.row} {first.column} {first.mean:.2f} vs {second.column} {second.mean:.2f}",
        [first.values],
        [second.values],
        first.noise,
        threshold,
        _get_identity([first, second]),
    )


def compare_with_margin(first: Cell, second: Cell) -> Comparison | Skipped:
    """Test whether `first` is non-inferior to `second`, within the data set's margin."""
    return compare_cells(first, second, 1 + get_margin(first.dataset))


def compare_gains(
    label: str, larger: tuple[Cell, Cell], smaller: tuple[Cell, Cell]
) -> Comparison | Skipped:
    """Test whether the error falls by a greater factor in `larger` than in `smaller`.

    Each argument is a pair of cells, before and after a change.
    """
    if skipped := find_skip_reason(*larger, *smaller):
        return skipped
    factors = (f"{after.mean / before.mean:.2f}" for before, after in (larger, smaller))
    return compare_samples(
        f"{label} {' vs '.join(factors)}",
        [larger[1].values, smaller[0].values],
        [larger[0].values, smaller[1].values],
        larger[0].noise,
    )


def compare_spreads(first: Cell, second: Cell) -> Comparison | Skipped:
    """Test whether `first`'s value varies less between seeds than `second`'s."""
    if skipped := find_skip_reason(first, second):
        return skipped
    if not (first.std and second.std):
        return Skipped(f"{first.row} {first.column}")
    ratio, sample_sizes = first.std / second.std, [len(first.runs), len(second.runs)]
    return Comparison(
        f"{first.row} {first.column} ± {first.std:.3f} vs {second.column} ± {second.std:.3f}",
        ratio,
        compute_interval=partial(compute_std_ratio_interval, ratio, sample_sizes),
    )


def _get_identity(cells: Sequence[Cell]) -> Hashable:
    return tuple((cell.dataset, repr(cell.recipe)) for cell in cells)
