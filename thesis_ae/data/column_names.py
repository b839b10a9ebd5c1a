"""Matching of column names, and their formatting in messages."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

from thesis_ae.errors import UserError

type ColumnNames = tuple[str, ...] | None

MAX_LISTED_NAMES = 15


def check_unique_names(names: Sequence[Any]) -> None:
    """Raise `UserError` if `names` has a duplicate."""
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"More than one column is named {duplicates[0]!r}. Give each its own name.")


def format_label(label: Any) -> str:
    """Return the name for a data frame's column label. Levels are joined with a slash."""
    return "/".join(map(str, label)) if isinstance(label, tuple) else str(label)


def normalize_name(name: str) -> str:
    """Return `name` in NFKC form, case-folded and without surrounding whitespace."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def match_names(expected: Sequence[str], actual: Sequence[str]) -> list[str]:
    """Return the item of `actual` for each of `expected`, by exact or else normalized name."""
    exact = set(actual) & set(expected)
    normalized = {normalize_name(name): name for name in actual if name not in exact}
    matches = [name if name in exact else normalized.get(normalize_name(name)) for name in expected]
    if missing := [name for name, match in zip(expected, matches, strict=True) if match is None]:
        raise UserError(
            f"These columns are missing: {format_names(missing)}. Found: {format_names(actual)}."
        )
    return [name for name in matches if name is not None]


def format_names(names: Sequence[Any]) -> str:
    """Return the first `MAX_LISTED_NAMES` of `names` for a message, and a count of the rest."""
    omitted_count = len(names) - MAX_LISTED_NAMES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(map(repr, names[:MAX_LISTED_NAMES])) + suffix
