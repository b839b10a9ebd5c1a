"""`python -m thesis_ae.cli.ship`: the maintainers' command behind `make ship-records`."""

from pathlib import Path

import click

from thesis_ae.cli import options
from thesis_ae.errors import UserError
from thesis_ae.reproduction.shipped import SHIPPED_RECORDS
from thesis_ae.reproduction.shipping import ship_records
from thesis_ae.runs.store import RecordStore
from thesis_ae.system.paths import get_cache_directory


@click.command(cls=options.Command)
@click.argument("cache_directory", type=Path, default=get_cache_directory)
def ship(cache_directory: Path) -> None:
    """Copy the current full-scale records in CACHE_DIRECTORY/records into the package."""
    source = cache_directory / "records"
    if not source.is_dir():
        raise UserError(f"{source} is not a directory. Give a cache directory of thesis-ae.")
    summary = ship_records(RecordStore(source), SHIPPED_RECORDS)
    click.echo(f"Copied {len(summary.copied)} records.")
    if summary.refused:
        lines = "".join(f"\n  {name}: {reason}" for name, reason in summary.refused.items())
        raise UserError(f"These records were refused. Repeat their runs on a clean commit.{lines}")


if __name__ == "__main__":
    ship()
