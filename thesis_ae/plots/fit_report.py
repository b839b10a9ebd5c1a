"""The interactive HTML report of a fit. Text from the data is escaped, and stays text."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from plotly.colors import qualitative
from plotly.offline import get_plotlyjs

from thesis_ae.data.rows import Rows
from thesis_ae.data.types import Array
from thesis_ae.io.features import Features
from thesis_ae.io.loading import TrainingTable
from thesis_ae.io.writing import format_column
from thesis_ae.model.trained_model import TrainedModel
from thesis_ae.plots import fit_data
from thesis_ae.plots.images import draw_image_grid, draw_reconstructions
from thesis_ae.plots.page import render_page, to_data_url
from thesis_ae.system.atomic import write_text

MAX_PLOTTED_ROWS, MAX_PLOTTED_VALUES = 3000, 2**23
N_LARGEST_ERRORS = 10
MAX_TABLE_COLUMNS = 30  # wider rows are plotted
MAX_IMAGE_COMPONENTS = 10
_STYLE = "label { margin-right: 1.5rem; } select { font: inherit; max-width: 18rem; }"


def write_fit_report(
    path: Path,
    models: Sequence[TrainedModel],
    table: TrainingTable,
    source_name: str,
    include_rows: bool = True,
) -> None:
    """Write a self-contained HTML page about `models`, which differ in their code size.

    Parameters
    ----------
    path : Path
    models : sequence of TrainedModel
    table : TrainingTable
        The data that they were fitted on.
    source_name : str
        Name of the data, for the title.
    include_rows : bool, default=True
        If False, the page has no row's values, name or number.
    """
    features = table.features
    row_count, n_features = features.values.shape
    sample_size = min(MAX_PLOTTED_ROWS, max(200, MAX_PLOTTED_VALUES // n_features))
    sample = np.random.default_rng(0).permutation(row_count)[:sample_size]
    indices = table.large_table.sample_indices if table.large_table else np.arange(row_count)
    page = _Page(features, indices + 1, sample, Rows(features.values).take(sample), include_rows)
    shared: dict[str, Any] = {
        "columns": [],
        "maxLabels": fit_data.MAX_LABELS,
        "palette": qualitative.D3 + qualitative.Dark24,
    }
    if include_rows:
        passthrough = {name: column.take(sample) for name, column in features.passthrough.items()}
        shared["columns"] = fit_data.describe_columns(models[0], page.sample_values, passthrough)
        shared["rows"] = page.row_numbers[sample].tolist()

    sizes = [str(model.summary["code_size"]) for model in models]
    title = f"{source_name} in a code of {', '.join(sizes)}"
    unit = "the data's units" if models[0].summary["scaling"] == "shared" else "standard deviations"
    sampling = f" The plots show {len(sample):,} random rows." * (len(sample) < table.row_count)
    errors = [
        (size, *map(model.summary["validation"].get, ("error", "pca_error")))
        for size, model in zip(sizes, models, strict=True)
    ]
    options = "".join(f"<option>{size}</option>" for size in sizes)
    parts = [
        f"<h1>{escape(title)}</h1>",
        f"<p>{table.row_count:,} rows of {n_features:,} columns.{sampling} Errors are squared, "
        f"summed over a row, and in {unit}.</p>",
        _render_table("Mean error on held-out rows", ["code size", "this model", "PCA"], errors),
        f"<p>{_render_select('size', 'Show the code of', options)}</p>" * (len(models) > 1),
        *map(page.render_section, models),
        _render_json(shared, ' id="shared"'),
        f"<script>{get_plotlyjs()}</script>",
        f"<script>{Path(__file__).with_suffix('.js').read_text(encoding='utf-8')}</script>",
    ]
    write_text(path, render_page(title, "\n".join(parts), _STYLE))


@dataclass(frozen=True)
class _Page:
    """The rows that the sections share. `sample` holds indices into `features`."""

    features: Features
    row_numbers: Array
    sample: Array
    sample_values: Array
    include_rows: bool

    def render_section(self, model: TrainedModel) -> str:
        summary, names = model.summary, model.column_names
        row_errors, column_errors, worst_columns = _compute_errors(
            model, Rows(self.features.values)
        )
        codes = model.map_values(model.encode_values, self.sample_values)
        sample_errors = fit_data.round_values(row_errors[self.sample])
        data = fit_data.describe_components(model, codes)
        data["error"] = {"name": "reconstruction error", "kind": "numbers", "values": sample_errors}
        notes = summary["notes"] if self.include_rows else [summary["note"]]  # others can name rows
        selects = map(_render_select, ("color", "x", "y"), ("Colour by", "x", "y"), strict=True)
        parts = [
            f"<p>{escape(' '.join(notes))}</p>",
            _render_plot("Map of the codes", "map", "".join(selects)),
            _render_plot("Explained variance", "variance", "Measured on the held-out rows."),
        ]
        if model.image_shape:
            parts.append(_render_figure("Along each component", _plot_traversals(model, codes)))
        else:
            data |= fit_data.describe_traversals(model, codes)
            caption = "The change of each column for one standard deviation of each component."
            select = _render_select("component", "The median code, moved along")
            parts += [
                _render_plot("Loadings", "loadings", caption),
                _render_plot("Along each component", "traversal", select),
            ]
        if self.include_rows:
            worst_rows = [
                (self._format_row_name(i), row_errors[i], names[worst_columns[i]])
                for i in np.argsort(-row_errors)[:N_LARGEST_ERRORS]
            ]
            is_sample = len(row_errors) < summary["rows"]
            heading = "Worst rows" + f" of a sample of {len(row_errors):,}" * is_sample
            parts += [
                self._render_reconstructions(model, codes),
                _render_table(heading, ["row", "error", "most of it in"], worst_rows),
            ]
        order = np.argsort(-column_errors)[:N_LARGEST_ERRORS]
        columns = [(names[j], column_errors[j]) for j in order]
        parts.append(_render_table("Worst columns", ["column", "mean error"], columns))
        if summary["stages"]:
            parts.append(_render_plot("Learning curve", "learning"))
        return "\n".join(["<section>", *parts, _render_json(data), "</section>"])

    def _format_row_name(self, index: int) -> str:
        reasons = self.features.reasons
        if not reasons:
            return f"{self.row_numbers[index]}"
        name = min(reasons, key=lambda name: reasons[name] not in ("identifier", "index"))
        label = format_column(self.features.passthrough[name].slice(index, 1))[0].as_py()
        return f"{self.row_numbers[index]} ({label})"

    def _render_reconstructions(self, model: TrainedModel, codes: Array) -> str:
        count = 10 if model.image_shape else 4
        originals, decoded = self.sample_values[:count], model.decode_to_values(codes[:count])
        if model.image_shape:
            images = _to_images(np.stack([originals, decoded]), originals, model.image_shape)
            return _render_figure("Reconstructions", draw_reconstructions(images[0], images[1], ""))
        if model.n_features > MAX_TABLE_COLUMNS:
            return _render_figure("Reconstructions", _plot_rows(originals, decoded))

        def list_cells(row: Array) -> list[Any]:
            cells = (fit_data.list_values(model, j, row[j : j + 1])[0] for j in range(len(row)))
            return ["" if cell is None else cell for cell in cells]

        table_rows = []
        for index, x, y in zip(self.sample[:count], originals, decoded, strict=True):
            table_rows.append([self._format_row_name(index), "original", *list_cells(x)])
            table_rows.append(["", "decoded", *list_cells(y)])
        return _render_table("Reconstructions", ["row", "", *model.column_names], table_rows)


def _compute_errors(model: TrainedModel, rows: Rows) -> tuple[Array, Array, Array]:
    """Return each row's error, each column's mean error, and each row's worst column."""
    row_errors, column_errors, worst_columns = [], np.zeros(rows.n_features), []
    for chunk in rows.iter_chunks():
        errors = np.nan_to_num(model.map_values(model.compute_value_errors, chunk))
        row_errors.append(errors.sum(axis=1))
        worst_columns.append(errors.argmax(axis=1))
        column_errors += errors.sum(axis=0) / len(rows)
    return np.concatenate(row_errors), column_errors, np.concatenate(worst_columns)


def _plot_traversals(model: TrainedModel, codes: Array) -> Figure:
    assert model.image_shape
    components = range(min(codes.shape[1], MAX_IMAGE_COMPONENTS))
    paths = [fit_data.traverse_component(codes, i, np.linspace(2, 98, 9)) for i in components]
    decoded = np.stack(list(map(model.decode_to_values, paths)))
    title = "One row for each component, from its 2nd to its 98th percentile"
    return draw_image_grid(_to_images(decoded, decoded, model.image_shape), title)


def _to_images(grid: Array, reference: Array, image_shape: tuple[int, ...]) -> Array:
    """Convert a `grid` of rows to images from 0 to 1, on the scale of the values of `reference`."""
    low, high = float(np.nanmin(reference)), float(np.nanmax(reference))
    images = np.clip((grid - low) / (high - low or 1), 0, 1).reshape(*grid.shape[:2], *image_shape)
    if image_shape[2:] in ((2,), (4,)):  # over gray, on which both black and white are visible
        colors, alpha = images[..., :-1], images[..., -1:]
        images = (colors * alpha + (1 - alpha) / 2) * np.ones(3)
    return np.asarray(images)


def _plot_rows(originals: Array, decoded: Array) -> Figure:
    figure = Figure((7, 1.4 * len(originals) + 0.6), layout="constrained")
    for number, pair in enumerate(zip(originals, decoded, strict=True), 1):
        axes = figure.add_subplot(len(originals), 1, number)
        lines = axes.plot(np.column_stack(pair), linewidth=0.9)
    figure.legend(lines, ["original", "decoded"], loc="outside upper center", ncols=2)
    figure.supxlabel("column")
    return figure


def _render_json(value: Any, attributes: str = "") -> str:
    text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")  # as in </script>
    return f'<script type="application/json"{attributes}>{text}</script>'


def _render_select(name: str, label: str, options: str = "") -> str:
    return f'<label>{label} <select name="{name}">{options}</select></label>'


def _render_plot(heading: str, name: str, caption: str = "") -> str:
    return f'<h2>{heading}</h2><p>{caption}</p><div class="{name}"></div>'


def _render_figure(heading: str, figure: Figure) -> str:
    return f'<h2>{heading}</h2><img alt="{heading}" src="{to_data_url(figure)}">'


def _render_table(heading: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def render_row(tag: str, cells: Sequence[Any]) -> str:
        texts = (escape(cell) if isinstance(cell, str) else f"{cell:.4g}" for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>\n"

    body = "".join(render_row("td", row) for row in rows)
    return f"<h2>{heading}</h2>\n<table>{render_row('th', header)}{body}</table>"
