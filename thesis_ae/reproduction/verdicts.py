"""The rules that turn a claim's comparisons into one verdict."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from thesis_ae.datasets.published import format_title
from thesis_ae.reproduction.comparisons import Comparison, Outcome, Skipped
from thesis_ae.reproduction.experiment import ExperimentResult, Grid
from thesis_ae.reproduction.significance import Interval, compute_logs, pool_noise

SIGNIFICANCE_LEVEL = 0.05
NO_NOISE_ESTIMATE = "(no noise estimate)"

type Comparisons = Iterable[Comparison | Skipped]


class Verdict(StrEnum):
    SUPPORTED = "supported"
    CONTRADICTED = "contradicted"
    MIXED = "mixed"
    INCONCLUSIVE = "inconclusive"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Claim:
    """A statement of a paper, and the comparisons that test it.

    Attributes
    ----------
    text : str
    sources : mapping of str to callable
        By experiment name, a function from that experiment's grid to its comparisons.
    required_count : int, default=None
        For a claim such as "three of four", how many comparisons must be for it.
    is_confirmed_by_paper : bool, default=True
        False for a hypothesis that the paper's own results did not confirm.
    note : str, default=""
        Qualifies the evidence.
    """

    text: str
    sources: Mapping[str, Callable[[Grid], Comparisons]]
    required_count: int | None = None
    is_confirmed_by_paper: bool = True
    note: str = ""


@dataclass(frozen=True)
class Judgement:
    """The verdict on a claim under one protocol, with each comparison's outcome and text."""

    claim: Claim
    protocol: str | None
    verdict: Verdict
    outcomes: Sequence[tuple[Outcome, str]]

    @property
    def counts(self) -> Counter[Outcome]:
        return Counter(outcome for outcome, _ in self.outcomes)

    @property
    def agrees_with_paper(self) -> bool | None:
        """None unless the claim is supported or contradicted."""
        if self.verdict not in (Verdict.SUPPORTED, Verdict.CONTRADICTED):
            return None
        return (self.verdict == Verdict.SUPPORTED) == self.claim.is_confirmed_by_paper

    @property
    def evidence(self) -> list[str]:
        """One line for each outcome that occurs."""
        lines = []
        for kind in Outcome:
            if texts := dict.fromkeys(text for outcome, text in self.outcomes if outcome is kind):
                lines.append(f"{kind}: {'; '.join(texts)}.")
        return lines


def assign_noise(results: Iterable[ExperimentResult]) -> None:
    """Set each cell's `noise`, pooled over the cells with its data set, protocol and unit."""
    pools = defaultdict(list)
    for result in results:
        for cell in result.grid.cells:
            pools[cell.dataset, result.protocol, result.experiment.unit].append(cell)
    for cells in pools.values():
        # Tables share runs, and each run must add its degree of freedom once.
        samples = {(cell.runs[0].key, *cell.values): cell.values for cell in cells if cell.runs}
        noise = pool_noise(map(compute_logs, samples.values()))
        for cell in cells:
            cell.noise = noise


def judge_claim(claim: Claim, grids: Mapping[str, Grid], protocol: str | None = None) -> Judgement:
    """Return the verdict on `claim` from all of its sources that are in `grids`."""
    comparisons = _collect_comparisons(claim, grids)
    intervals = compute_holm_intervals(comparisons)
    outcomes = [
        _describe(comparison, intervals.get(index)) for index, comparison in enumerate(comparisons)
    ]
    verdict = decide_verdict([outcome for outcome, _ in outcomes], claim.required_count)
    return Judgement(claim, protocol, verdict, outcomes)


def decide_verdict(outcomes: Sequence[Outcome], required_count: int | None = None) -> Verdict:
    """Return the verdict for these outcomes. Skipped comparisons do not count toward a majority."""
    counts = Counter(outcomes)
    if counts[Outcome.NOT_RUN] == len(outcomes):
        return Verdict.NOT_RUN
    for_count, against_count = counts[Outcome.FOR], counts[Outcome.AGAINST]
    if required_count is None:
        half = (for_count + against_count + counts[Outcome.UNDECIDED]) / 2
        is_supported, is_refuted = for_count > half and not against_count, against_count > half
    else:
        is_supported = for_count >= required_count
        is_refuted = len(outcomes) - against_count < required_count
    if is_supported:
        return Verdict.SUPPORTED
    if for_count and against_count:
        return Verdict.MIXED
    return Verdict.CONTRADICTED if is_refuted and against_count else Verdict.INCONCLUSIVE


def compute_holm_intervals(comparisons: Sequence[Comparison | Skipped]) -> dict[int, Interval]:
    """Return the interval of each testable comparison, by index, corrected by Holm's method.

    With m comparisons undecided, each is tested at the level 0.05 / m, until none is added to the
    decided ones. An interval thus excludes its threshold exactly if Holm's test rejects.
    """
    undecided = {
        index: (comparison.compute_interval, comparison.threshold)
        for index, comparison in enumerate(comparisons)
        if isinstance(comparison, Comparison) and comparison.compute_interval
    }
    intervals: dict[int, Interval] = {}
    while count := len(undecided):
        for index, (compute_interval, threshold) in list(undecided.items()):
            lower, upper = intervals[index] = compute_interval(SIGNIFICANCE_LEVEL / count)
            if not lower <= threshold <= upper:
                del undecided[index]
        if len(undecided) == count:
            break
    return intervals


def _collect_comparisons(claim: Claim, grids: Mapping[str, Grid]) -> list[Comparison | Skipped]:
    unique: dict[object, tuple[str, Comparison | Skipped]] = {}
    for name, compare in claim.sources.items():
        for comparison in compare(grids[name]) if name in grids else ():
            unique.setdefault(comparison.identity or object(), (name, comparison))
    if len({name for name, _ in unique.values()}) == 1:
        return [comparison for _, comparison in unique.values()]
    return [
        replace(comparison, label=f"{format_title(name)} {comparison.label}")
        for name, comparison in unique.values()
    ]


def _describe(comparison: Comparison | Skipped, interval: Interval | None) -> tuple[Outcome, str]:
    if isinstance(comparison, Skipped):
        return comparison.outcome, comparison.label
    digits = 4 if abs(comparison.ratio - 1) < 0.02 else 3
    text = f"{comparison.label}, ratio {comparison.ratio:.{digits}f}"
    if interval is None:
        return Outcome.UNDECIDED, f"{text} {NO_NOISE_ESTIMATE}"
    lower, upper = interval
    text += f" ({lower:.{digits}f} to {upper:.{f'{digits}f' if upper < 1000 else '2g'}})"
    if upper < comparison.threshold:
        return Outcome.FOR, text
    return Outcome.AGAINST if lower > comparison.threshold else Outcome.UNDECIDED, text
