import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from thesis_ae.data import matrix, rows
from thesis_ae.data.column_encoder import ColumnEncoder
from thesis_ae.data.matrix import as_matrix
from thesis_ae.data.rows import Rows
from thesis_ae.errors import UserError

VALUES = np.array([[1, 0, 3], [4, 1, 6]])


@pytest.mark.parametrize(
    "X",
    [
        np.ma.masked_equal([[1, -9999], [0, 1]], -9999),
        np.ma.masked_invalid([[1, np.inf], [0, 1]]),
        np.array([[1, pd.NA], [0, 1]], object),
        [[1, None], [0, 1]],
        pa.table({"a": [1, 0], "b": [None, 1]}),
        *(
            pd.DataFrame({"a": [1, 0], "b": pd.array([pd.NA, 1], dtype)})
            for dtype in ("object", "Int64", "Float32", "boolean", "int8[pyarrow]", "category")
        ),
    ],
)
def test_masks_and_nulls_are_missing_values(X):
    np.testing.assert_array_equal(as_matrix(X)[0], [[1, np.nan], [0, 1]])


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b", "c"],
        [2019, 2020, 2021],
        [0, 1, 2],
        [2, 0, 1],
        [0.0, 1.0, 2.0],
        ["a", 7, "c"],
        pd.MultiIndex.from_tuples([("x", 1), ("x", 2), ("y", 1)]),
    ],
)
@pytest.mark.parametrize("dtype", ["int64", "Int64"])
def test_any_column_labels_are_matched_after_serialization(labels, dtype):
    frame = pd.DataFrame(VALUES, columns=labels, dtype=dtype)
    encoder = ColumnEncoder.deserialize(*ColumnEncoder.from_input(frame).serialize())
    np.testing.assert_array_equal(encoder.select_columns(frame.iloc[:, ::-1])[0], VALUES)


def test_input_without_names_is_matched_by_position():
    named, unnamed = pd.DataFrame(VALUES, columns=list("abc")), pd.DataFrame(VALUES)
    for fitted, new in [(named, unnamed), (unnamed, named), (VALUES, named), (named, VALUES)]:
        np.testing.assert_array_equal(
            ColumnEncoder.from_input(fitted).select_columns(new)[0], VALUES
        )


def test_missing_and_repeated_labels_are_rejected():
    encoder = ColumnEncoder.from_input(pd.DataFrame(VALUES, columns=[2019, 2020, 2021]))
    with pytest.raises(UserError, match="missing: '2019'"):
        encoder.select_columns(pd.DataFrame(VALUES, columns=[2020, 2021, 2022]))
    with pytest.raises(UserError, match="More than one column is named 'a'"):
        as_matrix(pd.DataFrame(VALUES, columns=list("aba")))


@pytest.mark.parametrize("create_frame", [pd.DataFrame, pa.table])
def test_dates_are_rejected_by_column_name(create_frame):
    with pytest.raises(UserError, match="Column 'day' must hold real numbers"):
        as_matrix(create_frame({"x": [1.0, 2.0], "day": np.array([0, 1], "datetime64[s]")}))


def test_large_frame_keeps_separate_columns(monkeypatch):
    monkeypatch.setattr(matrix, "MAX_STACKED_ELEMENTS", 0)
    columns = [np.arange(5, dtype=np.int8), np.array([0.5, np.nan, 2, 3, 4])]
    source = Rows(matrix.stack_columns(columns))
    assert source.values.arrays[0] is columns[0]
    assert source.has_missing_values
    np.testing.assert_array_equal(source.subset(np.array([4, 0])).take(), [[4, 4], [0, 0.5]])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_chunks_cover_the_selected_rows_in_order(convert, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_ELEMENTS", 6)
    values, indices = np.arange(30).reshape(10, 3), np.array([9, 0, 4, 5, 2])
    chunks = list(Rows(convert(values), scale=0.5).subset(indices).iter_chunks())
    assert list(map(len, chunks)) == [2, 2, 1]
    np.testing.assert_array_equal(np.concatenate(chunks), values[indices] / 2)
