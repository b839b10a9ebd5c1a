"""`impute`, `outliers`, and categorical columns at the command line."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from thesis_ae.cli import main

TEXT = "id,kind,x,n,note\n07,a,1.5,1,=A1\n08, b ,,2,\n09,NA,4.5,,x\n10,b,3,6,y\n11,None,3,3,z\n"


def read_output(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), dtype=str, keep_default_na=False)


def test_impute_keeps_the_columns_and_the_observed_values(cli):
    result = CliRunner().invoke(main, "impute - --categorical kind --save m", input=TEXT)
    filled = read_output(result)
    assert list(filled) == ["id", "kind", "x", "n", "note"]
    assert filled.id.tolist() == ["07", "08", "09", "10", "11"]
    assert filled.kind.tolist() == ["a", " b ", "b", "b", "None"]
    assert filled.x.astype(float).tolist() == pytest.approx([1.5, 3, 4.5, 3, 3])
    assert filled.note.tolist() == ["'=A1", "", "x", "y", "z"]
    assert "Filled 3 values in 5 rows" in result.stderr

    new = pd.DataFrame({"n": pd.array([None, 2**60 + 1]), "x": [0.1, None], "kind": ["new", None]})
    new.to_parquet("new.parquet")
    for suffix, read in {"parquet": pd.read_parquet, "xlsx": pd.read_excel}.items():
        assert cli(f"impute new.parquet --model m --out out.{suffix}").exit_code == 0
        filled = read(f"out.{suffix}")
        assert filled.x.tolist() == [0.1, pytest.approx(3)]
        assert filled.kind.tolist() == ["new", "b"]
    assert pd.read_parquet("out.parquet").n.tolist() == [3, 2**60 + 1]


def test_arrays_and_files_without_a_header_are_imputed(cli):
    np.save("t.npy", [[1, np.nan], [3, 4], [np.nan, 6]])
    cli("impute t.npy --out out.npy")
    np.testing.assert_allclose(np.load("out.npy"), [[1, 5], [3, 4], [2, 6]], atol=1e-5)
    Path("t.csv").write_text("1.5,a,7\n,b,8\n2.5,a,3\n")
    filled = read_output(cli("impute t.csv --ignore column_3"))
    assert filled.column_1.astype(float).tolist() == pytest.approx([1.5, 2, 2.5])


def test_outliers_writes_scores_flags_and_columns(cli):
    values = np.random.default_rng(0).normal(size=(15, 3))
    values[4, 1] = 500
    pd.DataFrame(values, columns=["a", "=b", "c"]).to_csv("t.csv", index_label="id")
    result = cli("outliers t.csv --contamination 0.05 --save m")
    flagged = read_output(result).query("is_outlier == 'True'")
    assert flagged[["id", "outlier_columns"]].to_numpy().tolist() == [["4", "'=b"]]
    assert "Flagged 1 of 15 rows" in result.stderr
    assert cli("outliers t.csv --model m").stdout == result.stdout


def test_labels_pass_through_unless_named_and_then_decode(cli):
    Path("t.csv").write_text(TEXT)
    cli("fit t.csv --code-size 2 --out m")
    assert list(read_output(cli("encode m t.csv"))) == ["id", "kind", "note", "code_1", "code_2"]
    cli("fit t.csv --code-size 5 --nested --categorical kind --out m")
    cli("encode m t.csv --out codes.csv")
    decoded = read_output(cli("decode m codes.csv"))
    assert list(decoded) == ["id", "note", "kind", "x", "n"]
    assert decoded.kind.tolist() == ["a", "b", "b", "b", "None"]
    pd.read_csv("codes.csv")[["code_1"]].to_csv("prefix.csv", index=False)
    assert read_output(cli("decode m prefix.csv")).shape == (5, 3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("impute t.csv --model m", "model of an imputer"),
        ("impute t.csv --model m --save new", "--save is for a new fit"),
        ("impute t.csv --out t.csv", "overwrite"),
        ("impute t.csv --save new.csv --out new.csv", "overwrite"),
        ("outliers t.csv --contamination 5", "(--contamination)"),
        ("outliers t.csv --categorical nope", "'nope'"),
        ("fit t.csv --code-size 0,9 --out new", "such as 0.9"),
        ("fit t.csv --code-size 2 --categorical kind --ignore kind --out new", "both"),
        ("decode m codes.csv --out new.npy", "labels"),
        ("export m --out new.onnx", "'kind' hold labels"),
    ],
)
def test_mistakes_exit_with_2_and_write_nothing(line, message, cli):
    Path("t.csv").write_text(TEXT)
    Path("codes.csv").write_text("code_1\n0.5\n")
    cli("fit t.csv --code-size 1 --categorical kind --out m")
    result = cli(line)
    assert (result.exit_code, list(Path().glob("new*"))) == (2, [])
    assert message in result.stderr
