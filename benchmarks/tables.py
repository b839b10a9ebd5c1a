"""The default `fit` on tables, compared with PCA and scikit-learn's network."""

import tempfile
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

from benchmarks.measure import Row, measure_medians, run_module, run_module_isolated
from thesis_ae import Autoencoder, FitWarning
from thesis_ae.datasets import load_dataset
from thesis_ae.io.loading import ColumnSelection, load_table
from thesis_ae.io.reading import open_input
from thesis_ae.io.table import ReadOptions
from thesis_ae.system.paths import get_data_directory


def make_surface(row_count: int, n_features: int) -> np.ndarray:
    """Return rows on a noisy, curved five-dimensional manifold."""
    rng = np.random.default_rng(0)
    embedding = np.sin(rng.normal(size=(row_count, 5)) @ rng.normal(size=(5, 30)) / 2)
    return embedding @ rng.normal(size=(30, n_features)) / 4 + 0.1 * rng.normal(
        size=(row_count, n_features)
    )


def _compute_error(model, rows: np.ndarray) -> float:
    return float(np.square(model.inverse_transform(model.transform(rows)) - rows).sum(1).mean())


def _iter_cases() -> Iterator[tuple[str, np.ndarray, bool, Sequence[int]]]:
    yield "digits' pixels", datasets.load_digits().data, False, (2,)
    yield "USPS's pixels", load_dataset("usps").train.rows.values * 1.0, False, (10,)
    for name in ("digits", "wine", "breast_cancer", "diabetes"):
        yield name, getattr(datasets, f"load_{name}")().data, True, (2, 5)
    for path in sorted(get_data_directory().glob("tables/*.csv")):
        values = load_table(open_input(path, ReadOptions()), ColumnSelection()).features.values
        complete = values[~np.isnan(values).any(axis=1)]  # PCA takes no missing values
        yield path.name, complete, True, [size for size in (2, 5) if size < values.shape[1]]


def compare_with_pca() -> Iterator[Row]:
    """Yield the test error over five folds, including the CSV files in $THESIS_AE_DATA/tables."""
    for name, table, standardize, sizes in _iter_cases():
        for size in sizes:
            errors, pca_count = [], 0
            for seed, split in enumerate(KFold(5, shuffle=True, random_state=0).split(table)):
                scaler = StandardScaler(with_mean=standardize, with_std=standardize)
                train, test = (
                    scaler.fit_transform(table[split[0]]),
                    scaler.transform(table[split[1]]),
                )
                with warnings.catch_warnings(action="ignore", category=FitWarning):
                    model = Autoencoder(size, random_state=seed).fit(train)
                errors.append(
                    [_compute_error(model, test), _compute_error(PCA(size).fit(train), test)]
                )
                pca_count += model.summary_["kept"] == "pca"
            error, peer = np.mean(errors, axis=0)
            details = {"ours over PCA's": round(error / peer, 3), "PCA kept": pca_count}
            yield Row(f"{name}, code of {size}", "", error, peer, "PCA", details)


def measure_fit_time() -> Iterator[Row]:
    yield from map(_compare_with_mlp, (2000, 20_000))
    with tempfile.TemporaryDirectory() as directory:
        table, cache = Path(directory, "table.csv"), str(Path(directory, "cache"))
        np.savetxt(table, make_surface(2000, 50), "%.5f", ",")
        command = "thesis_ae", "fit", str(table), "--code-size=5", "--out=model", "--json"
        cold, warm = (run_module(*command, cache=cache)["wall"] for _ in range(2))
        yield Row("fit 2,000 x 50, whole process", "s", warm, details={"cold": round(cold, 1)})


def measure_small_image_fits() -> Iterator[Row]:
    """Time the default fit on 1,500 images of 32 x 32, with a warm compile cache."""
    for name in ("mnist", "big-small-digits", "arm-2d"):
        images = map(Image.fromarray, load_dataset(name).validation.images[:2000])
        rows = np.stack([np.ravel(i.resize((32, 32), Image.Resampling.BILINEAR)) for i in images])
        train, test = np.split(rows, [1500])
        model = Autoencoder(8, random_state=0)
        seconds = measure_medians({"": partial(model.fit, train)}, 1)[""]
        ratio = _compute_error(model, test) / _compute_error(PCA(8).fit(train), test)
        details = {"error over PCA's": round(ratio, 3)}
        yield Row(f"fit 1,500 x 1,024 of {name}", "s", seconds, details=details)


def measure_fit_scaling() -> Iterator[Row]:
    """Time the default `fit` on 100,000 and 1,000,000 rows, with a cold compile cache."""
    runs = []
    with tempfile.TemporaryDirectory() as directory:
        for row_count in (1_000_000, 100_000):
            np.save(
                table := f"{directory}/table.npy", make_surface(row_count, 50).astype(np.float32)
            )
            runs.append(
                run_module_isolated("thesis_ae", "fit", table, "--code-size=5", "--out=m", "--json")
            )
    details = {"errors": [run["validation"] for run in runs]}
    title, against = "fit 1,000,000 x 50", "100,000 rows"
    yield Row(title, "s", *(run["wall"] for run in runs), against, details)
    yield Row(f"{title}, peak memory", "GB", *(run["peak"] / 1e9 for run in runs), against)


def _compare_with_mlp(count: int) -> Row:
    """Time a fit with the fewest epochs that reach `MLPRegressor`'s final error."""
    train, test = np.split(StandardScaler().fit_transform(make_surface(count + 2000, 50)), [count])
    default = Autoencoder(5, random_state=0).fit(train)
    layers = default.model_.recipe["layers"]
    train_float32 = train.astype(np.float32)
    peer = MLPRegressor(hidden_layer_sizes=[*layers, *layers[-2::-1]], random_state=0)
    with warnings.catch_warnings(action="ignore"):  # it may stop at its 200 epochs
        target_error = (
            np.square(peer.fit(train_float32, train_float32).predict(test) - test).sum(1).mean()
        )
        for epochs in (2, 3, 5, 8, 12, 20, 30, 50, 100, 200):
            model = Autoencoder(5, epochs=epochs, random_state=0).fit(train)
            if _compute_error(model, test) <= target_error:
                break
        contenders = {
            "ours": lambda: model.fit(train),
            "peer": lambda: peer.fit(train_float32, train_float32),
        }
        seconds, peer_seconds = measure_medians(contenders, 3, pause=0.3).values()
    details = {
        "errors": [round(float(x), 2) for x in (_compute_error(model, test), target_error)],
        "epochs": epochs,
        "default fit": f"{_compute_error(default, test):.2f} in {default.summary_['seconds']} s",
    }
    return Row(f"fit {count:,} x 50", "s", seconds, peer_seconds, "MLPRegressor", details)
