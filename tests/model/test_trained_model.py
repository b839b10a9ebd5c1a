from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from thesis_ae import load
from thesis_ae.data.column_encoder import ColumnEncoder
from thesis_ae.data.scaling import Scaling
from thesis_ae.errors import UserError
from thesis_ae.model import model_file, trained_model
from thesis_ae.model.network import Layer, Network
from thesis_ae.model.tensor_file import load_arrays, save_arrays

W = np.arange(6, dtype=np.float32).reshape(3, 2)
LAYERS = Layer(W, np.float32([1, 2]), "linear"), Layer(W.T, np.zeros(3, np.float32), "linear")
MODEL = trained_model.TrainedModel(Network(LAYERS), {"layers": [2]})


def test_save_and_load_round_trip():
    MODEL.save("model")
    model = load("model")
    assert model.recipe == {"layers": [2]}
    assert model.transform([[1, 0, 1]]).tolist() == [[5, 8]]
    assert model.inverse_transform([[1, 1]]).tolist() == [[1, 5, 9]]
    assert model.reconstruction_error([[0, 0, 0]]).tolist() == [2**2 + 8**2 + 14**2]


def test_error_skips_missing_values_and_is_nan_without_any():
    scaling = Scaling(np.zeros(3), np.ones(3), np.zeros(3), np.ones(3))
    model = replace(MODEL, column_encoder=ColumnEncoder(scaling))
    errors = model.reconstruction_error([[0, np.nan, 0], [np.nan] * 3])
    np.testing.assert_array_equal(errors, [2**2 + 14**2, np.nan])


def test_scaling_is_stored_under_the_documented_keys():
    scaling = Scaling(*np.repeat([[1.0], [2], [3], [4]], 3, axis=1))
    replace(MODEL, column_encoder=ColumnEncoder(scaling)).save("model")
    arrays = safetensors.numpy.load_file("model")
    keys = "scaling.offset", "scaling.spread", "scaling.mean", "scaling.varies"
    assert [arrays[key][0] for key in keys] == [1, 2, 3, 4]


def test_rows_of_the_wrong_width_are_rejected():
    with pytest.raises(UserError, match=r"\(n, 3\)"):
        MODEL.transform([[1, 2]])


@given(st.integers(1, 400), st.integers(1, 60))
def test_truncated_or_altered_file_is_rejected(tmp_path, truncated_bytes, position):
    path = tmp_path / "model"
    MODEL.save(path)
    original = path.read_bytes()
    altered = bytearray(original)
    altered[-position] ^= 1
    for content in (original[:-truncated_bytes], altered):
        path.write_bytes(content)
        with pytest.raises(UserError, match="Cannot open"):
            load(path)


def test_foreign_missing_and_newer_files_are_named_as_such(monkeypatch):
    safetensors.numpy.save_file({"w": W}, "foreign")
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        MODEL.save("newer")
    for name, text in {
        "foreign": "not written by",
        "missing": "No such",
        "newer": "Upgrade",
    }.items():
        with pytest.raises(UserError, match=text):
            load(name)


JSON = st.recursive(
    st.none() | st.integers(-1, 3) | st.sampled_from(["linear", "silu", "?"]),
    st.lists,
    max_leaves=4,
)
SHAPES = st.lists(st.integers(0, 3), max_size=3)


@given(st.data())
@settings(max_examples=150)
def test_any_file_with_a_valid_checksum_loads_or_raises_user_error(data):
    replace(MODEL, column_encoder=ColumnEncoder(Scaling(*np.ones((4, 3))))).save("model")
    arrays, metadata = load_arrays(Path("model"))
    name = data.draw(st.sampled_from([*arrays, *metadata]))
    container, values = (metadata, JSON) if name in metadata else (arrays, SHAPES.map(np.ones))
    container[name] = data.draw(values)
    if data.draw(st.integers(0, 3)) == 3:
        del container[name]
    save_arrays(Path("model"), arrays, metadata)
    try:
        model = load("model")
    except UserError as error:
        assert "Cannot open model" in str(error)
    else:
        assert model.inverse_transform(model.transform(np.ones((5, 3)))).shape == (5, 3)


@given(st.binary(max_size=60), st.booleans())
def test_foreign_bytes_are_rejected(content, with_length):
    Path("model").write_bytes(len(content).to_bytes(8, "little") * with_length + content)
    with pytest.raises(UserError, match="Cannot open"):
        load("model")
