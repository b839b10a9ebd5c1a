"""Any input gives a table or a `UserError`. Any other exception is a bug."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import sparse

from thesis_ae.errors import UserError

VALUES = [[1.5, 1234.5, 3], [1.75, 70.25, 4], [1.6, np.nan, -7]]
TOKENS = [*'a1,;."\n\t -#', "\n", "1.5", "2,5", "1.234", "\r", "é", "inf", "Total", "\0", "%"]


def check_result_or_user_error(read, content, name):
    try:
        assert min(read(content, name).values.shape) > 0
    except UserError as error:
        assert len(str(error)) < 1000


@pytest.fixture(scope="module")
def valid_files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("valid")
    frame = pd.DataFrame(VALUES, ["x", "y", "zé"], ["a", "b", "c"])
    frame.to_csv(directory / "t.csv")
    (directory / "t.csv.gz").write_bytes(gzip.compress(frame.to_csv().encode(), mtime=0))
    frame.to_excel(directory / "t.xlsx")
    frame.to_parquet(directory / "t.parquet")
    np.save(directory / "t.npy", VALUES)
    np.savez_compressed(directory / "t.npz", VALUES)
    sparse.save_npz(directory / "sparse.npz", sparse.csr_array(VALUES), compressed=False)
    for suffix in ("png", "jpg", "tif"):
        Image.new("L", (4, 3), 7).save(directory / f"image.{suffix}")
    return {path.name: path.read_bytes() for path in sorted(directory.iterdir())}


@given(st.lists(st.sampled_from(TOKENS), max_size=30).map("".join))
@settings(max_examples=120)
def test_arbitrary_text(read, content):
    check_result_or_user_error(read, content, "t.csv")


@given(st.binary(max_size=40), st.sampled_from(["csv", "xlsx", "parquet", "npy", "npz", "png"]))
def test_arbitrary_bytes(read, content, suffix):
    check_result_or_user_error(read, content, f"t.{suffix}")


@given(st.data())
@settings(max_examples=300)
@pytest.mark.filterwarnings("ignore")  # the libraries warn about the damage
def test_damaged_file(read, valid_files, data):
    name = data.draw(st.sampled_from(list(valid_files)))
    content, rng = bytearray(valid_files[name]), data.draw(st.randoms(use_true_random=True))
    for _ in range(rng.randint(1, 4)):
        offset = rng.randrange(len(content))
        content[offset : offset + rng.choice([1, 1, 1, 9])] = rng.randbytes(1)
    check_result_or_user_error(read, bytes(content), name)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("t.csv", "delimited.infer_layout"),
        ("t.csv", "layout.Layout.select_columns"),
        ("t.xlsx", "workbook._build_column"),
        ("t.parquet", "parquet._get_range_label"),
        ("t.npy", "arrays.as_matrix"),
        ("image.png", "images._get_file_white_level"),
    ],
)
def test_our_own_bug_is_not_a_user_error(name, function, valid_files, read, monkeypatch):
    def raise_bug(*_):
        raise TypeError("bug")

    monkeypatch.setattr(f"thesis_ae.io.{function}", raise_bug)
    with pytest.raises(TypeError, match="bug"):
        read(valid_files[name], name)
