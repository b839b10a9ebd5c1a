import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from thesis_ae.cli.printing import print_results
from thesis_ae.reproduction import findings
from thesis_ae.reproduction.agreement import compute_agreements
from thesis_ae.reproduction.experiment import Grid
from thesis_ae.reproduction.methods import Setup
from thesis_ae.reproduction.report import Report
from thesis_ae.reproduction.tables import build_table


def test_report_is_self_contained_and_up_to_date(cli):
    cli("report --out out")
    page = Path("out/report.html").read_text()
    assert {source[:14] for source in re.findall(r'src="(.*?)"', page)} == {"data:image/png"}
    targets = {f"#{name}" for name in re.findall(r'id="(.*?)"', page)}
    assert set(re.findall(r'href="(.*?)"', page)) <= targets
    committed = Path(__file__).parents[2] / "docs" / "report.md"
    assert Path("out/report.md").read_text() == committed.read_text(), "run make report"


def test_terminal_output_fits_100_columns(recorded, capsys):
    print_results(list(recorded.values()))
    assert max(map(len, capsys.readouterr().out.splitlines())) <= 100


@pytest.mark.parametrize(
    ("scale", "is_recorded", "expected"),
    [
        ("full", True, ["ours, faithful", "thesis", "ours, modern"]),
        ("full", False, ["ours, full", "thesis", "shipped, faithful", "shipped, modern"]),
        ("quick", False, ["ours, quick", "shipped, faithful", "thesis", "shipped, modern"]),
    ],
)
def test_published_line_is_next_to_full_scale_lines(scale, is_recorded, expected, recorded):
    result = replace(recorded["table_3_4"], setup=Setup(scale), is_recorded=is_recorded)
    for section in build_table(result).sections:
        assert [line.label for line in section.lines] == expected


def test_agreement_matches_scipy(recorded):
    result = recorded["table_3_4"]
    agreements = compute_agreements(result)
    assert len(agreements) >= 5
    for agreement in agreements:
        ours, published = np.array(
            [(c.mean, c.published) for c in result.grid.get_row(agreement.row)]
        ).T
        assert agreement.rank_correlation == pytest.approx(stats.spearmanr(ours, published)[0])
        assert agreement.median_ratio == pytest.approx(np.median(ours / published))


def test_report_describes_faithful_cells_above_the_published_error(recorded, make_record):
    result = recorded["table_3_4"]
    faithful = next(shipped for shipped in result.shipped if shipped.protocol == "faithful")
    grid = Grid(replace(cell, runs=[]) for cell in faithful.grid.cells)
    grid["square-room", "dae"].runs = [make_record(43.52, stage={"curve": [*range(50, 39, -1)]})]
    grid["square-room", "rbm"].runs = [make_record(16.0, stage={"curve": [50] + [16] * 10})]
    grid["mnist", "rbm"].runs = [make_record(56.0)]
    results = [replace(result, shipped=[replace(faithful, grid=grid)])]

    report = Report(results)
    text = "\n".join(report.build_cells_above())
    assert "| dae | 43.52 | 21.76 | 100.0% | 4.76% | yes |" in text
    assert "| rbm | 16.00 | 15.89 | 0.7% | 0.00% | no |" in text
    assert "mnist" not in text
    assert len(report.figures["figures/faithful_curves.png"].axes[0].lines) == 2
    cells = findings.list_published_cells(results, "faithful")
    assert findings.summarize_errors(cells) == (
        "2 of 3 errors match or beat the thesis's. Higher: 1 of 2 on square-room, by up to 100.0%."
    )
    assert findings.summarize_missing_datasets(cells) == (
        "No run, and so no verdict on errors, covers big-small-digits, arm-2d, arm-3d."
    )
