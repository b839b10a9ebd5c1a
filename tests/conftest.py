import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from thesis_ae.backend.device import choose_device, find_gpu
from thesis_ae.backend.variables import float32_graphs
from thesis_ae.cli import main
from thesis_ae.data.rows import Rows
from thesis_ae.datasets import mnist, olivetti, usps

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # some tests start other processes
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
REAL_DATA = Path(os.environ.get("THESIS_AE_DATA", Path(__file__).parents[2] / "shared" / "data"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and find_gpu() is None:
        pytest.skip("JAX sees no GPU")


@pytest.fixture(autouse=True)
def isolate_directories(tmp_path, monkeypatch):
    """Give each test empty directories, and a download URL that refuses connections."""
    monkeypatch.setenv("THESIS_AE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("THESIS_AE_DATA", str(tmp_path / "data"))
    for module in (mnist, usps, olivetti):
        monkeypatch.setattr(module, "MIRRORS", ("http://127.0.0.1:9/",))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def real_data(monkeypatch, request):
    directory = request.config.invocation_params.dir / REAL_DATA
    if not all((directory / name).is_dir() for name in ("mnist", "usps", "olivetti", "tables")):
        pytest.skip("THESIS_AE_DATA has no mnist, usps, olivetti and tables directories")
    monkeypatch.setenv("THESIS_AE_DATA", str(directory))
    return directory


@pytest.fixture(scope="session")
def helix():
    """300 rows along a curve in 4 columns, which PCA fits poorly."""
    t = np.random.default_rng(0).uniform(0, 5, 300)
    return np.column_stack([np.cos(t), np.sin(t), t / 2.5, np.cos(2 * t)])


@pytest.fixture
def mixed_frame(helix):
    """The helix, with a label and a flag that its position determines, and a non-negative count."""
    frame = pd.DataFrame(helix, columns=list("abcd"), index=range(5, 305))
    labels = np.array(["low", "mid", "high"])[np.digitize(frame.c, [0.7, 1.4])]
    frame.insert(1, "part", pd.Categorical(labels, ["low", "mid", "high", "unused"], ordered=True))
    frame["flag"] = frame.b > 0
    frame["count"] = (100 * frame.a).clip(lower=0).astype("int32")
    return frame


@pytest.fixture
def graphs():
    with float32_graphs():
        yield


@pytest.fixture
def cpu():
    return choose_device("cpu", "float32")


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return choose_device(request.param, "float32")


@pytest.fixture(scope="session")
def bumps():
    """Training and validation rows: a Gaussian bump at a random position in 16 pixels."""
    centres = np.random.default_rng(0).uniform(2, 13, (500, 1))
    values = np.exp(-((np.arange(16) - centres) ** 2) / 4).astype(np.float32)
    return Rows(values[:400]), Rows(values[400:])


@pytest.fixture
def cli():
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)
