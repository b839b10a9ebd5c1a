"""`thesis-ae run`: train one autoencoder on one of the papers' data sets."""

import json
import secrets
import time
from pathlib import Path
from typing import Any

import click

from thesis_ae.cli import options
from thesis_ae.config.settings import format_layers
from thesis_ae.datasets.presets import PRESETS
from thesis_ae.errors import TrainingError
from thesis_ae.model.likelihoods import CROSS_ENTROPY, SQUARED_ERROR
from thesis_ae.runs.api import (
    MODEL_FILE_NAME,
    RECORD_FILE_NAME,
    RunResult,
    build_run_spec,
    train_run,
)
from thesis_ae.system.paths import check_output_file


@click.command(cls=options.Command)
@click.option("--dataset", type=options.DATASET, help="Required, unless --recipe names one.")
@click.option(
    "--preset",
    type=options.make_choice(*PRESETS),
    help="thesis (the default): alternate sparsity and IFT, with our whitened optimiser. faithful: "
    "alternate sparsity with the thesis's momentum SGD. fast: under the thesis's error "
    "soonest. best: the lowest error. hinton: RBMs, then conjugate gradient.",
)
@options.training
@click.option("--scale", type=options.SCALE, help="The default, full, is the thesis's size.")
@click.option("--seed", type=click.IntRange(0), help="The default is 0.")
@click.option("--recipe", type=Path, metavar="RECORD", help="Repeat the run of this record.json.")
@options.settings
@options.device
@options.precision
@options.resume
@click.option("--out", type=Path, metavar="DIR", help="The default is a new directory in runs/.")
@options.as_json
def run(
    dataset: str | None,
    preset: str | None,
    scale: str | None,
    seed: int | None,
    recipe: Path | None,
    assignments: tuple[str, ...],
    device: str,
    precision: str,
    resume: bool,
    out: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Train an autoencoder and, at full scale, compare its error with the thesis's.

    Saves the model, a record and figures. With --json, figures are drawn only if --out is given.
    """
    from thesis_ae.training.progress import ProgressBar

    overrides = options.parse_overrides(assignments, **settings)
    spec = build_run_spec(dataset, preset, scale, seed, recipe, overrides)
    if not recipe:
        options.warn_unused_settings(overrides, [(spec.recipe, spec.n_features)])
    default_name = f"{spec.dataset}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    output_directory = out or Path("runs", default_name)
    for name in (MODEL_FILE_NAME, RECORD_FILE_NAME):
        check_output_file(output_directory / name)
    with ProgressBar() as progress_bar:
        result = train_run(spec, device, precision, resume, progress_bar)
    result.save(output_directory)
    click.echo(json.dumps(result.record.to_dict()) if as_json else format_summary(result))
    if out or not as_json:
        result.save_figures(output_directory)
    click.echo(f"Saved in {output_directory}", err=True)
    if result.record.status == "interrupted":
        click.echo("That is the best model so far. Add --resume to continue.", err=True)
        raise KeyboardInterrupt
    if result.record.status == "collapsed":
        raise TrainingError("the network is no better than the mean image. Try --set retry=true.")


def format_summary(result: RunResult) -> str:
    """Return a run's errors as a table. Only a full-scale run is compared with the thesis."""
    from thesis_ae.model.baselines import compute_mean_errors

    record, data = result.record, result.data

    def format_errors(label: str, errors: dict[str, float]) -> str:
        entropy = f"{errors[CROSS_ENTROPY]:.2f}" if CROSS_ENTROPY in record.test else "-"
        return f"{label:18}{entropy:>14}{errors[SQUARED_ERROR]:15.2f}"

    lines = [
        f"{'':18}{'cross-entropy':>14}{'squared error':>15}",
        format_errors("test, mean image", compute_mean_errors(data.train.rows, data.test.rows)),
        format_errors("validation", record.validation),
        format_errors("test", record.test),
    ]
    if (published := record.published) and record.scale != "full":
        lines.append("Errors compare with the thesis's only at --scale full.")
    elif published:
        label, source = "thesis", published["source"]
        if published["differs"]:
            label, source = "thesis, nearest", f"{source}, which {'; '.join(published['differs'])}"
        lines.append(f"{label:18}{published[CROSS_ENTROPY]:14.2f}")
        lines.append(f"{'thesis, best':18}{published['best']:14.2f}")
        lines.append(click.wrap_text(f"The line {label!r} is from {source}.", 100))
    layers = format_layers([len(layer.bias) for layer in result.model.network.encoder])
    lines.append(f"Trained {layers} in {record.seconds['total']:.0f} s.")
    return "\n".join(lines)
