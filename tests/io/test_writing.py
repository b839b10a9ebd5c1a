import csv
import io
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thesis_ae.errors import UserError
from thesis_ae.io.writing import OUTPUT_SUFFIXES, OutputBatch, write_delimited, write_file


def write_and_parse(column, values, separator=","):
    file = io.BytesIO()
    batch = OutputBatch({"a": pa.chunked_array([column])}, ["x", "y"], values)
    write_delimited([batch], file, separator)
    text = io.StringIO(file.getvalue().decode(), newline="")
    return list(csv.reader(text, delimiter=separator))[1:]


@given(
    st.lists(st.tuples(st.text('aé,\t"\r\n ') | st.none(), st.floats(), st.floats()), min_size=1),
    st.sampled_from(",\t"),
)
def test_csv_round_trip(rows, separator):
    values = np.array([row[1:] for row in rows])
    actual = write_and_parse([row[0] for row in rows], values, separator)
    assert [row[0] for row in actual] == [row[0] or "" for row in rows]
    np.testing.assert_array_equal([list(map(float, row[1:])) for row in actual], values)


@pytest.mark.parametrize(
    "dtype",
    [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())],
)
def test_only_executable_text_is_escaped(dtype):
    formulas = ["=1", "=A1", "@SUM(A1)", "+1+1", "-2+cmd|' /C calc'!A0", "-a\n=1", "@a!b"]
    formulas += [" =1", "\u00a0=1", "\t=1", "\r=1"]
    inert = ["-1.5e+3", "+44 (20) 7946", "a=1", "-", "-NxA1b", "@bob", "+1-555-0100", "@zoë_b.c d"]
    column = pa.array(formulas + inert, dtype)
    actual = write_and_parse(column, np.zeros((len(column), 2)))
    assert [row[0] for row in actual] == [f"'{text}" for text in formulas] + inert


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (2**63 + 1, pa.uint64(), "9223372036854775809"),
        (1_700_000_000_123_456_789, pa.timestamp("ns"), "2023-11-14 22:13:20.123456789"),
        (1_700_000_000_000_000_000, pa.timestamp("ns"), "2023-11-14 22:13:20"),
        (1_700_000_000, pa.timestamp("s", "+01:00"), "2023-11-14 23:13:20+0100"),
        (1500, pa.duration("ns"), "1500ns"),
        (True, pa.bool_(), "True"),
    ],
)
def test_typed_values_are_written_exactly(value, dtype, expected):
    actual = write_and_parse(pa.array([value, None], dtype), np.zeros((2, 2)))
    assert [row[0] for row in actual] == [expected, ""]


@pytest.mark.parametrize("suffix", OUTPUT_SUFFIXES)
def test_batches_are_written_completely_or_not_at_all(suffix):
    path, values = Path(f"out{suffix}"), np.arange(24, dtype=np.float32).reshape(12, 2) / 4
    values[5] = np.nan

    def iter_batches(fail):
        for rows in np.split(values, 3):
            yield OutputBatch({"key": pa.array(list("abcd"))}, ["x", "y"], rows)
        if fail:
            raise UserError("invalid row")

    with pytest.raises(UserError):
        write_file(iter_batches(fail=True), path)
    assert not list(Path().iterdir())
    write_file(iter_batches(fail=False), path)
    if suffix in (".npy", ".npz"):
        actual = np.load(path) if suffix == ".npy" else np.load(path)["arr_0"]
    else:
        read_excel = partial(pd.read_excel, engine="openpyxl")
        readers = {".csv": pd.read_csv, ".tsv": pd.read_table, ".xlsx": read_excel}
        actual = readers.get(suffix, pd.read_parquet)(path).set_index("key")
        assert "".join(actual.index) == "abcd" * 3
    np.testing.assert_array_equal(actual, values)
