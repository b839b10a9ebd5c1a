"""Excel and OpenDocument workbooks. Cells keep the types that the workbook stores."""

from collections.abc import Sequence
from datetime import date
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError

from thesis_ae.data.column_names import format_names
from thesis_ae.errors import UserError
from thesis_ae.io.layout import HEAD_ROWS, format_cell, infer_layout
from thesis_ae.io.numbers import MIXED_TYPE
from thesis_ae.io.table import ReadOptions, Table, wrap_read_errors

type Cells = Sequence[Sequence[Any]]


def open_workbook(path: Path, options: ReadOptions) -> Table:
    """Load the sheet `options.part`, or the only sheet with numbers, as a table of one batch."""
    rows = [row for row in _load_sheet(path, options.part) if not all(map(_is_empty, row))]
    head = [list(map(_get_text, row)) for row in rows[:HEAD_ROWS]]
    layout = infer_layout(head, options)
    fields = [_build_column(cells) for cells in zip(*rows[layout.first_data_row :], strict=True)]
    batch = layout.select_columns(fields, 0)
    return Table(
        path, list(layout.columns), lambda: iter([batch]), options,
        layout.has_header, layout.index_columns, notes=layout.notes,
    )  # fmt: skip


def _load_sheet(path: Path, name: str | None) -> Cells:
    with wrap_read_errors(path, CalamineError):
        workbook = CalamineWorkbook.from_path(path)
    if name and name not in workbook.sheet_names:
        raise UserError(
            f"`part` is {name!r}, but the sheets of {path} are "
            f"{format_names(workbook.sheet_names)}."
        )
    sheets = {}
    for sheet_name in [name] if name else workbook.sheet_names:
        with wrap_read_errors(path, CalamineError):
            sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
            sheets[sheet_name] = sheet.to_python(preserve_errors=True)
    numeric_sheets = [
        sheet_name
        for sheet_name, rows in sheets.items()
        if any(map(_is_number, chain.from_iterable(rows)))
    ]
    if len(numeric_sheets) > 1:
        raise UserError(
            f"{path} has numbers on the sheets {format_names(numeric_sheets)}. "
            "Set `part` to one of them."
        )
    if numeric_sheets:
        return sheets[numeric_sheets[0]]
    return max(sheets.values(), key=len, default=[])


def _is_empty(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _is_number(cell: Any) -> bool:
    return type(cell) in (float, int)


def _get_text(cell: Any) -> str:
    """Return the cell as a CSV export has it; an error is its code, such as #DIV/0!."""
    return cell.value if isinstance(cell, CellError) else format_cell(cell)


def _build_column(cells: Sequence[Any]) -> pa.Array:
    values: list[Any] = [None if cell == "" else cell for cell in cells]
    types = set(map(type, values)) - {type(None)}
    if types <= {float, int}:
        column = pa.array(np.array(values, np.float64), from_pandas=True)
        numbers = column.drop_null().to_numpy()
        is_integer = ((numbers == np.rint(numbers)) & (np.abs(numbers) <= 2**53)).all()
        return column.cast(pa.int64()) if is_integer else column
    if types == {date}:
        return pa.array(values, pa.date32())
    text = pa.array([None if cell is None else _get_text(cell) for cell in values], pa.string())
    if types.isdisjoint({float, int}):
        return text
    numbers = pa.array([float(cell) if _is_number(cell) else None for cell in values], pa.float64())
    return pa.StructArray.from_arrays([numbers, text], fields=list(MIXED_TYPE))
