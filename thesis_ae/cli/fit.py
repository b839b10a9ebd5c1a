"""`thesis-ae fit`: train an autoencoder on the user's own file."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from thesis_ae.cli import options
from thesis_ae.errors import UserError
from thesis_ae.system.paths import check_output_file

if TYPE_CHECKING:
    from thesis_ae.model.trained_model import TrainedModel

_SETTING_OPTIONS = "layers", "pretrain", "ift", "optimizer", "epochs", "batch_size", "nested"


@click.command(cls=options.Command)
@click.argument("file", type=Path)
@click.option(
    "--code-size",
    metavar="K",
    required=True,
    help="Or several to compare, as in 2,5,10, or a fraction of the variance, as in 0.9.",
)
@click.option(
    "--nested", is_flag=True, default=None, help="Train every prefix of the code to decode."
)
@click.option("--out", type=Path, metavar="MODEL", help="Several sizes go to MODEL-2, MODEL-5, ...")
@click.option("--report", type=Path, metavar="FILE.html", help="Write a page about the fit.")
@click.option(
    "--report-rows/--no-report-rows",
    default=True,
    help="Whether the report embeds some rows' values and names. By default it does.",
)
@options.columns
@options.reading
@click.option(
    "--scaling",
    type=options.make_choice("auto", "standard", "shared"),
    default="auto",
    help="standard scales each column by itself, shared all by one number.",
)
@options.training
@options.settings
@options.fitting
@options.as_json
def fit(file: Path, code_size: str, out: Path | None, report: Path | None, **params: Any) -> None:
    """Learn a code for the rows of FILE, and compare it with PCA's.

    FILE is delimited text (- for standard input), Parquet, xlsx, .npy, .npz, or a directory of
    images or Parquet parts. Ctrl-C keeps the best model so far.
    """
    from thesis_ae.backend.device import choose_device
    from thesis_ae.cli.output import open_source
    from thesis_ae.cli.training_input import fit_table, load_input
    from thesis_ae.tabular.options import FitOptions

    code_sizes = _parse_code_sizes(code_size)
    if len(code_sizes) == 1 and not out:
        raise UserError("Say where to save the model with --out, such as --out model.safetensors.")
    model_paths = _get_paths_by_size(out, code_sizes)
    for path in model_paths.values():
        check_output_file(path, file)
    if report:
        check_output_file(report, file, *model_paths.values())
    settings = options.parse_overrides(
        params["assignments"], **{name: params[name] for name in _SETTING_OPTIONS}
    )
    fits = [FitOptions(size, settings, params["scaling"], params["seed"]) for size in code_sizes]
    device = choose_device(params["device"])
    table = load_input(open_source(file, params), params)
    click.echo(f"On the {device.kind.upper()}: {device.name}", err=True)

    models, results = [], []
    for fit_options in fits:
        size = fit_options.code_size
        model, is_interrupted = fit_table(table, fit_options, device, f"code of {size}:", params)
        if model_path := model_paths.get(size):
            model.save(model_path)
        models.append(model)
        saved_name = model_path and str(model_path)
        results.append(model.summary | {"recipe": model.recipe, "model": saved_name})
        click.echo(_describe_result(model, model_path), err=params["as_json"])
        if is_interrupted:
            break
    if report:
        from thesis_ae.plots.fit_report import write_fit_report

        write_fit_report(report, models, table, file.name, params["report_rows"])
        if params["report_rows"]:
            note = "embeds some rows of the data and their names. --no-report-rows leaves them out."
            click.echo(f"{report} {note}", err=True)
    if params["as_json"]:
        document = results[0]
        if len(code_sizes) > 1:
            document = {"rows": document["rows"], "code_size": code_sizes, "sizes": results}
        columns = {"columns": model.column_names, "set_aside": table.features.reasons}
        click.echo(json.dumps(document | columns))
    if is_interrupted:
        raise KeyboardInterrupt


def _parse_code_sizes(text: str) -> list[float]:
    parts = [part.strip() for part in text.split(",")]
    # "0,9" is rejected for its 0, so a decimal comma is never read as two sizes.
    if not all(re.fullmatch(r"0*[1-9][0-9]{0,5}|0?\.0*[1-9][0-9]*", part) for part in parts):
        raise UserError(
            f"--code-size is {text[:80]!r}. Give a whole number above 0, several such as 2,5,10, "
            "or a fraction of the variance such as 0.9."
        )
    return list(dict.fromkeys(float(part) if "." in part else int(part) for part in parts))


def _get_paths_by_size(path: Path | None, code_sizes: list[float]) -> dict[float, Path]:
    if path is None or len(code_sizes) == 1:
        return dict.fromkeys(code_sizes, path) if path else {}
    return {size: path.parent / f"{path.stem}-{size}{path.suffix}" for size in code_sizes}


def _describe_result(model: TrainedModel, model_path: Path | None) -> str:
    summary = model.summary
    error, pca_error = (summary["validation"][key] for key in ("error", "pca_error"))
    ratio = f" ({error / pca_error:.2f} of it)" if pca_error else ""
    sentences = [
        f"Code of {summary['code_size']}: held-out error {error:.4g}, "
        f"PCA's {pca_error:.4g}{ratio}.",
        f"It explains {sum(summary['explained_variance_ratio']):.1%} of the variance.",
        *summary["notes"],
        "Stopped early; --resume continues." if summary["interrupted"] else "",
        f"Saved {model_path}." if model_path else "",
    ]
    return " ".join(filter(None, sentences))
