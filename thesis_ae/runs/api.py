"""`run_training`, the Python equivalent of `thesis-ae run`. Importing it imports no NumPy."""

from __future__ import annotations

import json
import time
import warnings
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thesis_ae import datasets
from thesis_ae.config.settings import format_layers
from thesis_ae.config.usage import format_unused_warning
from thesis_ae.datasets.presets import PRESETS, get_preset
from thesis_ae.errors import UserError
from thesis_ae.runs.record import RunRecord
from thesis_ae.runs.spec import RunSpec, read_run
from thesis_ae.system.atomic import write_text

if TYPE_CHECKING:
    from thesis_ae.datasets.dataset import Dataset
    from thesis_ae.model.trained_model import TrainedModel
    from thesis_ae.training.callbacks import Callback

MODEL_FILE_NAME, RECORD_FILE_NAME = "model.safetensors", "record.json"


@dataclass(frozen=True)
class RunResult:
    """A trained run.

    Attributes
    ----------
    record : RunRecord
        The errors, learning curves, times and provenance.
    model : TrainedModel
        Encodes flat images with values in [0, 1] (0 to 255 for the faces).
    data : Dataset
        The training, validation and test splits.
    """

    record: RunRecord
    model: TrainedModel
    data: Dataset

    def save(self, output_directory: str | PathLike[str]) -> None:
        """Write model.safetensors and record.json."""
        self.model.save(Path(output_directory, MODEL_FILE_NAME))
        text = json.dumps(self.record.to_dict(), indent=1) + "\n"
        write_text(Path(output_directory, RECORD_FILE_NAME), text)

    def save_figures(self, output_directory: str | PathLike[str]) -> None:
        """Write PNG files of reconstructions, learning curves, codes and decoded new codes."""
        from thesis_ae.plots.run import save_run_figures

        save_run_figures(Path(output_directory), self.model.network, self.data, self.record.stages)


def run_training(
    dataset: str | None = None,
    *,
    preset: str | None = None,
    scale: str | None = None,
    seed: int | None = None,
    recipe: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    precision: str = "auto",
    resume: bool = False,
    callback: Callback | None = None,
) -> RunResult:
    """Train an autoencoder on one of the papers' data sets, as `thesis-ae run` does.

    Parameters
    ----------
    dataset : str, default=None
        A data set of docs/data.md. Required unless `recipe` is given.
    preset : {"thesis", "faithful", "fast", "best", "hinton"}, default=None
        The initial settings. If None, "thesis".
    scale : {"smoke", "quick", "full"}, default=None
        If None, the scale of `recipe`, or "full".
    seed : int, default=None
        If None, the seed of `recipe`, or 0.
    recipe : str or path-like, default=None
        A record.json whose run to repeat, in place of `preset`.
    settings : mapping, default=None
        Settings of docs/settings.md that override those of `preset` or `recipe`.
    device : {"auto", "cpu", "gpu"}, default="auto"
    precision : {"auto", "float32", "bfloat16"}, default="auto"
        Of training's matrix products.
    resume : bool, default=False
        Whether to reuse the cached stages and checkpoints of the same run.
    callback : Callback, default=None
        Receives progress.

    Returns
    -------
    RunResult
        After Ctrl-C it holds the best model so far, and `record.status` is "interrupted".

    Raises
    ------
    UserError
        If an argument is invalid, or the data set cannot be loaded.
    TrainingError
        If training diverges at every rate that it tries.

    Examples
    --------
    >>> result = run_training("square-room", preset="fast", scale="smoke")
    >>> result.model.transform(result.data.test.rows.to_float32()).shape
    (100, 4)
    """
    spec = build_run_spec(dataset, preset, scale, seed, recipe, settings or {})
    recipes = [] if recipe else [(spec.recipe, spec.n_features)]
    if message := format_unused_warning(settings or {}, recipes):
        warnings.warn(message, stacklevel=2)
    return train_run(spec, device, precision, resume, callback)


def build_run_spec(
    dataset: str | None,
    preset: str | None,
    scale: str | None,
    seed: int | None,
    recipe: str | PathLike[str] | None,
    settings: Mapping[str, Any],
) -> RunSpec:
    """Return the run that these arguments of `run_training` describe, or raise UserError."""
    for name, value, choices in (("preset", preset, PRESETS), ("scale", scale, datasets.SCALES)):
        if value is not None and value not in choices:
            raise UserError(f"`{name}` is {value!r}, but must be one of {', '.join(choices)}.")
    if seed is not None and not (isinstance(seed, int) and seed >= 0):
        raise UserError(f"`seed` is {seed!r}, but must be a non-negative int.")
    if recipe and preset:
        raise UserError("`recipe` and `preset` both give the settings. Leave one out.")
    if recipe:
        base = read_run(Path(recipe))
    elif dataset:
        scale = scale or "full"
        base = RunSpec(dataset, scale, get_preset(preset or "thesis", dataset, scale))
    else:
        raise UserError(f"`dataset` is required. Choose from {', '.join(datasets.DATASETS)}.")
    return RunSpec(
        dataset or base.dataset,
        scale or base.scale,
        base.recipe.with_settings(settings),
        base.seed if seed is None else seed,
    )


def train_run(
    spec: RunSpec, device: str, precision: str, resume: bool, callback: Callback | None
) -> RunResult:
    """Load the data of `spec` and train it. The other parameters are those of `run_training`."""
    start_time = time.perf_counter()
    # The data is loaded while JAX is imported. Two threads that import one package at once can
    # deadlock, so the modules that both need are imported first.
    import_module("numpy.random")
    import_module(f"{datasets.__name__}.{datasets.get_dataset_info(spec.dataset).module}")
    with ThreadPoolExecutor(1, "load_dataset") as pool:
        data_future = pool.submit(_load_dataset, spec)

        from thesis_ae.backend.device import choose_device
        from thesis_ae.data.column_encoder import ColumnEncoder
        from thesis_ae.model.trained_model import TrainedModel
        from thesis_ae.runs.execute import execute_run
        from thesis_ae.training.stage_cache import StageCache

        selected = choose_device(device, precision)
    data = data_future.result()
    if callback:
        callback.on_message(
            f"{data.name} at {data.scale} scale, layers {format_layers(spec.recipe.layers)}, "
            f"on the {selected.kind.upper()}: {selected.name}, {selected.precision} products"
        )
    record, network = execute_run(spec, data, selected, StageCache(reuse=resume), callback)
    total_seconds = max(record.seconds["total"], round(time.perf_counter() - start_time, 2))
    record = replace(record, seconds=record.seconds | {"total": total_seconds})
    encoder = ColumnEncoder(data.train.scaling)
    model = TrainedModel(network, record.recipe, encoder, image_shape=data.shape)
    return RunResult(record, model, data)


def _load_dataset(spec: RunSpec) -> Dataset:
    data = datasets.load_dataset(spec.dataset, spec.scale)
    _ = data.checksum, data.train.rows.mean  # cached properties
    return data
