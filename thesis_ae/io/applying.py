"""Applies a model to a file, or to each part of a directory on several workers."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from thesis_ae.data.categories import Categories
from thesis_ae.errors import UserError
from thesis_ae.io.features import Features, iter_features
from thesis_ae.io.operations import Operation, decode_batch
from thesis_ae.io.pipeline import map_batches, with_float32_network
from thesis_ae.io.table import Table
from thesis_ae.io.writing import OutputBatch, write_file
from thesis_ae.model.trained_model import TrainedModel


@dataclass
class Totals:
    """The number of rows of a result, and the count and the sum of their `measure`, without NaN."""

    row_count: int = 0
    measure_count: int = 0
    measure_sum: float = 0.0

    def track(self, batches: Iterable[OutputBatch]) -> Iterator[OutputBatch]:
        """Yield `batches`, and add each."""
        for batch in batches:
            measure = np.empty(0) if batch.measure is None else batch.measure
            count, total = np.count_nonzero(~np.isnan(measure)), np.nansum(measure, dtype=float)
            self.add(Totals(len(batch.values), int(count), float(total)))
            yield batch

    def add(self, other: Totals) -> None:
        self.row_count += other.row_count
        self.measure_count += other.measure_count
        self.measure_sum += other.measure_sum


def iter_results(
    operation: Operation, model: TrainedModel, source: Table | Features
) -> Iterator[OutputBatch]:
    """Yield `operation` of each batch of `source`, in order."""
    batches = _iter_input(source, model, are_codes=operation is decode_batch)
    return map_batches(partial(operation, with_float32_network(model)), batches)


def _iter_input(
    source: Table | Features, model: TrainedModel, are_codes: bool
) -> Iterator[Features]:
    if not isinstance(source, Table):
        if source.image_shape and model.image_shape not in (None, source.image_shape):
            raise UserError(
                f"The model is for images of {model.image_shape}, not {source.image_shape}."
            )
        categories = Categories() if are_codes else model.categories
        for batch in source.iter_batches(model.n_features):
            values = model.select_columns(batch.values)[0] if categories else batch.values
            yield replace(batch, values=values)
    elif are_codes:
        names = model.select_code_names(source.column_names)
        for batch in iter_features(source, names, len(names)):
            # Decoded rows are wider than their codes, and several times as large again as text.
            yield from batch.iter_batches(4 * model.n_features)
    else:
        yield from iter_features(source, model.columns, model.n_features, model.categories)


def write_parts(
    operation: Operation,
    model: TrainedModel,
    table: Table,
    output_directory: Path,
    map_tasks: Callable[..., Iterable[Totals]] = map,
) -> Iterator[Totals]:
    """Write one Parquet file for each of `table.parts`, and yield its totals.

    `output_directory`, which must be new or empty, appears once all parts are complete.
    `map_tasks` is like `map`, and may run a task again or in another process.
    """
    output_directory = output_directory.resolve()
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=output_directory.parent) as parent:
        staging = Path(parent, "parts")
        paths = [staging / name.with_suffix(".parquet") for name in table.parts]
        yield from map_tasks(partial(_write_part, operation, model), table.parts.values(), paths)
        for path in staging.rglob(".*"):  # from a worker that was killed
            path.unlink()
        if output_directory.exists():
            shutil.copymode(output_directory, staging)
        staging.replace(output_directory)


def _write_part(operation: Operation, model: TrainedModel, part: Table, path: Path) -> Totals:
    totals = Totals()
    try:
        write_file(totals.track(iter_results(operation, model, part)), path)
    except UserError as error:
        raise UserError(f"In {part.path}: {error}") from error
    return totals
