"""`thesis-ae encode`, `decode`, `score` and `export`, which apply a saved model with NumPy."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from thesis_ae import load
from thesis_ae.cli import options
from thesis_ae.system.paths import check_output_file

if TYPE_CHECKING:
    from thesis_ae.io.applying import Totals
    from thesis_ae.io.operations import Operation


def _create_command(function: Callable[..., None]) -> click.Command:
    """Decorate `function` as a command that takes MODEL, FILE, --out and the reading options."""
    add_parameters = options.combine_options(
        click.argument("model_file", metavar="MODEL", type=Path),
        click.argument("file", type=Path),
        options.result_file,
        options.reading,
        options.workers,
    )
    return click.command(cls=options.Command)(add_parameters(function))


@_create_command
def encode(**params: Any) -> None:
    """Write each row's code, after the columns that the model does not use."""
    from thesis_ae.io.operations import encode_batch

    _apply(encode_batch, params)


@_create_command
def decode(**params: Any) -> None:
    """Write the row that each code stands for. For images, --out can be a new directory."""
    from thesis_ae.io.operations import decode_batch

    _apply(decode_batch, params, allows_images=True)


@_create_command
def score(**params: Any) -> None:
    """Write each row's squared reconstruction error; NaN for a row with no feature value."""
    from thesis_ae.io.operations import score_batch

    totals = _apply(score_batch, params)
    mean_error = totals.measure_sum / totals.measure_count if totals.measure_count else math.nan
    click.echo(f"Mean error {mean_error:.4g} over {totals.measure_count:,} rows.", err=True)


def _apply(operation: Operation, params: dict[str, Any], allows_images: bool = False) -> Totals:
    from thesis_ae.cli.output import apply_model, check_output
    from thesis_ae.model.trained_model import Task

    check_output(params["out"], params["file"], params["model_file"], allows_images=allows_images)
    model = load(params["model_file"])
    model.check_task(Task.AUTOENCODER)
    return apply_model(operation, model, params["file"], params)


@click.command(cls=options.Command)
@click.argument("model_file", metavar="MODEL", type=Path)
@click.option("--out", type=Path, metavar="FILE.onnx", required=True)
def export(model_file: Path, out: Path) -> None:
    """Write the model as ONNX: FILE.onnx for rows, and FILE.decoder.onnx for codes."""
    from thesis_ae.io.onnx_file import export_onnx

    check_output_file(out, model_file)
    decoder_path = out.with_suffix(".decoder.onnx")
    check_output_file(decoder_path, model_file)
    dtype = export_onnx(load(model_file), out, decoder_path)
    click.echo(f"{out}: rows ({dtype}) to codes and reconstruction")
    click.echo(f"{decoder_path}: codes (float32) to reconstruction")
