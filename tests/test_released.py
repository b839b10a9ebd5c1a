"""Files that released versions wrote must open in every later one."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from thesis_ae import Autoencoder, load
from thesis_ae.datasets import load_dataset
from thesis_ae.model.tensor_file import load_arrays
from thesis_ae.runs.spec import read_run

for_each_release = pytest.mark.parametrize(
    "directory", sorted(Path(__file__).with_name("released").iterdir()), ids=lambda path: path.name
)


@for_each_release
def test_released_table_model_gives_its_stored_values(directory):
    model, expected = (
        load(directory / "table.safetensors"),
        json.loads((directory / "table.json").read_text()),
    )
    codes = model.transform(pd.DataFrame(expected["rows"]).iloc[:, ::-1])
    np.testing.assert_allclose(codes, expected["codes"], rtol=1e-5)
    np.testing.assert_allclose(model.inverse_transform(codes), expected["decoded"], rtol=1e-5)
    if "errors" in expected:
        errors = model.reconstruction_error(pd.DataFrame(expected["rows"]))
        np.testing.assert_allclose(errors, expected["errors"], rtol=1e-4)


@for_each_release
def test_released_model_survives_loading_as_an_estimator_and_saving(directory):
    Autoencoder.load(directory / "table.safetensors").save("copy")
    (arrays, metadata), (expected_arrays, expected_metadata) = (
        load_arrays(path) for path in (Path("copy"), directory / "table.safetensors")
    )
    np.testing.assert_equal(arrays, expected_arrays)
    del expected_metadata["version"], expected_metadata["format"]
    assert metadata.items() >= expected_metadata.items()


@for_each_release
def test_released_run_gives_its_recorded_error(directory):
    record = json.loads((directory / "record.json").read_text())
    run = read_run(directory / "record.json")
    assert run.recipe.as_dict().items() >= record["recipe"].items()
    rows = load_dataset(run.dataset, run.scale).test.rows.to_float32()
    error = load(directory / "model.safetensors").reconstruction_error(rows).mean()
    assert error == pytest.approx(record["test"]["squared_error"], rel=1e-3)
