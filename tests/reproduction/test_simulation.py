"""The error rates of the verdict rules, on the real tables and claims with simulated errors."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from thesis_ae.reproduction.claims import judge_results
from thesis_ae.reproduction.experiment import Grid

# The claims of these experiments that one method beats another.
SUPERIORITY_CLAIMS = {
    "RBMs beat the standard shallow autoencoders",
    "DAEs, CAEs and RBMs beat sparsity on every layer",
    "Alternate sparsity beats DAEs",
    "Momentum helps alternate sparsity",
    "IFT helps every pre-trainer",
}


@pytest.fixture
def simulate(recorded, make_record):
    """Return a function that counts (claim, verdict) pairs over trials with two seeds a cell."""
    table = recorded["table_3_4"].grid
    mnist_std, other_std = (table[row, "rbm"].noise.std for row in ("mnist", "square-room"))
    rng = np.random.default_rng(0)

    def draw_cell(cell, true_error):
        std = mnist_std if cell.dataset == "mnist" else other_std
        errors = true_error * np.exp(rng.normal(0, std, 2)) if true_error else []
        runs = [make_record(float(error)) for error in errors]
        return replace(cell, runs=runs, get_value=lambda record: record.test["cross_entropy"])

    def simulate(names, get_true_error, trial_count):
        counts = Counter()
        for _ in range(trial_count):
            results = []
            for result in map(recorded.get, names):
                grid = Grid(draw_cell(cell, get_true_error(cell)) for cell in result.grid.cells)
                results.append(replace(result, grid=grid, judgements=[]))
            judge_results(results)
            counts.update({(j.claim.text, j.verdict) for r in results for j in r.judgements})
        return counts

    return simulate


@pytest.mark.parametrize("datasets", [["square-room"], ["mnist", "square-room"]])
def test_no_true_effect_rarely_gives_a_verdict(datasets, simulate):
    names = "table_3_1", "table_3_4", "figure_4_8"
    counts = simulate(names, lambda cell: 20 * (cell.dataset in datasets), 100)
    for claim in SUPERIORITY_CLAIMS:
        assert counts[claim, "supported"] + counts[claim, "contradicted"] <= 10
        assert counts[claim, "inconclusive"] >= 85


@pytest.mark.parametrize(("factor", "min_supported"), [(0.9, 0), (0.5, 90)])
def test_true_gain_is_rarely_contradicted(factor, min_supported, simulate):
    def get_true_error(cell):
        is_better = cell.column in ("alt-sae+momentum", "with IFT")
        return 20 * (factor if is_better else 1) * (cell.dataset == "square-room")

    counts = simulate(["table_3_4", "figure_4_8"], get_true_error, 100)
    for claim in ("Momentum helps alternate sparsity", "IFT helps every pre-trainer"):
        assert counts[claim, "contradicted"] <= 5
        assert counts[claim, "supported"] >= min_supported


def test_published_values_contradict_none_of_the_thesis_claims(simulate):
    names = "table_3_1", "table_3_4", "table_3_5", "table_3_6", "table_4_1"
    counts = simulate(names, lambda cell: cell.published, 30)
    assert len({claim for claim, verdict in counts if verdict != "not run"}) == 11
    assert "contradicted" not in {verdict for _, verdict in counts}
    assert counts["RBMs beat the standard shallow autoencoders", "supported"] >= 25
