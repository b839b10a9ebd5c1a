"""An experiment's result as JSON, CSV, Markdown and LaTeX."""

import csv
import html
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from thesis_ae.reproduction.agreement import compute_agreements
from thesis_ae.reproduction.experiment import ExperimentResult
from thesis_ae.reproduction.tables import Table, build_table, list_shown_results
from thesis_ae.reproduction.verdicts import Judgement


def list_judgements(results: Iterable[ExperimentResult]) -> list[Judgement]:
    """Return each verdict of `results` once, with a claim's protocols together, faithful first."""
    by_claim: dict[str, dict[str, Judgement]] = {}
    for result in results:
        for shown in list_shown_results(result):
            for judgement in shown.judgements:
                by_claim.setdefault(judgement.claim.text, {})[judgement.protocol or ""] = judgement
    return [group[protocol] for group in by_claim.values() for protocol in sorted(group)]


def describe_verdict(judgement: Judgement) -> str:
    """Return the claim, its verdict and, for a hypothesis, whether that agrees with the paper."""
    text = f"{judgement.claim.text}: {judgement.verdict}"
    if judgement.claim.is_confirmed_by_paper or judgement.agrees_with_paper is None:
        return f"{text}."
    return (
        f"{text}, which {'agrees' if judgement.agrees_with_paper else 'disagrees'} with the paper."
    )


def to_json(result: ExperimentResult) -> dict[str, Any]:
    """Return the cells, records and verdicts of `result`'s own protocol as JSON values."""
    cells = [
        {
            "row": cell.row,
            "column": cell.column,
            "published": cell.published,
            "values": cell.values,
            "runs": [record.to_dict() for record in cell.runs],
            "problem": cell.failure.message if cell.failure else None,
        }
        for cell in result.grid.cells
    ]
    claims = [
        {
            "claim": judgement.claim.text,
            "verdict": judgement.verdict,
            "evidence": "\n".join(judgement.evidence),
            "agrees_with_paper": judgement.agrees_with_paper,
            "note": judgement.claim.note,
        }
        for judgement in result.judgements
    ]
    return {
        "item": result.experiment.name,
        "protocol": result.protocol,
        "cells": cells,
        "claims": claims,
        "tests": [asdict(test) for test in result.experiment.compute_tests(result.grid)],
        "agreement": [asdict(agreement) for agreement in compute_agreements(result)],
        "baselines": {row: record.to_dict() for row, record in result.baselines.items()},
    }


def to_csv(result: ExperimentResult) -> str:
    """Return one line of plain numbers for each cell of `result`'s own protocol."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(["row", "column", "scale", "seeds", "mean", "spread", "published", "protocol"])
    for cell in result.grid.cells:
        index = cell.row, cell.column, result.setup.scale
        statistics = (f"{cell.mean:.4f}", f"{cell.std:.4f}") if cell.runs else ("", "")
        writer.writerow([*index, len(cell.runs), *statistics, cell.published, result.protocol])
    return buffer.getvalue()


def to_markdown(result: ExperimentResult) -> str:
    """Return the table of `result` with its notes, verdicts and evidence."""
    table = build_table(result)
    verdicts = "\n".join(
        format_markdown_evidence(
            f"{f'Under {j.protocol}: ' if j.protocol else ''}**{describe_verdict(j)}**",
            [*j.evidence, j.claim.note],
        )
        for j in list_judgements([result])
    )
    return (
        "\n\n".join(filter(None, [f"## {table.title}", format_markdown_body(table), verdicts]))
        + "\n"
    )


def format_markdown_evidence(heading: str, lines: Iterable[str]) -> str:
    """Return a list item with the non-empty `lines` nested under it."""
    return "\n  - ".join([f"- {heading}", *filter(None, lines)])


def format_markdown_body(table: Table) -> str:
    """Return the values, agreement and notes of `table`."""
    parts = [
        format_markdown_table(rows, left_column_count=2)
        for rows in (_flatten(table), table.agreement)
        if len(rows) > 1
    ]
    return "\n\n".join([*parts, html.escape(" ".join(table.notes), quote=False)]).strip()


def format_markdown_table(rows: Sequence[Sequence[str]], left_column_count: int) -> str:
    """Return `rows`, of which the first is the header. The later columns align right."""
    header, *body = rows
    rule = ["---" if i < left_column_count else "---:" for i in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))


def to_latex(result: ExperimentResult) -> str:
    """Return the table of `result` as a `table` environment."""
    table = build_table(result)
    rows = _flatten(table)
    header, *body = (" & ".join(map(_escape_latex, row)) + r" \\" for row in rows)
    lines = [
        r"\begin{table}",
        rf"\caption{{{_escape_latex(table.title)}}}",
        rf"\begin{{tabular}}{{ll{'r' * (len(rows[0]) - 2)}}}",
    ]
    return "\n".join([*lines, header, r"\hline", *body, r"\end{tabular}", r"\end{table}", ""])


def _escape_latex(text: str) -> str:
    return re.sub(r"([&%_#$])", r"\\\1", text).replace("±", r"$\pm$")


def _flatten(table: Table) -> list[list[str]]:
    """Return a header and rows of equal length. A section's first row has its baselines."""
    names = list(dict.fromkeys(name for section in table.sections for name in section.baselines))
    rows = [["", "", "seeds", *table.columns, *names]]
    for section in table.sections:
        for index, line in enumerate(section.lines):
            name, baselines = ("", {}) if index else (section.name, section.baselines)
            rows.append(
                [name, line.label, line.seeds, *line.values, *(baselines.get(n, "") for n in names)]
            )
    return rows
