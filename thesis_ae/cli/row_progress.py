"""A running count of rows on stderr, for commands that stream a file."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click

TERMINAL_SECONDS, LOG_SECONDS = 1, 30  # between updates


def track_rows[T](
    batches: Iterable[T], verb: str, count_rows: Callable[[Any], int] = lambda b: len(b.values)
) -> Iterator[T]:
    """Yield `batches`, and print how many rows have passed. A short job prints nothing."""
    is_terminal = sys.stderr.isatty()
    interval = TERMINAL_SECONDS if is_terminal else LOG_SECONDS
    row_count, line, last_time = 0, "", time.monotonic()
    try:
        for batch in batches:
            yield batch
            row_count += count_rows(batch)
            if time.monotonic() - last_time >= interval:
                line, last_time = f"{verb} {row_count:,} rows.", time.monotonic()
                click.echo(f"{line}\r" if is_terminal else line, nl=not is_terminal, err=True)
    finally:
        if is_terminal and line:
            click.echo(f"{' ' * len(line)}\r", nl=False, err=True)
