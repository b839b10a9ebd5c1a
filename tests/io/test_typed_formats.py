"""Workbooks, Parquet and arrays, whose values have types."""

from datetime import date
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from thesis_ae.errors import UserError

NAMES = "a", "b", "c"
VALUES = np.array(
    [[6.691, 1234.125, 3], [1.755, 70.255, 4], [1.625, np.nan, -7], [2.125, 1.125, 1]]
)


@pytest.fixture
def frame():
    return pd.DataFrame(VALUES, columns=NAMES)


def write_workbook(frame, **cells):
    frame.to_excel("t.xlsx", index=False)
    workbook = openpyxl.load_workbook("t.xlsx")
    for coordinate, value in cells.items():
        workbook.active[coordinate] = value
    workbook.save("t.xlsx")


def test_workbook_and_parquet_give_the_same_table(frame, read):
    frame = frame.assign(id=["007", "008", "010", "011"], day=date(2024, 1, 2))
    frame.to_parquet("t.parquet")
    frame.to_excel("t.xlsx", index=False, startrow=2, startcol=1)
    workbook = openpyxl.load_workbook("t.xlsx")
    workbook.active["A1"] = "A title"
    workbook.active["B10"] = "A footnote"
    workbook.create_sheet("Read me", 0)["A1"] = "Only words"
    workbook.save("t.xlsx")
    for name in ("t.parquet", "t.xlsx"):
        features = read(None, name)
        assert features.names == NAMES
        assert [c[0].as_py() for c in features.passthrough.values()] == ["007", date(2024, 1, 2)]
        np.testing.assert_array_equal(features.values, VALUES)


@pytest.mark.parametrize("notes", [["1,2", "ok", "ok", "ok"], ["1,2", "2,3", "1,3", "1,2"]])
@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_text_does_not_change_typed_numbers(notes, name, frame, read):
    frame = frame.assign(note=notes)
    frame.to_excel(name, index=False) if name == "t.xlsx" else frame.to_parquet(name)
    features = read(None, name)
    np.testing.assert_array_equal(features.values, VALUES)
    assert features.passthrough["note"].to_pylist() == notes


def test_decimal_option_applies_only_to_text_cells(frame, read):
    write_workbook(frame, A3="1,755")
    np.testing.assert_array_equal(read(None, "t.xlsx", decimal=",").values, VALUES)


def test_percentage_as_text_among_typed_numbers_is_refused(frame, read):
    write_workbook(frame, A3="5%")
    with pytest.raises(UserError, match=r"Row 2 .*'5%'"):
        read(None, "t.xlsx")


def test_error_cells_are_read_as_in_csv(frame, read):
    write_workbook(frame, B4="#N/A")
    np.testing.assert_array_equal(read(None, "t.xlsx").values, VALUES)
    write_workbook(frame, B4="#DIV/0!")
    with pytest.raises(UserError, match=r"Row 3 .*'b'.*'#DIV/0!'"):
        read(None, "t.xlsx")
    np.testing.assert_array_equal(read(None, "t.xlsx", na_values=("#DIV/0!",)).values, VALUES)


@pytest.mark.parametrize(
    ("index", "names"),
    [
        (pd.Index([0, 1, 0, 1]), ["index"]),
        (pd.Index([0.5, 0.5, 1.5, 2.5], name="depth"), ["depth"]),
        (pd.Index([7, 7, 8, 9], name="a"), ["index"]),
        (pd.RangeIndex(10, 18, 2), ["index"]),
        (pd.RangeIndex(4, name="sample"), ["sample"]),
        (pd.MultiIndex.from_product([[1, 2], [10, 20]]), ["level_0", "level_1"]),
        (pd.MultiIndex.from_product([[1, 2], [10, 20]], names=["x", "y"]), ["x", "y"]),
    ],
)
def test_pandas_index_in_parquet_passes_through(index, names, frame, read):
    frame.set_axis(index).to_parquet("t.parquet")
    features = read(None, "t.parquet")
    np.testing.assert_array_equal(features.values, VALUES)
    assert {name: column.to_pylist() for name, column in features.passthrough.items()} == {
        name: index.get_level_values(level).tolist() for level, name in enumerate(names)
    }


def test_column_named_index_and_long_integers_are_kept(frame, read):
    tweets = [2**62 + i for i in range(4)]
    frame = frame.rename(columns={"a": "index"}).assign(tweet=tweets).set_axis([5, 5, 6, 6])
    frame.to_parquet("t.parquet")
    features = read(None, "t.parquet")
    np.testing.assert_array_equal(features.values, VALUES)
    passthrough = {name: column.to_pylist() for name, column in features.passthrough.items()}
    assert passthrough == {"tweet": tweets, "level_0": [5, 5, 6, 6]}


def test_parquet_parts_are_one_table(frame, read):
    for name in ("year=2023", "year=2024", "_temporary"):
        Path("parts", name).mkdir(parents=True)
    frame[:1].astype({"c": int}).to_parquet("parts/year=2023/part-2.parquet", index=False)
    frame.iloc[1:3, ::-1].to_parquet("parts/year=2023/part-10.parquet", index=False)
    frame[3:].to_parquet("parts/year=2024/part-0.parquet", index=False)
    frame.to_parquet("parts/_temporary/part-0.parquet")
    features = read(None, "parts")
    np.testing.assert_array_equal(features.values, VALUES)
    assert features.passthrough["year"].to_pylist() == ["2023", "2023", "2023", "2024"]
    pq.write_table(pa.table({"a": [1.5]}), "parts/year=2024/part-1.parquet")
    with pytest.raises(UserError, match=r"part-1.* differ in the columns 'b', 'c'"):
        read(None, "parts")


def test_array_formats_give_the_same_rows(read):
    images = np.random.default_rng(0).integers(256, size=(3, 4, 5), dtype=np.uint8)
    np.save("t.npy", images)
    np.savez("t.npz", images=images, labels=np.arange(3))
    sparse.save_npz("sparse.npz", sparse.csc_array(images.reshape(3, -1)))
    for name in ("t.npy", "t.npz"):
        features = read(None, name)
        assert features.image_shape == (4, 5)
        np.testing.assert_array_equal(features.values, images.reshape(3, -1))
    np.testing.assert_array_equal(read(None, "sparse.npz").values.toarray(), images.reshape(3, -1))
