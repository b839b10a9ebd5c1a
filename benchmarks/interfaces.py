"""Every command and estimator method, on each shape of input that users bring."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse

from benchmarks.measure import Row, run_module
from benchmarks.tables import make_surface
from thesis_ae import Autoencoder
from thesis_ae.datasets import load_dataset

CODE_SIZE = 8


def _write_csv(directory: Path, n_rows: int, n_columns: int) -> tuple[Path, Any]:
    frame = pd.DataFrame(make_surface(n_rows, n_columns).round(4)).add_prefix("x")
    frame.to_csv(directory / "table.csv", index_label="id")
    return directory / "table.csv", frame


def _write_counts(directory: Path, n_rows: int, n_columns: int) -> tuple[Path, Any]:
    """Documents of 30 words, each from one of 20 topics."""
    rng = np.random.default_rng(0)
    words = (
        rng.zipf(1.3, (n_rows, 30)) + rng.integers(20, size=(n_rows, 1)) * n_columns // 20
    ) % n_columns
    indices = np.repeat(np.arange(n_rows), 30), words.ravel()
    counts = sparse.csr_array((np.ones(words.size, np.float32), indices), (n_rows, n_columns))
    sparse.save_npz(directory / "counts.npz", counts)
    return directory / "counts.npz", counts


def _write_images(directory: Path, n_images: int) -> tuple[Path, Any]:
    images = load_dataset("big-small-digits").train.images[:n_images]
    (directory / "images").mkdir()
    for i, image in enumerate(images):
        Image.fromarray(image).save(directory / "images" / f"{i:05}.png")
    return directory / "images", images.reshape(n_images, -1)


# Each input's writer, and the suffix of its decoded file; empty for a directory.
INPUTS = {
    "small, 500 x 12 CSV": (partial(_write_csv, n_rows=500, n_columns=12), ".csv"),
    "tall, 500,000 x 20 CSV": (partial(_write_csv, n_rows=500_000, n_columns=20), ".csv"),
    "wide, 300 x 10,000 CSV": (partial(_write_csv, n_rows=300, n_columns=10_000), ".csv"),
    "sparse, 20,000 x 5,000": (partial(_write_counts, n_rows=20_000, n_columns=5_000), ".npy"),
    "5,000 images of 50 x 50": (partial(_write_images, n_images=5_000), ""),
}


def _time_call(call: Callable[[], Any]) -> float:
    started = time.perf_counter()
    call()
    return round(time.perf_counter() - started, 3)


def _time_commands(source: Path, suffix: str) -> dict[str, float]:
    model, codes = source.with_name("model"), source.with_name("codes.csv")
    fit = "fit", source, "--code-size", CODE_SIZE, "--out", model
    commands = {
        "cold fit": fit,
        "fit": fit,
        "encode": ("encode", model, source, "--out", codes),
        "decode": ("decode", model, codes, "--out", source.with_name(f"decoded{suffix}")),
        "score": ("score", model, source, "--out", "errors.csv"),
        "export": ("export", model, "--out", "model.onnx"),
    }
    run = partial(run_module, "thesis_ae", cache=str(source.with_name("cache")))
    return {
        name: round(run(*map(str, arguments))["wall"], 1) for name, arguments in commands.items()
    }


def _time_methods(model_file: Path, X: Any) -> dict[str, float]:
    """Time the fitted estimator's methods. `fit` is timed only as a command."""
    model = Autoencoder.load(model_file)
    calls = {
        "load": partial(Autoencoder.load, model_file),
        "transform": partial(model.transform, X),
        "inverse_transform": partial(model.inverse_transform, model.transform(X)),
        "reconstruction_error": partial(model.reconstruction_error, X),
        "save": partial(model.save, model_file),
    }
    timings = {name: _time_call(call) for name, call in calls.items()}
    return timings | {"over PCA's": round(model.validation_error_ / model.pca_error_, 2)}


def measure_interfaces() -> Iterator[Row]:
    for name, (write_input, suffix) in INPUTS.items():
        with tempfile.TemporaryDirectory() as directory:
            source, X = write_input(Path(directory))
            times = _time_commands(source, suffix) | _time_methods(Path(directory, "model"), X)
        yield Row(f"fit {name}", "s", times.pop("fit"), details=times)
