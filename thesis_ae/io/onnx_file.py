"""Exports a model, with its scaling, as two ONNX graphs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from thesis_ae import __version__
from thesis_ae.data.column_names import format_names
from thesis_ae.data.types import Array
from thesis_ae.errors import UserError, make_missing_package_error
from thesis_ae.model.network import ACTIVATIONS, Layer
from thesis_ae.model.trained_model import Task, TrainedModel
from thesis_ae.system.atomic import atomic_write

try:
    import onnx
    from onnx import helper, numpy_helper
except ImportError as error:
    raise make_missing_package_error("export", "onnx") from error

OPSET, IR_VERSION = 17, 8  # old enough for every runtime in use


class _GraphBuilder:
    def __init__(self, model: TrainedModel, dtype: np.dtype[Any]) -> None:
        self._model, self._dtype = model, dtype
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add_node(
        self, operator: str, *inputs: str | Array, name: str = "", **attributes: Any
    ) -> str:
        """Add a node whose `inputs` are value names or constants, and return its output's name."""
        name = name or f"value_{len(self._nodes)}"
        input_names = [x if isinstance(x, str) else self._add_constant(x) for x in inputs]
        self._nodes.append(helper.make_node(operator, input_names, [name], **attributes))
        return name

    def _add_constant(self, array: Array) -> str:
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return str(self._constants[-1].name)

    def _add_layers(self, layers: Sequence[Layer], x: str) -> str:
        for layer in layers:
            values = {"z": self.add_node("Gemm", x, layer.weights, layer.bias)}
            for operator, inputs, output in ACTIVATIONS[layer.activation].onnx:
                values[output] = self.add_node(operator, *(values[name] for name in inputs))
            x = values["h"]
        return x

    def add_encoder(self) -> None:
        """Add the nodes from `rows` to `codes`."""
        x, dtype = "rows", self._dtype
        if scaling := self._model.scaling:
            x = self.add_node("Where", self.add_node("IsNaN", x), scaling.mean.astype(dtype), x)
            x = self.add_node("Sub", x, scaling.offset.astype(dtype))
            x = self.add_node("Mul", x, scaling.factor.astype(dtype))
        x = self.add_node("Cast", x, to=onnx.TensorProto.FLOAT)
        self.add_node("Identity", self._add_layers(self._model.network.encoder, x), name="codes")

    def add_decoder(self) -> None:
        """Add the nodes from `codes` to `reconstruction`."""
        x = self._add_layers(self._model.network.decoder, "codes")
        x = self.add_node("Cast", x, to=helper.np_dtype_to_tensor_dtype(self._dtype))
        if scaling := self._model.scaling:
            slope, intercept = (array.astype(self._dtype) for array in scaling.inverse_coefficients)
            x = self.add_node("Add", self.add_node("Mul", x, slope), intercept)
            if scaling.minimum is not None:
                x = self.add_node("Max", x, scaling.minimum.astype(self._dtype))
        self.add_node("Identity", x, name="reconstruction")

    def save(self, path: Path, inputs: list[Any], outputs: list[Any]) -> None:
        graph = helper.make_graph(self._nodes, "autoencoder", inputs, outputs, self._constants)
        onnx_model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION,
            producer_name="thesis-ae", producer_version=__version__,
        )  # fmt: skip
        helper.set_model_props(onnx_model, {"columns": "\n".join(self._model.columns or ())})
        with atomic_write(path) as temporary_path:
            temporary_path.write_bytes(onnx_model.SerializeToString())


def export_onnx(model: TrainedModel, encoder_path: Path, decoder_path: Path) -> np.dtype[Any]:
    """Write `model` as two ONNX files.

    Parameters
    ----------
    model : TrainedModel
    encoder_path : Path
        For the graph from `rows` (n, n_features) to `codes` (n, n_components) and `reconstruction`.
    decoder_path : Path
        For the graph from `codes` to `reconstruction` (n, n_features).

    Returns
    -------
    numpy.dtype
        Type of `rows` and `reconstruction`: float32, or float64 if the scaling requires it.
    """
    model.check_task(Task.AUTOENCODER)
    if model.categories:
        names = format_names([model.column_names[index] for index in model.categories.labels])
        raise UserError(
            f"ONNX export takes numeric columns only, but {names} hold labels. Fit without them, "
            "or apply the model with thesis_ae.load, which needs only NumPy."
        )
    n_bytes = sum(layer.weights.nbytes + layer.bias.nbytes for layer in model.network.layers)
    if n_bytes > 0.98 * onnx.checker.MAXIMUM_PROTOBUF:
        raise UserError("The model is about 2 GB or more, which one ONNX file cannot hold.")
    scaling = model.scaling
    dtype = np.dtype(np.float32 if scaling is None or scaling.is_float32_safe else np.float64)
    rows, reconstruction = (
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(dtype), ["n", model.n_features]
        )
        for name in ("rows", "reconstruction")
    )
    codes = helper.make_tensor_value_info(
        "codes", onnx.TensorProto.FLOAT, ["n", len(model.code_names)]
    )
    autoencoder, decoder = _GraphBuilder(model, dtype), _GraphBuilder(model, dtype)
    autoencoder.add_encoder()
    autoencoder.add_decoder()
    autoencoder.save(encoder_path, [rows], [codes, reconstruction])
    decoder.add_decoder()
    decoder.save(decoder_path, [codes], [reconstruction])
    return dtype
