"""The report on all shipped records, as Markdown and as a self-contained HTML page."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from thesis_ae.datasets.published import format_title
from thesis_ae.plots.images import save_figure
from thesis_ae.plots.page import render_page, to_data_url
from thesis_ae.plots.results import draw_curves, draw_error_scatter
from thesis_ae.reproduction import findings
from thesis_ae.reproduction.comparisons import Outcome
from thesis_ae.reproduction.experiment import ExperimentResult
from thesis_ae.reproduction.experiments import EXPERIMENTS
from thesis_ae.reproduction.formats import (
    describe_verdict,
    format_markdown_body,
    format_markdown_evidence,
    format_markdown_table,
    list_judgements,
)
from thesis_ae.reproduction.methods import Setup
from thesis_ae.reproduction.output import draw_result
from thesis_ae.reproduction.runner import Request, load_recorded
from thesis_ae.reproduction.tables import build_table
from thesis_ae.reproduction.verdicts import Judgement, Verdict
from thesis_ae.system.atomic import write_text

TITLE = "Do Bhutani's thesis and Teli's paper reproduce?"
PROTOCOL_ORDER = "faithful", "modern"
_LISTED_SETTINGS = (
    *("pretrain_epochs", "ift_epochs", "epochs", "batch_size", "rate", "momentum"),
    *("schedule", "clip_norm", "weight_decay"),
)
_STYLE = """
body { max-width: 80rem; margin-top: 1rem; }
h1 { font-size: 1.5rem; margin: 0; }
h3 { font-size: 1.05rem; margin-top: 2rem; }
table { font-size: 14px; margin: 1rem 0; }
a { color: #0b57a4; text-decoration: none; }
header { font-size: 14px; line-height: 1.35; display: flex; flex-wrap: wrap; gap: 0 2rem; }
header p { margin: .5rem 0; }
header img { max-width: 100%; }
header th, header td { padding: 1px .5rem; }
header table { margin: .5rem 0; font-size: 13px; }
.summary { flex: 1 1 24rem; }
.claims { flex: 0 1 46rem; min-width: 0; }
nav > ul > li > ul { columns: 24rem; font-size: 14px; }
"""


def write_report(output_directory: Path) -> None:
    """Write report.html, which needs no other file, and report.md with its figures/."""
    report = Report(load_recorded(Request(list(EXPERIMENTS.values()), Setup("full"))))
    body = "\n\n".join(report.build_sections())
    parts = [report.build_summary(), report.build_claim_tables(), _build_contents(body), body]
    write_text(output_directory / "report.md", "\n\n".join([f"# {TITLE}", *parts]) + "\n")

    summary, claims, contents, sections = map(_render_html, parts)
    page = (
        f'<h1>{TITLE}</h1><header><div class="summary">{summary}</div>'
        f'<div class="claims">{claims}</div></header><nav>{contents}</nav>{sections}'
    )
    for path, figure in report.figures.items():
        save_figure(figure, output_directory / path)
        page = page.replace(f'src="{path}"', f'src="{to_data_url(figure)}"')
    write_text(output_directory / "report.html", render_page(TITLE, page, _STYLE))


class Report:
    """Builds the report's Markdown, and collects its `figures` by relative path."""

    def __init__(self, results: Sequence[ExperimentResult]) -> None:
        self.figures: dict[str, Figure] = {}
        self._results = results
        self._judgements = list_judgements(results)
        self._cells = {p: findings.list_published_cells(results, p) for p in PROTOCOL_ORDER}

    def build_summary(self) -> str:
        introductions = {
            "faithful": "**With the thesis's own optimiser** (`faithful`: momentum SGD).",
            "modern": "**With our whitened optimiser** (`modern`).",
        }
        paragraphs = []
        for protocol, introduction in introductions.items():
            judgements = self._select_judgements(protocol)
            sentences = [introduction, findings.summarize_errors(self._cells[protocol])]
            if protocol == "faithful":
                sentences.append(findings.summarize_best_errors(self._cells[protocol]))
            sentences.append(findings.summarize_missing_datasets(self._cells[protocol]))
            paragraphs.append(" ".join(filter(None, sentences)))
            paragraphs.append(findings.summarize_verdicts(judgements))
        teli_summary = findings.summarize_agreement(self._select_judgements(None))
        points = {
            protocol: [(entry.cell.dataset, entry.published, entry.cell.mean) for entry in cells]
            for protocol, cells in self._cells.items()
        }
        caption = "Our errors against the thesis's"
        figure = self._add_figure("errors", draw_error_scatter(points), caption)
        return "\n\n".join([*paragraphs, f"**Teli's paper.** {teli_summary}", figure])

    def build_claim_tables(self) -> str:
        thesis_rows = [["The thesis's claims", *PROTOCOL_ORDER]]
        for pair in zip(*map(self._select_judgements, PROTOCOL_ORDER), strict=True):
            thesis_rows.append([_link(pair[0].claim.text), *map(_format_verdict, pair)])
        teli_rows = [["Teli's claims", "verdict", "with him"]]
        for judgement in self._select_judgements(None):
            agreement = {True: "agrees", False: "disagrees", None: ""}[judgement.agrees_with_paper]
            teli_rows.append([_link(judgement.claim.text), _format_verdict(judgement), agreement])
        legend = (
            "Counts are comparisons for-against-undecided; * marks a claim with others not run or "
            "not tested. An error matches within 1% on MNIST and 10% elsewhere. "
            f"See {_link('Method')}."
        )
        return "\n\n".join(
            [*(format_markdown_table(r, 3) for r in (thesis_rows, teli_rows)), legend]
        )

    def build_sections(self) -> list[str]:
        sections = ["## Tables and figures", *map(self._build_experiment, self._results)]
        sections += ["## Faithful cells above the thesis's errors", *self.build_cells_above()]
        sections += ["## Evidence for each claim", *self._build_evidence()]
        method = Path(__file__).with_name("method.md").read_text("utf-8").strip()
        return [*sections, method, "## The records", *self._build_provenance()]

    def _select_judgements(self, protocol: str | None) -> list[Judgement]:
        return [judgement for judgement in self._judgements if judgement.protocol == protocol]

    def _add_figure(self, name: str, figure: Figure, caption: str) -> str:
        self.figures[path := f"figures/{name}.png"] = figure
        return f"![{caption}]({path})"

    def _build_experiment(self, result: ExperimentResult) -> str:
        table = build_table(result)
        parts = [f"### {table.title}"]
        for shipped in reversed(result.shipped):
            if figure := draw_result(shipped):
                name = result.experiment.name + "_faithful" * (shipped.protocol == "faithful")
                parts.append(self._add_figure(name, figure, table.title))
        parts.append(format_markdown_body(table))
        if links := [_link(judgement.claim.text) for judgement in result.judgements]:
            parts.append(f"Claims: {'; '.join(links)}.")
        return "\n\n".join(filter(None, parts))

    def build_cells_above(self) -> list[str]:
        entries = [entry for entry in self._cells["faithful"] if entry.excess > 0]
        if not entries:
            return [f"None of the {len(self._cells['faithful'])} cells with a record is above."]
        rows = [["", "", "ours", "thesis", "excess", "late gain", "still falling"]]
        panels: dict[str, dict[str, list[list[float]]]] = {}
        for entry in entries:
            cell, row = entry.cell, f"{format_title(entry.experiment_name)}, {entry.cell.row}"
            errors = f"{cell.mean:.2f}", f"{entry.published:.2f}", f"{entry.excess:.1%}"
            trend = f"{entry.tail_gain:.2%}", "yes" if entry.is_still_falling else "no"
            rows.append([row, cell.column, *errors, *trend])
            panels.setdefault(row, {})[cell.column] = entry.curves
        return [
            f"The late gain is the fall in the best validation error over the last "
            f"{findings.TAIL_FRACTION:.0%} of the epochs, averaged over seeds. A cell counts as "
            f"still falling from {findings.MIN_TAIL_GAIN:.1%}. A rate that decays to zero flattens "
            "the end of any curve, so a longer schedule may also lower a cell that is not falling.",
            format_markdown_table(rows, 2),
            self._add_figure("faithful_curves", draw_curves(panels), "Their learning curves"),
        ]

    def _build_evidence(self) -> list[str]:
        parts: dict[str, list[str]] = {}
        for judgement in self._judgements:
            claim = judgement.claim
            lines = parts.setdefault(claim.text, [f"### {claim.text}\n\n{claim.note}".strip(), ""])
            verdict = describe_verdict(judgement).removeprefix(f"{claim.text}: ")
            heading = f"{judgement.protocol or 'Verdict'}: **{verdict}**"
            lines.append(format_markdown_evidence(heading, judgement.evidence))
        return ["\n".join(lines) for lines in parts.values()]

    def _build_provenance(self) -> list[str]:
        coverage = []
        for protocol in PROTOCOL_ORDER:
            results = findings.list_shipped(self._results, protocol)
            cells = [cell for result in results for cell in result.grid.cells]
            coverage.append(f"{sum(bool(c.runs) for c in cells)} of {len(cells)} under {protocol}")
        records = {
            record.key: (format_title(shipped.experiment.name), record)
            for result in reversed(self._results)
            for shipped in result.shipped
            for cell in shipped.grid.cells
            for record in cell.runs
        }
        text = (
            f"`thesis-ae report` writes this page from {len(records)} shipped full-scale runs. The "
            f"thesis's cells that have a run: {', and '.join(coverage)}."
        )
        if unclean := [title for title, record in records.values() if not record.has_clean_commit]:
            text += (
                f" {len(unclean)} runs, in {', '.join(sorted(set(unclean)))}, have no clean commit"
                ", so their exact code is not known. Their recipes and keys are current."
            )
        noise_header = ["data set", "runs", "pooled deviation of log error", "degrees of freedom"]
        return [
            text,
            format_markdown_table([noise_header, *findings.list_noise_rows(self._results)], 2),
            "The settings of the `faithful` runs, with every value that occurs on a data set:",
            format_markdown_table(self._list_faithful_settings(), 1),
        ]

    def _list_faithful_settings(self) -> list[list[str]]:
        recipes: dict[str, list[dict[str, Any]]] = {}
        for result in findings.list_shipped(self._results, "faithful"):
            for cell in result.grid.cells:
                if cell.runs and cell.recipe.epochs:
                    unused = {} if cell.recipe.ift else {"ift_epochs": 0}
                    recipes.setdefault(cell.dataset, []).append(cell.runs[0].recipe | unused)
        rows = [["data set", *_LISTED_SETTINGS]]
        for dataset, group in recipes.items():
            values = (sorted({recipe[name] for recipe in group}) for name in _LISTED_SETTINGS)
            rows.append([dataset, *(", ".join(map(str, distinct)) for distinct in values)])
        return rows


def _format_verdict(judgement: Judgement) -> str:
    verdict, counts = judgement.verdict, judgement.counts
    totals = [counts[outcome] for outcome in (Outcome.FOR, Outcome.AGAINST, Outcome.UNDECIDED)]
    text = f"**{verdict}**" if verdict in (Verdict.SUPPORTED, Verdict.CONTRADICTED) else verdict
    if verdict == Verdict.NOT_RUN:
        return text
    return f"{text} {'-'.join(map(str, totals))}" + "\\*" * (sum(totals) < counts.total())


def _make_anchor(heading: str) -> str:
    """Return the id that GitHub gives to a heading, so that links work in both formats."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def _link(heading: str) -> str:
    return f"[{heading}](#{_make_anchor(heading)})"


def _build_contents(markdown: str) -> str:
    """Return links to the sections and experiments. The claim tables link to the claims."""
    lines, section = ["## Contents", ""], ""
    for marks, heading in re.findall(r"^(#{2,3}) (.*)$", markdown, re.M):
        if marks == "##":
            section = heading
            lines.append(f"- {_link(heading)}")
        elif section == "Tables and figures":
            lines.append(f"  - {_link(heading)}")
    return "\n".join(lines)


def _render_html(markdown: str) -> str:
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = parser.parse(markdown)
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            token.attrSet("id", _make_anchor(tokens[index + 1].content))
    return str(parser.renderer.render(tokens, parser.options, {}))
