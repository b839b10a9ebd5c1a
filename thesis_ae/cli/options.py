"""The options that several commands share, and the reporting of errors."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import click

from thesis_ae.config.optimizers import OPTIMIZERS
from thesis_ae.config.pretrainers import get_pretrainer_names
from thesis_ae.config.recipe import Recipe, get_settings
from thesis_ae.config.usage import format_unused_warning
from thesis_ae.datasets import DATASETS, SCALES
from thesis_ae.errors import TrainingError, UserError

# Python parameters whose option has another name.
_OPTION_NAMES = {
    "n_components": "code_size",
    "random_state": "seed",
    "output_directory": "out",
    "categorical_features": "categorical",
}


class Command(click.Command):
    """A command that exits with 2 on a UserError, 1 on a failure and 130 on Ctrl-C."""

    def add_flags(self, message: str) -> str:
        """Return `message` with this command's flag after each parameter name in backticks."""
        flags: dict[str, str] = {}
        for option in self.params:
            if isinstance(option, click.Option):
                flag = max(option.opts, key=len)
                flags |= dict.fromkeys((str(option.name), flag[2:].replace("-", "_")), flag)
        if "set" in flags:
            flags = {name: f"--set {name}" for name in get_settings()} | flags
        for name, option_name in _OPTION_NAMES.items():
            if option_name in flags:
                flags.setdefault(name, flags[option_name])
        return re.sub(
            r"`(\w+)`",  # a flag is added at the first mention only
            lambda match: f"{match[0]} ({flags.pop(match[1])})" if match[1] in flags else match[0],
            message,
        )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (UserError, TrainingError, OSError) as error:
            click.echo(f"Error: {self.add_flags(str(error))}", err=True)
            ctx.exit(2 if isinstance(error, UserError) else 1)
        except MemoryError:
            click.echo("Error: Out of memory. Use fewer rows, columns or units.", err=True)
            ctx.exit(1)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)


def make_choice(*names: str) -> click.Choice[str]:
    """Return a parameter type that accepts `names` in any letter case."""
    return click.Choice(names, case_sensitive=False)


class PretrainerNames(click.types.StringParamType):
    """Lists the registered pre-trainers when help is printed. `Recipe` validates the value."""

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return f"[{'|'.join(get_pretrainer_names())}]"


DATASET, SCALE = make_choice(*DATASETS), make_choice(*SCALES)

device = click.option(
    "--device",
    type=make_choice("auto", "cpu", "gpu"),
    default="auto",
    help="Where to train. The default, auto, takes a GPU if there is one.",
)
precision = click.option(
    "--precision",
    type=make_choice("auto", "float32", "bfloat16"),
    default="auto",
    help="Of training's matrix products. The default takes bfloat16 on hardware built for it.",
)
optimizer = click.option("--optimizer", type=make_choice(*OPTIMIZERS), help="The fine-tuner.")
settings = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change any setting of docs/settings.md, such as rate, corruption or ift_every.",
)
resume = click.option("--resume", is_flag=True, help="Continue where the same command was stopped.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def combine_options(*decorators: Any) -> Any:
    """Return one decorator that applies all of `decorators`, as if they were stacked in order."""
    return lambda command: reduce(lambda f, decorate: decorate(f), reversed(decorators), command)


training = combine_options(
    click.option("--layers", metavar="500-250-30", help="Encoder widths; the last is the code."),
    click.option(
        "--pretrain",
        type=PretrainerNames(),
        help="The pre-trainer, or one for each layer, separated by commas.",
    ),
    click.option("--ift/--no-ift", default=None, help="Intermediate fine-tuning."),
    optimizer,
    click.option("--epochs", type=int, help="Of the last fine-tuning."),
    click.option("--batch-size", type=int, help="Of fine-tuning."),
)
columns = combine_options(
    click.option("--use", metavar="COLUMN", multiple=True, help="Make it a feature in any case."),
    click.option("--ignore", metavar="COLUMN", multiple=True, help="Pass it through."),
    click.option(
        "--categorical",
        metavar="NAME,...|auto",
        multiple=True,
        help="Columns of labels to use as features. auto takes the text columns with few labels.",
    ),
    click.option(
        "--groups",
        metavar="COLUMN",
        help="Rows with the same value in it stay on one side of the validation split.",
    ),
)
fitting = combine_options(
    click.option(
        "--time-limit",
        type=click.FloatRange(0, min_open=True),
        metavar="SECONDS",
        help="For each model. The best one so far is kept.",
    ),
    resume,
    device,
    click.option("--seed", type=click.IntRange(0), default=0, help="The default is 0."),
)
workers = combine_options(
    click.option("--jobs", type=click.IntRange(1, 256), default=1, help="Local dask workers."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this dask scheduler's workers."),
)
result_file = click.option(
    "--out",
    type=Path,
    metavar="FILE",
    help="A .csv, .tsv, .parquet, .xlsx, .npy or .npz file, or a new directory for a directory of "
    "Parquet parts. The default is CSV on stdout.",
)
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
# The fields of `ReadOptions`.
reading = combine_options(
    click.option("--part", metavar="NAME", help="The workbook's sheet, or the .npz's array."),
    click.option("--encoding", help="Of a text file, if not UTF-8, UTF-16 or Windows-1252."),
    click.option(
        "--separator",
        metavar="S",
        callback=lambda _, __, name: name and _SEPARATOR_NAMES.get(name.lower(), name),
        help="The field separator: one character, tab, or space for runs of spaces and tabs.",
    ),
    click.option(
        "--decimal",
        type=make_choice("point", "comma"),
        callback=lambda _, __, name: {"point": ".", "comma": ","}.get(name),
        help="The decimal mark.",
    ),
    click.option(
        "--na-values",
        metavar="A,B",
        multiple=True,
        callback=lambda _, __, lists: tuple(",".join(lists).split(",")) if lists else (),
        help="More markers of a missing value, such as '***' or -9999.",
    ),
    click.option(
        "--header",
        type=click.IntRange(0),
        metavar="ROW",
        help="The row of names, not counting empty rows; 0 if there is none.",
    ),
)


def parse_overrides(assignments: Sequence[str], **options: Any) -> dict[str, Any]:
    """Return the settings that were given, as options of their own or with --set."""
    overrides = {name: value for name, value in options.items() if value is not None}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set {assignment} has no value. Write it as in --set rate=0.01.")
        overrides[name.strip().lower().replace("-", "_")] = value
    return overrides


def warn_unused_settings(names: Iterable[str], recipes: Iterable[tuple[Recipe, int]]) -> None:
    """Print one warning if no stage of `recipes`, each with its `n_features`, uses a name."""
    if message := format_unused_warning(names, recipes):
        click.echo(f"Warning: {message}", err=True)
