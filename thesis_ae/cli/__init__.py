"""The command line: parse, call, print. Slow imports are deferred to the commands."""

import sys

import click

from thesis_ae import __version__
from thesis_ae.cli.apply import decode, encode, export, score
from thesis_ae.cli.cleaning import impute, outliers
from thesis_ae.cli.fit import fit
from thesis_ae.cli.generate import generate
from thesis_ae.cli.housekeeping import cache, report
from thesis_ae.cli.reproduce import reproduce
from thesis_ae.cli.run import run

__all__ = ["generate_dataset", "main", "reproduce_item"]


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Deep autoencoders for dimensionality reduction, after Bhutani's 2014 thesis."""


for command in (
    fit,
    encode,
    decode,
    score,
    impute,
    outliers,
    export,
    run,
    reproduce,
    report,
    cache,
):
    main.add_command(command)


def reproduce_item(item: str) -> None:
    """Run `thesis-ae reproduce ITEM` with the options in `sys.argv`."""
    reproduce([item, *sys.argv[1:]])


def generate_dataset(name: str) -> None:
    """Write a generated data set, with the options in `sys.argv`."""
    generate(obj=name)
