import bz2
import csv
import gc
import gzip
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thesis_ae.errors import UserError
from thesis_ae.io import delimited
from thesis_ae.io.features import iter_features
from thesis_ae.io.reading import open_input
from thesis_ae.io.table import ReadOptions

CLEAN = (
    "id,name,height,weight µg,score\n007,Ann,1.5,1234.5,3\n008,Bé,1.75,70.25,4\n010,Cy,1.6,,-7\n"
)
NAMES = "height", "weight µg", "score"
VALUES = [[1.5, 1234.5, 3], [1.75, 70.25, 4], [1.6, np.nan, -7]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
MATRIX = np.random.default_rng(0).uniform(1, 99, (400, 3)).round(2)


def format_rows(separator=",", rows=MATRIX):
    return [separator.join(map(str, row)) for row in rows]


def get_passthrough(features):
    return {name: column.to_pylist() for name, column in features.passthrough.items()}


def stream(lines, names=("a", "b", "c")):
    Path("t.csv").write_text("\n".join(lines))
    table = open_input(Path("t.csv"), ReadOptions())
    return [batch.values for batch in iter_features(table, names, len(names))], table.notes


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(delimited, "MAX_LINE_BYTES", 256)
    monkeypatch.setattr(delimited, "_MIN_BATCH_ROWS", 1)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", ").replace("Ann", '"Ann"'),
        CLEAN.replace(",,", ",NA,").replace(",", "   ").replace("weight µg", '"weight µg"'),
        EUROPEAN,
        EUROPEAN.replace("1234", "1.234"),
        EUROPEAN.replace("1234", "1\u00a0234").replace("-", "\u2212"),
        EUROPEAN + ";;;;,,,\n;;;;,,,\n",
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace("1234.5", '"$1,234.50"').replace("70.25", "$70.25"),
        CLEAN.replace("3\n", "3%\n").replace("4\n", "4 %\n").replace("-7", "-7%"),
        EUROPEAN.replace("1234,5", "1.234,5 €").replace("-7", "(7)"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n") + ",,,,\n",
        CLEAN.replace("3\n", "3\n  \n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n", 1),
        CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
        CLEAN.replace(",,", ",N/A,"),
        "Survey, 2024\n\n" + CLEAN,
        "Survey;;;;\nRows;3;;;\n" + EUROPEAN,
        CLEAN.replace("score\n", "score\n,,m,µg,points\n"),
        CLEAN.replace("score\n", "score\n,,m,,\n"),
        CLEAN.replace("score\n", "score\n--,----,------,-,-\n"),
        f"```csv\n{CLEAN}```\n",
        CLEAN + "Total,,4.85,1304.75,0\n",
        CLEAN + "Total,,4.85,1304.75,0\n\nSource: a survey, 2024\n,,m = metres,,\n",
        CLEAN + "!table_end\n",
    ],
)
def test_dialects_give_the_same_table(content, read):
    features = read(content)
    assert features.names == NAMES
    np.testing.assert_array_equal(features.values, VALUES)
    assert get_passthrough(features) == {"id": ["007", "008", "010"], "name": ["Ann", "Bé", "Cy"]}


@pytest.mark.parametrize(("name", "compress"), [("t.CSV.GZ", gzip), ("t.csv.bz2", bz2)])
def test_compressed_files_are_read(name, compress, read):
    content = compress.compress(CLEAN.encode("cp1252"))
    np.testing.assert_array_equal(read(content, name).values, VALUES)
    with pytest.raises(UserError, match="Cannot read"):
        read(content[:-12], name)


@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1)), min_size=2, max_size=4))
@settings(max_examples=30)
def test_utf8_text_passes_through_unchanged(read, notes):
    file = io.StringIO()
    csv.writer(file).writerows(
        [["note", "a", "b"], *([f"x{note}", 0.5, i] for i, note in enumerate(notes))]
    )
    assert get_passthrough(read(file.getvalue())) == {"note": [f"x{note}" for note in notes]}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_encoding_is_inferred_from_text_far_into_the_file(encoding, read):
    content = "note,a,b\n" + "ok,1.5,2\n" * 40_000 + "Zoë,1.5,2\n"
    assert read(content.encode(encoding)).passthrough["note"][-1].as_py() == "Zoë"


@pytest.mark.parametrize(
    ("content", "names", "n_rows"),
    [
        ("1.5,2.5,3.5\n3.5,1.5,2.5\n", None, 2),
        ("1,5;2,5;3,5\n3,5;1,5;2,5\n", None, 2),
        ("1,5 2,5 3,5\n3,5 1,5 2,5\n", None, 2),
        ("1,2,3\n3,1,2\n1,2,4\n", None, 3),
        ("x,NA,NA\ny,1,2\nz,4,3\n", None, 3),
        ("Na,K\n1,2\n4,3\n", ("Na", "K"), 2),
        ('a,b,note\n1,2,x\n3,4,"two\nlines, with, commas"\n', ("a", "b"), 2),
        ("a\tb\n1\t2\t\n4\t3\n", ("a", "b"), 2),
        ("a,1.5,2.5\nb,1.5,0.5\n", None, 2),
        ("0,1,2\n3.5,1.5,2.5\n0.1,0.2,0.3\n", ("0", "1", "2"), 2),
        (",0,1,2\n0,3.5,1.5,2.5\n1,0.1,0.2,0.3\n", ("0", "1", "2"), 2),
        (",0,1,2\n0,3,1,2\n1,1,0,3\n", ("0", "1", "2"), 2),
        ("land,2020,2021,2022\nA,5,3,4\nB,1,7,2\n", ("2020", "2021", "2022"), 2),
        ("# measured in the lab in May\n# a b\n1.5 2.5\n3.5 0.5\n", ("a", "b"), 2),
    ],
)
def test_header_is_inferred(content, names, n_rows, read):
    features = read(content)
    assert (features.names, len(features.values)) == (names, n_rows)


@pytest.mark.parametrize("separator", ["\t", " ", ","])
@pytest.mark.parametrize("row_name", ['"{}"', "s{}"])
def test_r_row_names_pass_through(separator, row_name, read):
    rows = [[row_name.format(i), *row] for i, row in enumerate(MATRIX[:5])]
    features = read("\n".join(format_rows(separator, ["abc", *rows])))
    assert (features.names, features.reasons) == (("a", "b", "c"), {"unnamed_1": "index"})
    np.testing.assert_array_equal(features.values, MATRIX[:5])


@pytest.mark.parametrize("index", [0, 3, 399])
def test_repeated_tabs_are_one_separator_only_if_no_value_is_missing(index, read):
    lines = format_rows("\t")
    lines[index] = lines[index].replace("\t", "\t\t", 1)
    np.testing.assert_array_equal(read("\n".join(lines)).values, MATRIX)
    lines[7] = "1.5\t\t2.5"
    with pytest.raises(UserError, match=f"Row {index + 1} of the data has 4 field"):
        read("\n".join(lines))


@pytest.mark.parametrize("index", [0, 5, 250, 399])
@pytest.mark.parametrize("line", ["1.5,2.5", "1.5,2.5,3.5,4.5", "7", '"1.5,2.5,3.5'])
def test_ragged_row_is_named(index, line, small_batches):
    lines = format_rows()
    lines[index] = line
    if line.startswith('"'):
        lines = [*lines[: index + 1], "1.5,2.5,3.5"]
    with pytest.raises(UserError, match=f"Row {index + 1} of the data has"):
        stream(["a,b,c", *lines])


@pytest.mark.parametrize("index", [5, 250])
@pytest.mark.parametrize("line", ["# second part", "a,b,c"])
def test_text_among_the_data_is_named(index, line, small_batches):
    lines = format_rows()
    lines.insert(index, line)
    with pytest.raises(UserError, match=f"Row {index + 1} of the data"):
        stream(["a,b,c", *lines])


@pytest.mark.parametrize("n_empty", [1, 200])
def test_rows_with_no_value_keep_their_position_unless_trailing(n_empty, small_batches):
    lines, empty = format_rows(), [",,"] * n_empty
    total = ",".join(["Total", *map(str, MATRIX.sum(axis=0)[1:])])
    batches, notes = stream(["a,b,c", ",,", *lines[:9], *empty, *lines[9:], total, *empty, "end"])
    expected = np.insert(MATRIX, [0] + [9] * n_empty, np.nan, axis=0)
    assert len(batches) > 10
    np.testing.assert_array_equal(np.concatenate(batches), expected)
    assert notes == [
        "Skipped 1 line(s) of text below the data.",
        "Skipped the last row, which holds the others' totals.",
        f"Skipped {n_empty} trailing row(s) with no feature value.",
    ]


def test_decimal_mark_is_inferred_from_a_late_batch(small_batches):
    batches, _ = stream(["a;b;c", *["1;2;3"] * 300, "1,234;2,5;3"])
    assert batches[-1][-1].tolist() == [1.234, 2.5, 3]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("decimals", [2, 3])
def test_comma_lists_beside_decimal_points_are_text(separator, decimals, read):
    frame = pd.DataFrame({"choices": ["1,2", "2,3"], "a": [63.422, 80.7], "b": [2.62, 72.491]})
    content = frame.to_csv(index=False, sep=separator, float_format=f"%.{decimals}f")
    if decimals == 3 and separator != ",":  # the points could group thousands
        with pytest.raises(UserError, match="`decimal`"):
            read(content)
    else:
        features = read(content)
        assert get_passthrough(features) == {"choices": ["1,2", "2,3"]}
        np.testing.assert_array_equal(features.values, frame[["a", "b"]].round(decimals))


@pytest.mark.parametrize("decimal", ".,")
def test_three_decimals_in_every_value_are_not_thousands(decimal, read):
    content = "a;b\n63.422;2.620\n80.700;72.491\n".replace(".", decimal)
    assert read(content).values.tolist() == [[63.422, 2.62], [80.7, 72.491]]


def test_text_column_does_not_decide_the_decimal_mark(read):
    features = read("note\ta\tb\n1,2\t6.691\t1.250\nok\t7.125\t2.500\nfine\t8.000\t1.750\n")
    assert features.values[:, 0].tolist() == [6.691, 7.125, 8]


def test_identifiers_pass_through(read):
    content = (
        "id,userId,group_id,acid,zip,when,tweet,mass\n"
        "1,5,1,7,01234,2024-01-02,1234567890123456700,2e30\n"
        "1,6,1,8,01234,2024-01-03,1234567890123456701,3e30\n"
    )
    features = read(content)
    assert features.names == ("group_id", "acid", "mass")
    assert get_passthrough(features)["tweet"] == ["1234567890123456700", "1234567890123456701"]
    assert read(content, use=["USERID"], ignore=["acid"]).names == ("userId", "group_id", "mass")


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([0, 1, 0, 1]),
        pd.Index([0.5, 1.5, 2.5, 3.5]),
        pd.Index([3, 3, 4, 4], name="id"),
        pd.RangeIndex(12, name="sample"),
        pd.MultiIndex.from_product([[1, 2], [10, 20]]),
    ],
)
def test_pandas_index_passes_through(index, read):
    features = read(pd.DataFrame(MATRIX[: len(index)], index, list("abc")).to_csv())
    np.testing.assert_array_equal(features.values, MATRIX[: len(index)])
    levels = [list(map(str, index.get_level_values(i))) for i in range(index.nlevels)]
    assert list(get_passthrough(features).values()) == levels


def test_pandas_index_names_below_multi_level_columns_are_not_data(read):
    columns = pd.MultiIndex.from_product([["mean"], list("abc")])
    features = read(pd.DataFrame(MATRIX[:2], pd.Index(["x", "y"], name="site"), columns).to_csv())
    assert (features.names, get_passthrough(features)) == (tuple("abc"), {"site": ["x", "y"]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1.75", "tall"), r"Row 2 .*'height'.*'tall'"),
        (CLEAN.replace("1.5,", "tall,"), r"Row 1 .*'height'.*'tall'"),
        (CLEAN.replace("-7", "inf"), r"Row 3 .*'score'"),
        (CLEAN.replace("1234.5", "1,234.5"), "Row 1 of the data has 6 field"),
        (CLEAN.replace("\n", ",\n").replace("70.25,4,", "70,25,4"), "Row 2 .* has no name"),
        (CLEAN.replace("score", "score,rank"), "header has 6 names"),
        (CLEAN.replace("score", "height"), "named 'height'"),
        ("a,b\n1.5,2.5,3\n4.5,1.5,2\n", "header has 2 names"),
        ('a,b,note\n1,2,x\n3,4,"y\n5,6,z\n', "Row 2 .* unclosed quote"),
        ("name,x,y\nAnn,1,3\nBob,2,3\nSmith, J,1,2\n", "Row 3 of the data has 4 field"),
        ("name,x,y\nAnn,1,3\nBob,2,3\n1.5\n", "Row 3 of the data has 1 field"),
        ("name,x,y\nAnn,1,3\nBob,2,3\nCy,1\n", "Row 3 of the data has 2 field"),
        ("a,b\n5%,2\n0.06,3\n7%,4\n0,1\n", "Row 2 .*'0.06'"),
        ("a,b\n$1,2\n€3,4\n$5,6\n", "Row 2 .*'€3'"),
        ("a;b\n1.5;2.5\n2.5;0.5\n3,5;1,5\n", "Row 3 .*'3,5'"),
        ("a;b\n1,234;5\n2,345;6\n", "`decimal`"),
        ("a;b\n1.949;987\n2.345;600\n", "`decimal`"),
        ("a\tb\n1.949\t5\n987\t6\n", "`decimal`"),
        ("a,b\nm,kg\n1,2\n3,1\n", "`header` to 1"),
        ("a,b\n", "no rows"),
        ("", "empty"),
        ("a,b\nx,y\n", "None of the columns"),
        (b"a,b\n\x81\x8d,1\n", "`encoding`"),
    ],
)
def test_invalid_or_ambiguous_file_is_refused(content, message, read):
    with pytest.raises(UserError, match=message):
        read(content)


def test_options_override_inference(read):
    assert read("a;b\n1,234;5\n2,345;6\n", decimal=",").values[0, 0] == 1.234
    assert read("a;b\n1.949;987\n", decimal=",").values.tolist() == [[1949, 987]]
    assert read("a,b\nm,kg\n1,2\n3,1\n", header=1).values.tolist() == [[1, 2], [3, 1]]
    assert read("a:b\n1:2\n", separator=":").values.tolist() == [[1, 2]]
    assert read("я,b\n1,2\n".encode("cp1251"), encoding="cp1251").names == ("я", "b")
    features = read("a,b\n***,2\n3,-9999.0\n5,6\n", na_values=("***", "-9999"))
    np.testing.assert_array_equal(features.values, [[np.nan, 2], [3, np.nan], [5, 6]])


def test_temporary_copy_is_deleted_after_an_error(read, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(UserError, match="Row 2") as error:
        read("a b\n1 2\n3\n4 5\n")
    assert list(tmp_path.glob("thesis-ae-*"))
    del error
    gc.collect()
    assert not list(tmp_path.glob("thesis-ae-*"))


def test_too_many_columns_are_refused_before_the_rows_are_read():
    Path("t.csv").write_text(("1," * 100_000 + "1\n") * 20)
    with pytest.raises(UserError, match="100,001 columns"):
        open_input(Path("t.csv"), ReadOptions())


def test_real_tables_are_read(real_data, read):
    wine, european, coffee = (
        read(None, real_data / "tables" / f"{name}.csv")
        for name in ("winequality-red", "winequality-red-decimal-comma", "coffee_spectra")
    )
    assert (wine.names, wine.values.shape) == (european.names, (1599, 12))
    np.testing.assert_array_equal(wine.values, european.values)
    assert coffee.values.shape == (60, 1841)


def test_labels_ignore_letter_case_unless_they_are_short_codes(read):
    text = "sex,gene,x\nmale,Aa,1\nMale ,aa,2\nmale,aa,3\nFEMALE,aa,4\n"
    features = read(text, categorical=["sex", "gene"])
    assert features.categories.labels == {0: ("FEMALE", "male"), 1: ("Aa", "aa")}
    assert features.values[:, :2].T.tolist() == [[1, 1, 1, 0], [0, 1, 1, 1]]
    assert "'aa', 'Aa' differ only in letter case" in read.notes


def test_table_of_only_labels_is_read(read):
    features = read("color,size\n" + "red,big\nblue,small\n" * 3, categorical=None)
    assert features.names == ("color", "size")
    assert features.values[:2].tolist() == [[1, 0], [0, 1]]
