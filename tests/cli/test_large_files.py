"""Tables that `fit` does not hold in memory, and directories of parts."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from thesis_ae import load
from thesis_ae.data.column_encoder import ColumnEncoder
from thesis_ae.io import applying, loading
from thesis_ae.io.operations import encode_batch
from thesis_ae.io.reading import open_input
from thesis_ae.io.table import ReadOptions
from thesis_ae.system.cluster import map_on_workers
from thesis_ae.tabular.options import FitOptions
from thesis_ae.tabular.preparation import prepare_data
from thesis_ae.training import batching


@pytest.fixture
def small_limits(monkeypatch):
    """Make a table of over 1,000 rows a large one."""
    monkeypatch.setattr("thesis_ae.io.parquet._BATCH_CELLS", 1)
    monkeypatch.setattr(loading, "SAMPLE_CELLS", 1)
    monkeypatch.setattr(loading, "MIN_SAMPLE_ROWS", 1000)
    monkeypatch.setattr(batching, "STREAM_BYTES", 2**14)


def load_frame(frame, **selection):
    frame.to_parquet("t.parquet")
    source = open_input(Path("t.parquet"), ReadOptions())
    return loading.load_table(source, loading.ColumnSelection(**selection))


@pytest.mark.usefixtures("small_limits")
def test_sorted_file_trains_as_well_as_a_shuffled_one(cli):
    rng = np.random.default_rng(0)
    t = np.repeat([0, 1.2, 2.4, 3.6], 3000) + rng.uniform(0, 1.2, 12_000)
    frame = pd.DataFrame({"a": np.cos(t), "b": np.sin(t), "c": t, "d": np.cos(2 * t)})
    frame += 0.05 * rng.normal(size=frame.shape)
    errors = []
    for rows in (frame, frame.sample(frac=1, random_state=0, ignore_index=True)):
        rows.to_parquet("t.parquet")
        result = cli("fit t.parquet --code-size 1 --epochs 10 --out m --json --report r.html")
        assert json.loads(result.stdout)["rows"] == 12_000
        errors.append(load("m").reconstruction_error(frame).mean())
    assert errors[0] == pytest.approx(errors[1], rel=0.15)
    assert errors[0] < 0.03  # the noise alone gives 0.014


@pytest.mark.usefixtures("small_limits")
def test_columns_and_statistics_come_from_the_whole_file(cpu):
    frame = pd.DataFrame({"x": np.random.default_rng(0).uniform(size=9000), "late": np.nan})
    frame.loc[8000:, "late"] = np.linspace(0.5, 2, 1000)
    frame["label"] = ["common"] * 8999 + ["rare"]
    frame["name"] = [f"row {i}" for i in range(9000)]
    frame.loc[[4000, 7000], "x"] = -0.01, -9999
    table = load_frame(frame, categorical=None)
    features, indices = table.features, table.large_table.sample_indices
    assert (features.names, features.reasons) == (("x", "late", "label"), {"name": "text"})
    assert features.categories.labels == {2: ("common", "rare")}
    assert len(indices) < 1020
    assert features.passthrough["name"].to_pylist() == frame.name[indices].tolist()
    np.testing.assert_array_equal(features.values[:, 0], frame.x[indices])

    encoder = ColumnEncoder(categories=features.categories)
    data = prepare_data(features.values, encoder, FitOptions(), cpu, large_table=table.large_table)
    assert data.extreme_indices.tolist() == [7000]
    assert data.scaling.mean[:2] == pytest.approx(frame.drop(7000)[["x", "late"]].mean().tolist())
    assert data.scaling.minimum[:2].tolist() == [-np.inf, 0]


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("kind", ["rows", "groups", "blocks"])
def test_stream_has_every_row_that_is_independent_of_the_validation_rows(kind, cpu):
    rng = np.random.default_rng(0)
    units = np.arange(8000) if kind == "blocks" else rng.integers(4000, size=8000)
    frame = pd.DataFrame({"x": units + 0.5, "y": np.sin(units / 500), "group": units // 40})
    frame[["y", "z", "w"]] = np.random.default_rng(1).normal(size=(8000, 3))[units] * 0.01 + np.cos(
        units[:, None] / [500, 700, 900]
    )
    table = load_frame(
        frame, **({"groups": "group"} if kind == "groups" else {"ignore": ["group"]})
    )
    data = prepare_data(
        table.features.values, ColumnEncoder(), FitOptions(), cpu,
        groups=table.groups, large_table=table.large_table,
    )  # fmt: skip
    assert data.split.kind == kind

    def get_units(scaled):
        return np.unique(data.scaling.inverse_transform(scaled)[:, 0].astype(int))

    buffers = data.stream.iter_buffers(rng, 2000)
    trained = get_units(np.concatenate([next(buffers) for _ in range(4)]))
    held_out = get_units(data.validation.take())
    assert len(trained) > 0.7 * len(np.unique(units))
    if kind == "groups":
        trained, held_out = trained // 40, held_out // 40
    assert np.abs(trained[:, None] - held_out).min() > (3 if kind == "blocks" else 0)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_commands_use_less_memory_than_the_file_holds():
    """The parts are links to one file, and hold 960 MB of values."""
    Path("parts").mkdir()
    pd.DataFrame(np.random.default_rng(0).normal(size=(250_000, 20))).to_parquet("part")
    for index in range(24):
        os.link("part", f"parts/{index}.parquet")
    code = (
        "import sys; from thesis_ae.cli import main; main(sys.argv[1:], standalone_mode=False)\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    for line in (
        "fit parts --code-size 1 --layers 1 --optimizer sgd --batch-size 4096 --epochs 1 --out m",
        "encode m parts --out codes.npy",
    ):
        output = subprocess.check_output([sys.executable, "-c", code, *line.split()], text=True)
        assert int(output.split()[-1]) * 1024 < 960e6
    assert np.load("codes.npy", mmap_mode="r").shape == (6_000_000, 1)


@pytest.fixture
def parts(cli, helix):
    frame = pd.DataFrame(helix, columns=list("abcd"))
    for index, start in enumerate(range(0, 300, 50)):
        Path(f"parts/site={index % 2}").mkdir(parents=True, exist_ok=True)
        frame[start : start + 50].to_parquet(f"parts/site={index % 2}/{index}.parquet")
    cli("fit parts --code-size 4 --out m")
    return sorted(path.relative_to("parts") for path in Path("parts").rglob("*.parquet"))


def list_files(directory):
    return sorted(p.relative_to(directory) for p in Path(directory).rglob("*") if p.is_file())


def test_each_part_gives_one_part_with_the_serial_result(parts, cli):
    for command, source, jobs in (
        ("encode", "parts", 2),
        ("decode", "encode", 1),
        ("score", "parts", 1),
    ):
        serial = cli(f"{command} m {source} --out serial.parquet")
        result = cli(f"{command} m {source} --out {command} --jobs {jobs}")
        assert (result.stderr, list_files(command)) == (serial.stderr, parts)
        expected = pd.read_parquet("serial.parquet").drop(columns="site")
        actual = pd.read_parquet(command).drop(columns="site")
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_killed_worker_loses_nothing(parts, cli):
    marker = Path("killed").absolute()

    def die_once(model, rows):
        if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return encode_batch(model, rows)

    table = open_input(Path("parts"), ReadOptions())
    totals = applying.write_parts(
        die_once, load("m"), table, Path("out"),
        lambda *arguments: map_on_workers(*arguments, worker_count=2, scheduler=None),
    )  # fmt: skip
    assert sum(part.row_count for part in totals) == 300
    assert (marker.exists(), list_files("out")) == (True, parts)
    cli("encode m parts --out serial")
    assert pd.read_parquet("out").equals(pd.read_parquet("serial"))


def test_invalid_part_leaves_no_output(parts, cli):
    broken = pd.read_parquet(Path("parts", parts[-1])).assign(a=np.inf)
    broken.to_parquet(Path("parts", parts[-1]))
    before = set(Path().iterdir())
    for line, message in {
        "encode m parts --out new": parts[-1].name,
        "encode m parts --out new.csv --jobs 2": "a directory as --out",
        "encode m parts --out parts": "new or empty",
    }.items():
        result = cli(line)
        assert (result.exit_code, set(Path().iterdir())) == (2, before)
        assert message in result.stderr
