import re
from pathlib import Path

import pytest

from thesis_ae.cli import main


@pytest.mark.parametrize(
    ("command", "message", "expected"),
    [
        (
            "run",
            "`batch_size` is 0; `batch_size`",
            "`batch_size` (--batch-size) is 0; `batch_size`",
        ),
        ("run", "Lower `rate`.", "Lower `rate` (--set rate)."),
        ("fit", "Lower `n_components`.", "Lower `n_components` (--code-size)."),
        ("report", "Lower `rate` or `dask worker`.", "Lower `rate` or `dask worker`."),
    ],
)
def test_flags_are_added_to_parameter_names(command, message, expected):
    assert main.commands[command].add_flags(message) == expected


@pytest.mark.parametrize("command", main.commands)
def test_every_option_is_documented(command):
    page = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    flags = {flag for parameter in main.commands[command].params for flag in parameter.opts}
    assert {flag for flag in flags if flag.startswith("--")} <= set(re.findall(r"--[\w-]+", page))
