"""Opens a command's input, and writes the result of applying a model to it."""

import sys
from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import click

from thesis_ae.cli.row_progress import track_rows
from thesis_ae.data.column_names import ColumnNames
from thesis_ae.errors import UserError
from thesis_ae.io.applying import Totals, iter_results, write_parts
from thesis_ae.io.features import Features
from thesis_ae.io.operations import Operation, decode_batch
from thesis_ae.io.reading import open_input
from thesis_ae.io.table import ReadOptions, Table
from thesis_ae.io.writing import check_output_format, write_delimited, write_file
from thesis_ae.model.trained_model import TrainedModel
from thesis_ae.system.cluster import map_on_workers
from thesis_ae.system.paths import check_output_file, check_writable_directory


def open_source(
    file: Path,
    params: Mapping[str, Any],
    model: TrainedModel | None = None,
    expected_columns: ColumnNames = None,
) -> Table | Features:
    """Open `file` with the reading options in `params`."""
    given = {
        field.name: params[field.name] for field in fields(ReadOptions) if field.name in params
    }
    return open_input(file, ReadOptions(**given, expected_columns=expected_columns), model)


def check_output(
    out: Path | None, file: Path, *other_inputs: Path, allows_images: bool = False
) -> None:
    """Raise `UserError` unless the result for `file` can be written to `out`."""
    if not out:
        return
    if not out.suffix and (allows_images or file.is_dir()):
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise UserError(f"The directory --out {out} must be new or empty.")
        check_writable_directory(out)
    else:
        check_output_file(out, file, *other_inputs)
        check_output_format(out)
    if out.resolve().is_relative_to(file.resolve()) and out.suffix.lower() in ("", ".parquet"):
        raise UserError(f"--out {out} is inside {file}, and would be read as a part of it.")


def write_result(
    operation: Operation,
    model: TrainedModel,
    source: Table | Features,
    out: Path | None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Totals:
    """Write `operation` of each row to `out`: a file, a directory, or None for standard output."""
    totals, is_directory = Totals(), bool(out and not out.suffix)
    if scheduler and jobs > 1:
        raise UserError("--jobs and --scheduler both say where to run. Leave one out.")
    on_workers = partial(map_on_workers, worker_count=jobs, scheduler=scheduler)
    uses_workers = bool(scheduler or jobs > 1)
    if out and is_directory and isinstance(source, Table) and source.parts:
        results = write_parts(operation, model, source, out, on_workers if uses_workers else map)
        for part_totals in track_rows(results, "Wrote", lambda part: part.row_count):
            totals.add(part_totals)
        return totals
    if uses_workers:
        raise UserError(
            "--jobs and --scheduler need a directory of Parquet parts, and a directory as --out."
        )
    batches = totals.track(iter_results(operation, model, source))
    if out is None:
        write_delimited(batches, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    elif not is_directory:
        write_file(track_rows(batches, "Wrote"), out)
    elif operation is decode_batch and model.image_shape:
        from thesis_ae.io.images import get_white_level, write_images

        write_images(track_rows(batches, "Wrote"), out, get_white_level(model))
    else:
        raise UserError(
            f"The directory --out {out} needs a directory of Parquet parts as input or, for "
            "decode, a model of images. Give a file name such as result.csv."
        )
    return totals


def apply_model(
    operation: Operation, model: TrainedModel, file: Path, params: Mapping[str, Any]
) -> Totals:
    """Write `operation` of each row of `file` to `params["out"]`, and print the reader's notes."""
    names = model.columns
    if operation is decode_batch:
        names = model.code_names[: 1 if model.is_nested else None]
    source = open_source(file, params, model, names)
    workers = params.get("jobs", 1), params.get("scheduler")
    totals = write_result(operation, model, source, params["out"], *workers)
    for note in source.notes if isinstance(source, Table) else ():
        click.echo(note, err=True)
    return totals
