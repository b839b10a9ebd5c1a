"""Conversion of Arrow columns to numbers, including text with locale-specific formatting."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thesis_ae.data.types import Array
from thesis_ae.errors import UserError

type Column = pa.Array | pa.ChunkedArray

# A workbook column with cells of several types. `text` is set for every non-empty cell, and
# `number` for those that the workbook stores as numbers, whose `text` is never parsed.
MIXED_TYPE = pa.struct([("number", pa.float64()), ("text", pa.string())])

NA_VALUES = "", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"
_UNIT = r"(?:[a-z]{0,2}\p{Sc}|%)"  # \p{Sc} is any currency sign; letters precede it in US$ and R$
_GROUP_SEPARATORS = {".": ", '\u2019", ",": ". '\u2019"}
_SCAN_ROWS, _SAMPLE_COLUMNS, _SAMPLE_CELLS = 10_000, 50, 500


def _build_pattern(decimal: str) -> str:
    integer = rf"(?:\d+|[1-9]\d?\d?(?:[{_GROUP_SEPARATORS[decimal]}]\d\d\d)+)"
    digits = rf"(?:{integer}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?"
    amount = rf"(?:{_UNIT} *{digits}|{digits}(?: ?{_UNIT})?)"
    negative = rf"{_UNIT} *(?:-{digits}|\({digits}\))|\({amount}\)|{amount}-"
    return rf"^(?:[+-]?(?:{amount}|inf|infinity)|{negative})$"


_PATTERNS = {decimal: _build_pattern(decimal) for decimal in ".,"}


class ParsedColumn(NamedTuple):
    """The numbers of a column."""

    values: Array  # shape (n_rows,); NaN where a value is missing or invalid
    invalid_rows: Array  # sorted indices of the values that are neither numbers nor missing

    def head(self, n_rows: int) -> ParsedColumn:
        return ParsedColumn(self.values[:n_rows], self.invalid_rows[self.invalid_rows < n_rows])


def is_text(column: Column) -> bool:
    """Return whether `column` has one of Arrow's string types."""
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def unwrap_mixed(column: Column) -> Column:
    """Return the text of a column of `MIXED_TYPE`, and any other column unchanged."""
    return pc.struct_field(column, "text") if column.type == MIXED_TYPE else column


def parse_numbers(
    column: Column, decimal: str = ".", na_values: Sequence[str] = ()
) -> ParsedColumn:
    """Convert a column to numbers. Dates, categories and booleans are invalid.

    Parameters
    ----------
    column : pyarrow.Array or pyarrow.ChunkedArray of shape (n_rows,)
        Of any type. Only strings are parsed.
    decimal : {".", ","}, default="."
        Decimal mark of the strings.
    na_values : sequence of str, default=()
        Additional markers of missing values. A numeric marker also matches by value.

    Returns
    -------
    ParsedColumn
    """
    numbers, text = _split_by_type(column)
    if numbers is None and text is None:
        is_present = pc.is_valid(column).to_numpy(zero_copy_only=False)
        return ParsedColumn(np.full(len(column), np.nan), np.flatnonzero(is_present))
    if text is None:
        values, invalid_rows = numbers.to_numpy(zero_copy_only=False), np.empty(0, int)
    else:
        values, invalid_rows = _parse_text(text, decimal, na_values)
        if numbers is not None:
            # A workbook stores 5% as 0.05, so the text 5% would be on another scale.
            is_percentage = _match(pc.fill_null(text, ""), "%") & ~np.isnan(values)
            invalid_rows = np.union1d(invalid_rows, np.flatnonzero(is_percentage))
            values = np.where(is_percentage, np.nan, values)
            values = np.fmax(values, numbers.to_numpy(zero_copy_only=False))  # one side is NaN
    if markers := list(_filter_numeric_markers(na_values)):
        is_marker = np.isin(values, np.array(markers, np.result_type(values, np.float32)))
        values = np.where(is_marker, np.nan, values)
    return ParsedColumn(values, invalid_rows)


def _filter_numeric_markers(na_values: Sequence[str]) -> Iterable[float]:
    for marker in na_values:
        with suppress(ValueError):
            yield float(marker)


def _split_by_type(column: Column) -> tuple[Column, Column]:
    """Return the numeric values and the strings of `column`; None for a kind that it lacks."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column, None
    if pa.types.is_decimal(column.type):
        return column.cast(pa.float64()), None
    if column.type == MIXED_TYPE:
        numbers = pc.struct_field(column, "number")
        return numbers, pc.if_else(pc.is_null(numbers), unwrap_mixed(column), None)
    if column.type == pa.string_view():  # which few compute functions accept
        return None, column.cast(pa.large_string())
    return None, column if is_text(column) else None


def _parse_text(text: Column, decimal: str, na_values: Sequence[str]) -> ParsedColumn:
    with suppress(pa.ArrowInvalid):
        return _cast_text(text, decimal)
    markers = [*NA_VALUES, *map(str.upper, NA_VALUES), *na_values]
    text = pc.utf8_trim_whitespace(text)
    text = pc.if_else(pc.is_in(text, pa.array(markers, text.type)), None, text)
    with suppress(pa.ArrowInvalid):
        return _cast_text(text, decimal)
    # Regular expressions are slow, so each distinct string is matched once.
    encoded = pa.chunked_array(text if isinstance(text, pa.ChunkedArray) else [text])
    encoded = encoded.cast(pa.large_string()).combine_chunks()
    encoded = encoded.dictionary_encode(null_encoding="encode")
    values, is_invalid = _parse_formatted_text(encoded.dictionary, decimal, na_values)
    indices = encoded.indices.to_numpy()
    return ParsedColumn(values[indices], np.flatnonzero(is_invalid[indices]))


def _cast_text(text: Column, decimal: str) -> ParsedColumn:
    """Parse unformatted numbers, or raise `pyarrow.ArrowInvalid`."""
    if decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "_"), ",", ".")
    if len(text) > 1000:
        text[:16].cast(pa.float64())  # a cast is slow if it fails on every value
    return ParsedColumn(text.cast(pa.float64()).to_numpy(zero_copy_only=False), np.empty(0, int))


def _parse_formatted_text(
    text: pa.Array, decimal: str, na_values: Sequence[str]
) -> tuple[Array, Array]:
    """Return the values of `text`, and a mask of its invalid strings."""
    text = _normalize_text(text)
    is_number = _match(text, _PATTERNS[decimal])
    numbers = text.filter(is_number)
    units = pc.struct_field(pc.extract_regex(numbers, f"(?P<unit>{_UNIT})"), "unit")
    digits = pc.replace_substring_regex(numbers, rf"{_UNIT}|[(){_GROUP_SEPARATORS[decimal]}]", "")
    digits = pc.replace_substring(pc.utf8_trim(digits, "+-"), decimal, ".")
    signs = np.where(_match(numbers, r"^\D*[-(]|-$"), -1, 1)
    values = np.full(len(text), np.nan)
    values[is_number] = signs * digits.cast(pa.float64()).to_numpy()
    is_number[is_number] = _has_majority_unit(units, values[is_number])
    values[~is_number] = np.nan
    return values, ~(is_number | _is_missing(text, na_values))


def _has_majority_unit(units: pa.Array, values: Array) -> Array:
    """Return a mask that is False for €5 among dollars, and for 0.05 among percentages."""
    if units.null_count == len(units):
        return np.ones(len(units), bool)
    names = pc.fill_null(units, "").to_numpy(zero_copy_only=False)
    needs_unit = (names != "") | ((values != 0) & (names == "%").any())
    majority_unit = Counter(names[needs_unit]).most_common(1)[0][0]
    return np.asarray(~needs_unit | (names == majority_unit))


def _normalize_text(text: Column) -> Column:
    """Trim and lowercase strings, and convert typographic spaces and minus signs to ASCII."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(pc.fill_null(text, "")))
    text = pc.replace_substring_regex(text, "[\u00a0\u2009\u202f]", " ")
    return pc.replace_substring(text, "\u2212", "-")


def _match(text: Column, pattern: str) -> Array:
    return np.array(pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False))


def _is_missing(normalized_text: Column, na_values: Sequence[str]) -> Array:
    markers = _normalize_text(pa.array([*NA_VALUES, *na_values], normalized_text.type))
    return np.asarray(pc.is_in(normalized_text, markers).to_numpy(zero_copy_only=False))


def classify_text(strings: Sequence[str], na_values: Sequence[str] = ()) -> tuple[Array, Array]:
    """Return masks of the `strings` that are numbers under either decimal mark, and words."""
    text = _normalize_text(pa.array(strings, pa.string()))
    is_missing = _is_missing(text, na_values)
    is_number = _match(text, "|".join(_PATTERNS.values()))
    return is_number & ~is_missing, ~(is_number | is_missing)


class _DecimalEvidence(NamedTuple):
    """What the values of one numeric column show about the decimal mark."""

    mark: str
    is_certain: bool  # False if the mark could also group thousands, as in 1.949
    example: str
    has_integers: bool = False


def infer_decimal(
    columns: Sequence[Column], separator: str | None, na_values: Sequence[str] = ()
) -> str | None:
    """Infer the decimal mark from the first rows in which a numeric column has a point or a comma.

    Parameters
    ----------
    columns : sequence of pyarrow.Array or pyarrow.ChunkedArray, each of shape (n_rows,)
        Columns that hold mostly words have no effect on the result.
    separator : str or None
        Field separator, if the columns are from a text file.
    na_values : sequence of str, default=()
        Additional markers of missing values.

    Returns
    -------
    {".", ","} or None
        None if the values do not depend on the mark.

    Raises
    ------
    UserError
        If both marks are plausible.
    """
    if not any(is_text(column) or column.type == MIXED_TYPE for column in columns):
        return None
    for start in range(0, len(columns[0]), _SCAN_ROWS):
        slices = (column.slice(start, _SCAN_ROWS) for column in columns)
        candidates = (_find_decimal_evidence(column, na_values) for column in slices)
        if evidence := list(islice(filter(None, candidates), _SAMPLE_COLUMNS)):
            first_values = (column[0] for column in columns if is_text(column))
            has_integers = any(str(value).strip().lstrip("-").isdigit() for value in first_values)
            return _choose_decimal(evidence, separator, has_integers)
    return None


def _find_decimal_evidence(column: Column, na_values: Sequence[str]) -> _DecimalEvidence | None:
    numbers, text = _split_by_type(column)
    if numbers is not None:
        values = numbers.to_numpy(zero_copy_only=False)
        if len(fractions := values[np.modf(values)[0] ** 2 > 0]):
            return _DecimalEvidence(".", True, str(fractions[0]))
    if text is None:
        return None
    has_mark = pc.or_(pc.match_substring(text, "."), pc.match_substring(text, ","))
    if not pc.any(has_mark).as_py():
        return None
    marked, unmarked = (
        _normalize_text(text.filter(mask)[:_SAMPLE_CELLS])
        for mask in (has_mark, pc.invert(has_mark))
    )
    marked = marked.filter(~_is_missing(marked, na_values))
    is_integer, is_word = classify_text(unmarked.to_pylist(), na_values)
    point, comma = (_match(marked, _PATTERNS[mark]) for mark in ".,")
    is_number = point | comma
    if not is_number.any() or (
        is_number.sum() + is_integer.sum() <= (~is_number).sum() + is_word.sum()
    ):
        return None
    if (point != comma).any():
        mark, is_valid = (".", point) if point.sum() >= comma.sum() else (",", comma)
        return _DecimalEvidence(mark, True, marked.filter(is_valid & (point != comma))[0].as_py())
    example = marked.filter(is_number)[0].as_py()
    return _DecimalEvidence("." if "." in example else ",", False, example, any(is_integer))


def _choose_decimal(
    evidence: Sequence[_DecimalEvidence], separator: str | None, has_integer_columns: bool
) -> str:
    with_point = [column for column in evidence if column.mark == "."]
    n_point = sum(column.is_certain for column in with_point)
    n_comma = sum(column.is_certain for column in evidence if column.mark == ",")
    # Semicolons separate the fields in locales with a decimal comma, and commas in the others.
    if n_point and (n_point >= n_comma or separator == ","):
        return "."
    if n_comma and (not with_point or (separator == ";" and n_comma >= len(with_point))):
        return ","
    if separator == "," and len(with_point) >= max(n_comma, 1):
        return "."
    # Three decimals in every value are a fixed format; 1.949 next to 987 is not.
    mark = evidence[0].mark
    is_fixed_format = all(column.mark == mark and not column.has_integers for column in evidence)
    if is_fixed_format and (not has_integer_columns if separator == ";" else mark == "."):
        return mark
    examples = {column.mark: repr(column.example[:40]) for column in reversed(evidence)}
    raise UserError(
        f"The decimal mark is ambiguous in {' and '.join(examples.values())}: points and commas "
        "can each mark decimals or group thousands. Set `decimal` to point or comma."
    )
