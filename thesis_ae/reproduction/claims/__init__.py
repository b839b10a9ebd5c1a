"""The papers' claims, and their verdicts from a set of results."""

from collections import defaultdict
from collections.abc import Sequence

from thesis_ae.reproduction.claims.teli import TELI_CLAIMS
from thesis_ae.reproduction.claims.thesis import THESIS_CLAIMS
from thesis_ae.reproduction.experiment import ExperimentResult
from thesis_ae.reproduction.verdicts import assign_noise, judge_claim


def judge_results(results: Sequence[ExperimentResult]) -> None:
    """Judge each claim once for each protocol, and add the verdict to its sources' `judgements`."""
    assign_noise(results)
    by_protocol: dict[str | None, dict[str, ExperimentResult]] = defaultdict(dict)
    for result in results:
        if result.grid.cells:
            by_protocol[result.protocol][result.experiment.name] = result
    for protocol, by_name in by_protocol.items():
        for claim in (*THESIS_CLAIMS, *TELI_CLAIMS):
            if grids := {name: by_name[name].grid for name in claim.sources if name in by_name}:
                judgement = judge_claim(claim, grids, protocol)
                for name in grids:
                    by_name[name].judgements.append(judgement)
