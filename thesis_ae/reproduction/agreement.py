"""How closely our errors follow the published ones."""

import statistics
from dataclasses import dataclass

from thesis_ae.reproduction.experiment import MINUTES, ExperimentResult


@dataclass(frozen=True)
class Agreement:
    """A row's cells against the published ones.

    Attributes
    ----------
    row : str
    rank_correlation : float or None
        Spearman's coefficient. None if either side has only one distinct value.
    median_ratio : float
        The median of our error over the published error.
    """

    row: str
    rank_correlation: float | None
    median_ratio: float


def compute_agreements(result: ExperimentResult) -> list[Agreement]:
    """Return the agreement of each row that has both our full-scale and published errors."""
    if result.setup.scale != "full" or result.experiment.unit == MINUTES:
        return []
    agreements = []
    for row in result.grid.rows:
        pairs = [(c.mean, c.published) for c in result.grid.get_row(row) if c.runs and c.published]
        if pairs:
            ours, published = zip(*pairs, strict=True)
            correlation = None
            if len(set(ours)) > 1 and len(set(published)) > 1:
                correlation = statistics.correlation(ours, published, method="ranked")
            agreements.append(
                Agreement(row, correlation, statistics.median(a / b for a, b in pairs))
            )
    return agreements
