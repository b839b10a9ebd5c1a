"""Tables, verdicts and plans in the terminal."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import click

from thesis_ae.config.cost import estimate_peak_bytes, estimate_seconds
from thesis_ae.config.settings import format_layers
from thesis_ae.datasets import get_training_row_count
from thesis_ae.datasets.published import get_method_name
from thesis_ae.reproduction.experiment import ExperimentResult
from thesis_ae.reproduction.formats import describe_verdict, list_judgements
from thesis_ae.reproduction.tables import Table, build_table
from thesis_ae.runs.jobs import Executor
from thesis_ae.runs.record import JobResult, RunFailure, RunRecord
from thesis_ae.runs.spec import Job, RunSpec

LINE_WIDTH = 100
_COLUMN_GAP = "  "


def print_results(results: Sequence[ExperimentResult]) -> None:
    """Print each result's table, then each verdict once."""
    for result in results:
        table = build_table(result)
        click.secho(f"\n{_wrap(table.title)}", bold=True)
        for line in _format_table(table):
            click.echo(line)
        if table.agreement:
            click.echo("\n" + "\n".join(_align(table.agreement, left_column_count=2)))
        if table.notes:
            click.echo("\n" + "\n".join(map(_wrap, table.notes)))
    for judgement in list_judgements(results):
        protocol = f"[{judgement.protocol}] " if judgement.protocol else ""
        click.secho("\n" + _wrap(f"{protocol}{describe_verdict(judgement)}"), bold=True)
        for line in filter(None, [*judgement.evidence, judgement.claim.note]):
            click.echo(_wrap(line, "  "))


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.indent(
        textwrap.fill(text, LINE_WIDTH - len(indent), break_on_hyphens=False), indent
    )


def _format_table(table: Table) -> Iterator[str]:
    """Yield the lines of `table`. Columns that exceed LINE_WIDTH continue in a further block."""
    if not table.sections:
        return
    rows = [["", "seeds", *table.columns]]
    for section in table.sections:
        rows += [[f"  {line.label}", line.seeds, *line.values] for line in section.lines]
    widths = [max(map(len, column)) + len(_COLUMN_GAP) for column in zip(*rows, strict=True)]
    blocks = [[0, 1]]
    for index in range(2, len(widths)):
        if sum(widths[i] for i in (*blocks[-1], index)) - len(_COLUMN_GAP) > LINE_WIDTH:
            blocks.append([0, 1])
        blocks[-1].append(index)
    for block in blocks:
        lines = iter(_align([[row[i] for i in block] for row in rows]))
        yield "\n" + next(lines)
        for section in table.sections:
            baselines = ", ".join(f"{name} {value}" for name, value in section.baselines.items())
            yield f"{section.name} ({baselines})" if baselines else section.name
            yield from (next(lines) for _ in section.lines)


def _align(rows: Sequence[Sequence[str]], left_column_count: int = 1) -> list[str]:
    """Return `rows` as lines. The columns after the first `left_column_count` align right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        _COLUMN_GAP.join(
            text.ljust(widths[i]) if i < left_column_count else text.rjust(widths[i])
            for i, text in enumerate(row)
        ).rstrip()
        for row in rows
    ]


def _describe_job(job: Job) -> str:
    if not isinstance(job, RunSpec):
        return "mean image and PCA"
    recipe = job.recipe
    method = get_method_name(recipe) + " with IFT" * recipe.ift
    return f"{method}, {recipe.optimizer}, {format_layers(recipe.layers)}, seed {job.seed}"


def log_results(executor: Executor, jobs: Sequence[Job]) -> Iterator[tuple[Job, JobResult]]:
    """Yield the results of `executor(jobs)`, and write a line for each to stderr."""
    for number, (job, result) in enumerate(executor(jobs), 1):
        line = f"[{number}/{len(jobs)}] {job.dataset}, {_describe_job(job)}"
        if isinstance(result, RunFailure):
            line += f": {result.message}"
        elif isinstance(result, RunRecord):
            error = next(iter(result.validation.values()))
            line += f": validation error {error:.2f}, {result.seconds['total']:.0f} s"
        click.echo(line, err=True)
        yield job, result


def print_plan(jobs: Sequence[Job], as_json: bool) -> None:
    """Print each run's estimated time and memory. A shared stage counts for its first run."""
    counted_keys: set[str] = set()
    plan: list[dict[str, Any]] = []
    for run in (job for job in jobs if isinstance(job, RunSpec)):
        row_count = get_training_row_count(run.dataset, run.scale)
        stages = zip(run.stages, run.stage_keys, strict=True)
        seconds = sum(
            1 + estimate_seconds(stage, row_count)
            for stage, key in stages
            if key not in counted_keys
        )
        counted_keys.update(run.stage_keys)
        plan.append(
            {
                "dataset": run.dataset,
                "run": _describe_job(run),
                "seconds": round(seconds),
                "bytes": round(1e9 + estimate_peak_bytes(run.stages, row_count)),
            }
        )
    if as_json:
        return click.echo(json.dumps(plan))
    rows = [["", "time", "memory"]]
    for index, entry in enumerate(plan):
        if index == 0 or entry["dataset"] != plan[index - 1]["dataset"]:
            rows.append([entry["dataset"], "", ""])
        duration = str(timedelta(seconds=entry["seconds"]))
        rows.append([f"  {entry['run']}", duration, f"{entry['bytes'] / 1e9:.1f} GB"])
    click.echo("\n".join(_align(rows)))
    total = timedelta(seconds=sum(entry["seconds"] for entry in plan))
    click.echo(f"{len(plan)} runs to do, in roughly {total} on two cores.")
