"""Reading and writing the model file. docs/model-file.md specifies the format."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Any

from thesis_ae import __version__
from thesis_ae.data.column_encoder import ColumnEncoder
from thesis_ae.errors import UserError
from thesis_ae.model.network import ACTIVATIONS, Layer
from thesis_ae.model.outlier_scale import OutlierScale
from thesis_ae.model.tensor_file import CorruptFileError, load_arrays, restore_network, save_network
from thesis_ae.model.trained_model import Task, TrainedModel

# Format 2 only adds optional entries, so a file of format 1 is read as one that has none of them.
FORMAT_VERSION = 2


def write_model(model: TrainedModel, path: Path) -> None:
    """Write `model` to the file `path`, atomically."""
    arrays, column_metadata = model.column_encoder.serialize()
    metadata: dict[str, Any] = {
        "format": FORMAT_VERSION,
        "version": __version__,
        "task": model.task,
        "recipe": model.recipe,
        **column_metadata,
        "image_shape": model.image_shape,
        "summary": model.summary,
        "from_image_files": model.from_image_files,
        "parameters": model.parameters,
    }
    if model.loadings is not None:
        arrays["loadings"] = model.loadings
    if model.nesting:
        arrays |= {"nesting.weights": model.nesting.weights, "nesting.bias": model.nesting.bias}
    if scale := model.outlier_scale:
        metadata["outliers"] = {
            "prefixes": scale.prefix_lengths,
            "medians": scale.median_errors,
            "threshold": scale.threshold,
        }
    save_network(path, model.network, metadata, arrays)


def read_model(path: Path) -> TrainedModel:
    """Read the model file at `path`. Raise `UserError` if it is not a valid one."""
    try:
        arrays, metadata = load_arrays(path)
        if "format" not in metadata:
            raise CorruptFileError("it is an entry of the stage cache")
        if metadata["format"] > FORMAT_VERSION:
            raise CorruptFileError(
                f"it is from thesis-ae {metadata['version']}. Upgrade to open it"
            )
        nesting = outlier_scale = None
        if "nesting.weights" in arrays:
            nesting = Layer(arrays["nesting.weights"], arrays["nesting.bias"], "linear")
        if outliers := metadata.get("outliers"):
            outlier_scale = OutlierScale(
                outliers["prefixes"], outliers["medians"], outliers["threshold"]
            )
        model = TrainedModel(
            network=restore_network(arrays, metadata),
            recipe=dict(metadata["recipe"]),
            column_encoder=ColumnEncoder.deserialize(arrays, metadata),
            image_shape=tuple(metadata.get("image_shape") or ()) or None,
            summary=dict(metadata.get("summary", {})),
            from_image_files=bool(metadata.get("from_image_files")),
            parameters=dict(metadata.get("parameters", {})),
            task=Task(metadata.get("task", Task.AUTOENCODER)),
            loadings=arrays.get("loadings"),
            nesting=nesting,
            outlier_scale=outlier_scale,
        )
        _check_shapes(model)
    except (OSError, CorruptFileError) as error:
        raise UserError(f"Cannot open {path} as a model: {error}.") from error
    except (LookupError, TypeError, ValueError) as error:
        raise UserError(f"Cannot open {path} as a model: its contents are inconsistent.") from error
    return model


def _check_shapes(model: TrainedModel) -> None:
    layers, n_features = model.network.layers, model.n_features
    widths = [len(layers[-1].bias), *(len(layer.bias) for layer in layers)]
    input_width = widths[0] * (2 if model.task is Task.IMPUTER else 1)
    column_arrays = model.column_encoder.serialize()[0].values()
    conditions = [
        [layer.weights.shape for layer in layers] == list(pairwise([input_width, *widths[1:]])),
        all(layer.bias.ndim == 1 and layer.activation in ACTIVATIONS for layer in layers),
        all(array.shape == (widths[0],) for array in column_arrays),
        widths == widths[::-1] and min(widths) > 0,
        n_features == len(model.column_names) == math.prod(model.image_shape or [n_features]),
        set(model.categories.labels) <= set(range(n_features)),
    ]
    if not all(conditions):
        raise ValueError("inconsistent shapes")
