"""Named arrays and JSON metadata in one safetensors file, with a checksum."""

import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from thesis_ae.data.types import Array
from thesis_ae.model.network import Layer, Network
from thesis_ae.system.atomic import atomic_write


class CorruptFileError(ValueError):
    """The file is truncated, modified or was not written by this package."""


def save_arrays(path: Path, arrays: Mapping[str, Array], metadata: Mapping[str, Any]) -> None:
    """Write `arrays` and `metadata` to `path`, atomically."""
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    text = json.dumps(metadata)
    header = {"thesis-ae": text, "crc32": _compute_checksum(contiguous, text)}
    with atomic_write(path) as temporary_path:
        try:
            safetensors.numpy.save_file(contiguous, temporary_path, header)
        except safetensors.SafetensorError as error:
            raise OSError(error) from error


def load_arrays(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return the arrays and metadata at `path`, or raise `CorruptFileError`."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if "thesis-ae" not in header:
                raise CorruptFileError("it was not written by thesis-ae")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise CorruptFileError("it is truncated, or is not a safetensors file") from error
    if header.get("crc32") != _compute_checksum(arrays, header["thesis-ae"]):
        raise CorruptFileError("its contents do not match its checksum")
    return arrays, json.loads(header["thesis-ae"])


def _compute_checksum(arrays: Mapping[str, Array], text: str) -> str:
    checksum = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.data, checksum)
    return str(checksum)


def save_network(
    path: Path,
    network: Network,
    metadata: Mapping[str, Any],
    extra_arrays: Mapping[str, Array] | None = None,
) -> None:
    """Write the layers of `network` to `path`, with `metadata` and `extra_arrays`."""
    arrays = dict(extra_arrays or {})
    for i, layer in enumerate(network.layers):
        arrays |= {f"layers.{i}.weights": layer.weights, f"layers.{i}.bias": layer.bias}
    save_arrays(
        path, arrays, {**metadata, "activations": [layer.activation for layer in network.layers]}
    )


def restore_network(arrays: Mapping[str, Array], metadata: Mapping[str, Sequence[str]]) -> Network:
    """Return the network in a file that `save_network` wrote."""
    return Network(
        tuple(
            Layer(arrays[f"layers.{i}.weights"], arrays[f"layers.{i}.bias"], activation)
            for i, activation in enumerate(metadata["activations"])
        )
    )
