"""The uses of PCA beyond compression, each beside its peers on the same splits, with defaults."""

import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor, IsolationForest
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.measure import Row
from thesis_ae import Autoencoder, AutoencoderImputer, AutoencoderOutlierDetector
from thesis_ae.system.paths import get_data_directory

ADULT_CATEGORIES = [1, 4, 5, 6, 7, 8]
HIDDEN_FRACTION = 0.2


def _load_table(name: str) -> np.ndarray:
    if name == "digits":
        return datasets.load_digits().data
    path = get_data_directory() / "tables" / f"{name}.csv"
    return pd.read_csv(path, sep=";" if name.startswith("wine") else ",").to_numpy(float)


def _compute_error(decoded: np.ndarray, rows: np.ndarray) -> float:
    return float(np.square(decoded - rows).sum(axis=1).mean())


def compare_nested(seed: int = 0) -> Iterator[Row]:
    """Yield the test error of each prefix of a code of 8, over PCA's and a separate fit's."""
    for name in ("digits", "letter", "winequality-red"):
        train, test = train_test_split(_load_table(name), test_size=0.2, random_state=seed)
        if name != "digits":
            scaler = StandardScaler().fit(train)
            train, test = scaler.transform(train), scaler.transform(test)
        model = Autoencoder(8, nested=True, random_state=seed).fit(train)
        codes = model.transform(test)
        errors = {
            k: _compute_error(model.inverse_transform(codes[:, :k]), test) for k in range(1, 9)
        }

        def compute_ratio(peer: Any, size: int, data=(train, test), errors=errors) -> float:
            decoded = peer.fit(data[0]).inverse_transform(peer.transform(data[1]))
            return round(errors[size] / _compute_error(decoded, data[1]), 3)

        over_pca = [compute_ratio(PCA(k), k) for k in errors]
        details = {
            "over PCA's at 1 to 8": over_pca,
            "over a separate fit's at 2, 4, 8": [
                compute_ratio(Autoencoder(k, random_state=seed), k) for k in (2, 4, 8)
            ],
            "seconds": model.summary_["seconds"],
        }
        yield Row(f"{name}, nested, highest error over PCA's", "", max(over_pca), details=details)


def compare_categories(seed: int = 0) -> Iterator[Row]:
    """Yield the fraction of Adult's test labels that a code of 10 decodes wrongly."""
    table = pd.read_csv(get_data_directory() / "tables" / "adult.csv", header=None).to_numpy()
    train, test = train_test_split(table, test_size=0.2, random_state=seed)
    labels, numeric = test[:, ADULT_CATEGORIES], np.delete(np.arange(12), ADULT_CATEGORIES)
    model = Autoencoder(10, categorical_features=ADULT_CATEGORIES, random_state=seed).fit(train)
    decoded = model.inverse_transform(model.transform(test))

    encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    encoder.fit(train[:, ADULT_CATEGORIES])
    peer_train, peer_test = (
        np.hstack([x[:, numeric], encoder.transform(x[:, ADULT_CATEGORIES])]) for x in (train, test)
    )
    peer = Autoencoder(10, random_state=seed).fit(peer_train)
    peer_numbers, units = np.hsplit(peer.inverse_transform(peer.transform(peer_test)), [6])
    sides = [
        (decoded[:, numeric], decoded[:, ADULT_CATEGORIES]),
        (peer_numbers, encoder.inverse_transform(units + 1e-9)),
    ]
    std = train[:, numeric].std(axis=0)
    numeric_errors = [round(_compute_error(x / std, test[:, numeric] / std), 3) for x, _ in sides]
    wrong = [100 * float(np.mean(own != labels, where=~np.isnan(labels))) for _, own in sides]
    details = {"squared errors of the numbers": numeric_errors}
    yield Row("Adult, labels decoded wrongly", "%", *wrong, "one-hot columns", details)


def compare_imputers(seed: int = 0) -> Iterator[Row]:
    """Yield the RMSE, in standard deviations, on values that are hidden completely at random."""
    for name in ("winequality-red", "letter", "spam"):
        table = StandardScaler().fit_transform(_load_table(name))
        is_hidden = np.random.default_rng(seed).random(table.shape) < HIDDEN_FRACTION
        trees = ExtraTreesRegressor(20, n_jobs=-1, random_state=seed)
        imputers = {
            "ours": AutoencoderImputer(random_state=seed),
            "KNNImputer": KNNImputer(),
            "IterativeImputer": IterativeImputer(random_state=seed),
            "iterated extra trees": IterativeImputer(trees, max_iter=4, random_state=seed),
        }
        results = {}
        for label, imputer in imputers.items():
            started = time.perf_counter()
            with warnings.catch_warnings(action="ignore"):  # the iterations may not converge
                filled = imputer.fit_transform(np.where(is_hidden, np.nan, table))
            error = float(np.sqrt(np.square(filled - table)[is_hidden].mean()))
            results[label] = error, round(time.perf_counter() - started, 1)
        error, seconds = results.pop("ours")
        for label, (peer_error, peer_seconds) in results.items():
            details = {"seconds": [seconds, peer_seconds]}
            yield Row(f"{name}, imputation RMSE", "", error, peer_error, label, details)


def compare_detectors(first_seed: int = 0, split_count: int = 5) -> Iterator[Row]:
    """Yield the ROC AUC on 40% of each set, after a fit on the rest with its outliers."""
    means = []
    for path in sorted(get_data_directory().glob("anomaly/*.mat")):
        contents, results = scipy.io.loadmat(path), []
        X, y = contents["X"].astype(float), contents["y"].ravel()
        for seed in range(first_seed, first_seed + split_count):
            train, test, _, labels = train_test_split(
                X, y, test_size=0.4, random_state=seed, stratify=y
            )
            sides = (
                AutoencoderOutlierDetector(random_state=seed),
                IsolationForest(random_state=seed),
            )
            results.append(
                [roc_auc_score(labels, -s.fit(train).score_samples(test)) for s in sides]
            )
        means.append(np.mean(results, axis=0).tolist())
        yield Row(f"{path.stem}, ROC AUC", "", *means[-1], "IsolationForest")
    yield Row("mean ROC AUC", "", *np.mean(means, axis=0).tolist(), "IsolationForest")
