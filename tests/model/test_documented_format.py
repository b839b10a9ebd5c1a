"""The reference pages must agree with the code."""

import json
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

from thesis_ae import Autoencoder, FitWarning

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests/released/f84e21e"


def test_documented_reader_gives_the_stored_values():
    (source,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/model-file.md").read_text(), re.S)
    namespace, expected = {}, json.loads((RELEASED / "table.json").read_text())
    exec(source, namespace)
    rows = np.array([list(row.values()) for row in expected["rows"]], float)
    codes, decoded = namespace["encode_and_decode"](RELEASED / "table.safetensors", rows)
    np.testing.assert_allclose(codes, expected["codes"], rtol=1e-5)
    np.testing.assert_allclose(decoded, expected["decoded"], rtol=1e-5)


def test_checksum_and_keys_are_as_documented():
    model = Autoencoder(3)
    with pytest.warns(FitWarning):
        model.fit(np.eye(3)).save("model")
    with safe_open("model", "numpy") as file:
        header = file.metadata()
        content = header["thesis-ae"].encode()
        for key in sorted(file.keys()):
            tensor = file.get_tensor(key)
            content += f"{key}{tensor.dtype}{tensor.shape}".encode() + tensor.tobytes()
    assert header["crc32"] == str(zlib.crc32(content))
    pages = {
        "model-file.md": json.loads(header["thesis-ae"]),
        "api.md": model.get_params() | model.summary_,
    }
    for page, keys in pages.items():
        text = (ROOT / "docs" / page).read_text()
        assert [key for key in keys if f"`{key}`" not in text] == []
