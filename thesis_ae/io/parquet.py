"""Parquet files, and directories of Parquet parts."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from thesis_ae.data.column_names import check_unique_names, format_names
from thesis_ae.errors import UserError
from thesis_ae.io.table import ReadOptions, Table, check_column_count, wrap_read_errors

_BATCH_CELLS, _MIN_BATCH_ROWS = 2**20, 256
_ARROW_ERRORS = pa.ArrowException, UnicodeDecodeError


@dataclass(frozen=True)
class _Part:
    """The metadata of one file."""

    path: Path
    schema: pa.Schema
    n_rows: int
    index: list[Any]  # pandas' levels: the name of a stored column, or a range as a dict
    partition: dict[str, str]  # from directories named key=value


def open_parquet(path: Path, part_paths: Sequence[Path], options: ReadOptions) -> Table:
    """Open Parquet files with the same columns as one table.

    Parameters
    ----------
    path : Path
        The file, or the directory of the parts.
    part_paths : sequence of Path
        The files. They are read in natural order: part-2 precedes part-10.
    options : ReadOptions

    Returns
    -------
    Table
        The pandas index and the partition keys are its `index_columns`.
    """
    parts = [_read_metadata(part, path) for part in sorted(part_paths, key=_get_natural_key)]
    parts = [part for part in parts if part.n_rows]
    if not parts:
        raise UserError(f"{path} has no rows.")
    first = parts[0]
    expected = {*first.schema.names, *first.partition}
    for part in parts:
        if different := expected ^ {*part.schema.names, *part.partition}:
            raise UserError(
                f"{part.path} and {first.path} differ in the columns "
                f"{format_names(sorted(different))}. All parts must have the same columns."
            )
    with wrap_read_errors(path, *_ARROW_ERRORS):
        schema = pa.unify_schemas([part.schema for part in parts], promote_options="permissive")

    stored_index = [level for level in first.index if level in schema.names]
    range_label = _get_range_label(parts)
    partition_keys = [key for key in first.partition if key not in schema.names]
    names = [*([range_label] if range_label else []), *schema.names, *partition_keys]
    index_names = [*([range_label] if range_label else []), *stored_index]
    for level, name in enumerate(index_names):
        if re.fullmatch(r"__\w*index\w*__", name):  # named as pandas' reset_index does
            candidates = ["index"] * (len(index_names) == 1) + [f"level_{level}", name]
            index_names[level] = next((n for n in candidates if n not in names), name)
            names[names.index(name)] = index_names[level]
    check_unique_names(names)

    def create_table(source: Path, own_parts: list[_Part], keys: list[str]) -> Table:
        own_names = [*names[: len(names) - len(partition_keys)], *keys]
        iter_batches = partial(_iter_batches, own_parts, schema, own_names, bool(range_label), keys)
        return Table(
            source,
            own_names,
            iter_batches,
            options,
            index_columns=index_names + keys,
            allows_footer=False,
        )

    # A part's partition keys are in its path, which the part of a result has too.
    tables = {
        part.path.relative_to(path): create_table(
            part.path, [replace(part, path=part.path.absolute())], []
        )
        for part in (parts if path.is_dir() else ())
    }
    return replace(create_table(path, parts, partition_keys), parts=tables)


def _iter_batches(
    parts: Sequence[_Part],
    schema: pa.Schema,
    names: list[str],
    has_range_index: bool,
    partition_keys: Sequence[str],
) -> Iterator[pa.RecordBatch]:
    batch_size = max(_MIN_BATCH_ROWS, _BATCH_CELLS // max(1, len(names)))
    for part in parts:
        row_offset = 0
        for batch in _iter_part(part, schema, min(batch_size, part.n_rows)):
            columns = batch.columns
            if has_range_index:
                start, step = part.index[0]["start"], part.index[0]["step"]
                rows = np.arange(row_offset, row_offset + len(batch))
                columns.insert(0, pa.array(start + step * rows))
            columns += [pa.repeat(part.partition[key], len(batch)) for key in partition_keys]
            yield pa.record_batch(columns, names)
            row_offset += len(batch)


def _get_natural_key(path: Path) -> list[Any]:
    tokens = re.split(r"([0-9]+)", path.as_posix())
    return [int(token) if i % 2 else token for i, token in enumerate(tokens)]


def _read_metadata(path: Path, root: Path) -> _Part:
    with wrap_read_errors(path, *_ARROW_ERRORS), pyarrow.parquet.ParquetFile(path) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        names = schema.names
    check_column_count(path, len(names))
    check_unique_names(names)
    with wrap_read_errors(path, json.JSONDecodeError, UnicodeDecodeError):
        pandas_metadata = schema.pandas_metadata or {}
    directories = (name.partition("=") for name in path.relative_to(root).parts[:-1])
    partition = {key: unquote(value) for key, equals, value in directories if equals}
    index = pandas_metadata.get("index_columns", [])
    return _Part(path, schema.remove_metadata(), n_rows, index, partition)


def _get_range_label(parts: Sequence[_Part]) -> str | None:
    """Return a name for a pandas RangeIndex, unless it only numbers the rows from 0."""
    row_offset, is_default = 0, True
    for part in parts:
        match part.index:
            # A range of another length is stale: the rows were filtered without pandas.
            case [{"start": int(start), "stop": int(stop), "step": int(step)}] if (
                step and len(range(start, stop, step)) == part.n_rows
            ):
                is_default &= step == 1 and start in (0, row_offset)
                row_offset += part.n_rows
            case _:
                return None
    name = parts[0].index[0].get("name")
    if name is None:
        return None if is_default else "__index_level_0__"
    return "__index_level_0__" if str(name) in parts[0].schema.names else str(name)


def _iter_part(part: _Part, schema: pa.Schema, batch_size: int) -> Iterator[pa.RecordBatch]:
    # Without pre-buffering, memory does not grow with the size of the file or of a row group.
    with (
        wrap_read_errors(part.path, *_ARROW_ERRORS),
        pyarrow.parquet.ParquetFile(part.path, pre_buffer=False, buffer_size=2**16) as file,
    ):
        for batch in file.iter_batches(batch_size):
            batch.validate(full=True)  # checks that strings are UTF-8, among other things
            yield batch if part.schema == schema else batch.select(schema.names).cast(schema)
