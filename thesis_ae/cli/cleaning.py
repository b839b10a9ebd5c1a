"""`thesis-ae impute` and `outliers`, which fit a model on a file and apply it to that file."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from thesis_ae import load
from thesis_ae.cli import options
from thesis_ae.errors import UserError
from thesis_ae.system.paths import check_output_file

if TYPE_CHECKING:
    from thesis_ae.io.applying import Totals
    from thesis_ae.io.operations import Operation
    from thesis_ae.model.trained_model import Task, TrainedModel

_TRAINING_PARAMETERS = {
    *("save", "use", "ignore", "categorical", "groups", "assignments", "time_limit", "resume"),
    *("seed", "contamination"),
}


def _add_parameters(function: Callable[..., None]) -> Any:
    return options.combine_options(
        click.argument("file", type=Path),
        options.result_file,
        click.option("--save", type=Path, metavar="MODEL", help="Save the model that is fitted."),
        click.option("--model", type=Path, metavar="MODEL", help="Apply this model; fit none."),
        options.columns,
        options.reading,
        options.settings,
        options.fitting,
    )(function)


@click.command(cls=options.Command)
@_add_parameters
def impute(**params: Any) -> None:
    """Write FILE with its missing values filled in. Other values are unchanged."""
    from thesis_ae.io.operations import impute_batch
    from thesis_ae.model.trained_model import Task

    model, totals = _fit_and_apply(Task.IMPUTER, impute_batch, params)
    validation = model.summary["validation"]
    sentences = [f"Filled {totals.measure_sum:,.0f} values in {totals.row_count:,} rows."]
    if validation["error"] is not None:
        sentences.append(
            f"On hidden values, the RMSE was {validation['error']:.3g} standard deviations, and "
            f"the column mean's {validation['mean_error']:.3g}."
        )
    if validation["accuracy"] is not None:
        sentences.append(
            f"{validation['accuracy']:.1%} of hidden labels were recovered, and "
            f"{validation['mean_accuracy']:.1%} by the most frequent label."
        )
    click.echo(" ".join(sentences), err=True)


@click.command(cls=options.Command)
@_add_parameters
@click.option(
    "--contamination",
    type=float,
    metavar="F",
    help="The fraction of the rows to flag. By default, the scores' spread sets the threshold.",
)
def outliers(**params: Any) -> None:
    """Write each row's outlier score and flag, and the columns behind each flag."""
    from thesis_ae.io.operations import flag_batch
    from thesis_ae.model.trained_model import Task

    model, totals = _fit_and_apply(Task.OUTLIER_DETECTOR, flag_batch, params)
    click.echo(
        f"Flagged {totals.measure_sum:,.0f} of {totals.row_count:,} rows, with a score above "
        f"{model.summary['threshold']:.3g}. A typical row scores about 1.",
        err=True,
    )


def _fit_and_apply(
    task: Task, operation: Operation, params: dict[str, Any]
) -> tuple[TrainedModel, Totals]:
    from thesis_ae.cli.output import apply_model, check_output

    file, out, model_path = params["file"], params["out"], params["model"]
    check_output(out, file, *filter(None, [model_path, params["save"]]))
    if not model_path:
        return _fit_then_write(task, operation, params)
    context = click.get_current_context()
    for option in context.command.params:
        name = str(option.name)
        if (
            name in _TRAINING_PARAMETERS
            and context.get_parameter_source(name) is not ParameterSource.DEFAULT
        ):
            raise UserError(
                f"{option.opts[0]} is for a new fit, so it cannot be used with --model."
            )
    model = load(model_path)
    model.check_task(task)
    return model, apply_model(operation, model, file, params)


def _fit_then_write(
    task: Task, operation: Operation, params: dict[str, Any]
) -> tuple[TrainedModel, Totals]:
    from thesis_ae.backend.device import choose_device
    from thesis_ae.cli.output import open_source, write_result
    from thesis_ae.cli.training_input import fit_table, load_input
    from thesis_ae.tabular.options import FitOptions

    if params["save"]:
        check_output_file(params["save"], params["file"])
    fit_options = FitOptions(
        settings=options.parse_overrides(params["assignments"]),
        seed=params["seed"],
        task=task,
        contamination=params.get("contamination"),
    )
    device = choose_device(params["device"])
    source = open_source(params["file"], params)  # once, since standard input cannot be reopened
    table = load_input(source, params)
    model, is_interrupted = fit_table(table, fit_options, device, f"{task}:", params)
    for note in model.summary["notes"]:
        click.echo(note, err=True)
    if params["save"]:
        model.save(params["save"])
        click.echo(f"Saved {params['save']}.", err=True)
    if is_interrupted:
        raise KeyboardInterrupt
    # The columns of a file with no header have generated names, which identify them in this file.
    encoder = replace(model.column_encoder, names=table.features.source_names or None)
    del table
    return model, write_result(
        operation, replace(model, column_encoder=encoder), source, params["out"]
    )
