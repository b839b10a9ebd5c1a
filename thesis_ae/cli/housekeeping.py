"""`thesis-ae report` and `thesis-ae cache`."""

from pathlib import Path

import click

from thesis_ae.cli import options
from thesis_ae.errors import UserError
from thesis_ae.system.file_cache import PROGRAMS, RECORDS, STAGES
from thesis_ae.system.paths import check_writable_directory


@click.command(cls=options.Command)
@click.option("--out", type=Path, metavar="DIR", default="results", help="The default is results.")
def report(out: Path) -> None:
    """Write every table, figure and verdict from the shipped records as one page."""
    from thesis_ae.reproduction.report import write_report

    check_writable_directory(out)
    write_report(out)
    click.echo(out / "report.html")


@click.command(cls=options.Command)
@click.option("--clear", is_flag=True, help="Delete the stages and the compiled programs.")
@click.option("--records", is_flag=True, help="With --clear, delete finished runs' records too.")
def cache(clear: bool, records: bool) -> None:
    """Show the size of the cached stages, records and compiled programs.

    Data sets, and files that thesis-ae did not write, are never deleted.
    """
    if records and not clear:
        raise UserError("--records is an option of --clear. Give both to delete the records.")
    for file_cache in (STAGES, RECORDS, PROGRAMS):
        if clear and (records or file_cache is not RECORDS):
            file_cache.clear()
        click.echo(f"{file_cache.get_size() / 1e6:10.1f} MB  {file_cache.directory}")
