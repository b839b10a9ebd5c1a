"""Reads the file that `fit`, `impute` or `outliers` trains on, and runs the fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import click

from thesis_ae.backend.device import Device
from thesis_ae.cli.row_progress import track_rows
from thesis_ae.data.column_encoder import ColumnEncoder
from thesis_ae.data.column_names import format_names
from thesis_ae.errors import UserError
from thesis_ae.io.features import Features
from thesis_ae.io.loading import ColumnSelection, TrainingTable, load_table
from thesis_ae.io.table import Table
from thesis_ae.model.trained_model import TrainedModel
from thesis_ae.tabular.fit import fit_model
from thesis_ae.tabular.options import FitOptions
from thesis_ae.training.progress import ProgressBar
from thesis_ae.training.stage_cache import StageCache


def load_input(source: Table | Features, params: Mapping[str, Any]) -> TrainingTable:
    """Load `source` with the column options in `params`, and print what is used."""
    options = {name: params[name] for name in ("use", "ignore", "categorical")}
    if isinstance(source, Table):
        use, ignore, categorical = (_split_names(v, source.column_names) for v in options.values())
        is_auto = [name.lower() for name in categorical] == ["auto"]
        selection = ColumnSelection(use, ignore, None if is_auto else categorical, params["groups"])
        table = load_table(source, selection, lambda batches: track_rows(batches, "Read"))
        for note in dict.fromkeys(source.notes):
            click.echo(note, err=True)
    elif any(options.values()) or params["groups"]:
        raise UserError(
            "The input has no named columns for --use, --ignore, --categorical or --groups."
        )
    else:
        table = TrainingTable(source)
    click.echo(_describe_columns(table), err=True)
    return table


def fit_table(
    table: TrainingTable, options: FitOptions, device: Device, label: str, params: Mapping[str, Any]
) -> tuple[TrainedModel, bool]:
    """Return the model, and whether Ctrl-C stopped its training."""
    features = table.features
    encoder = ColumnEncoder(names=features.names, categories=features.categories)
    with ProgressBar(label, stage_lines=False, seconds=params["time_limit"]) as bar:
        model = fit_model(
            features.values, encoder, options, device, groups=table.groups,
            large_table=table.large_table, callback=bar, store=StageCache(reuse=params["resume"]),
        )  # fmt: skip
    model = replace(model, image_shape=features.image_shape)
    if features.categories:
        positions = list(features.categories.labels)
        model = replace(model, parameters=model.parameters | {"categorical_features": positions})
    if features.white_level is not None:
        summary = model.summary | {"white_level": features.white_level}
        model = replace(model, summary=summary, from_image_files=True)
    return model, model.summary["interrupted"] and not bar.expired


def _split_names(values: Sequence[str], column_names: Sequence[str]) -> list[str]:
    """Split each of `values` at its commas, unless it is the name of a column."""
    return [
        name
        for value in values
        for name in ([value] if value in column_names else value.split(","))
    ]


def _describe_columns(table: TrainingTable) -> str:
    features = table.features
    listed_names = f": {format_names(features.names)}" if features.names else ""
    lines = [f"{table.row_count:,} rows. Using {features.values.shape[1]:,} columns{listed_names}."]
    if features.categories:
        names = [features.source_names[index] for index in features.categories.labels]
        lines.append(f"Categorical: {format_names(names)}.")
    for reason in dict.fromkeys(features.reasons.values()):
        names = [name for name in features.reasons if features.reasons[name] == reason]
        hint = " --categorical makes one a feature." if reason == "text" else ""
        lines.append(f"Set aside ({reason}): {format_names(names)}.{hint}")
    return "\n".join(lines)
