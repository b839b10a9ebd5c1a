"""A full disk, an unusable cache, a second process and too little memory."""

import json
import resource
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

from thesis_ae import load
from thesis_ae.backend.function import Loop
from thesis_ae.runs import jobs
from thesis_ae.system import memory

FIT = "fit t.npy --code-size 1 --layers 64-1 --epochs 25 --out m"
TABLE = "reproduce ift_interval --scale smoke --set layers=64-4 --set epochs=10"


@pytest.fixture(autouse=True)
def write_table(isolate_directories, helix):
    np.save("t.npy", helix)


@contextmanager
def limit_file_size(size):
    """Python ignores the signal, so a longer write fails as on a full disk."""
    previous = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, previous[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous)


@pytest.mark.parametrize(
    "line",
    [
        "fit t.npy --code-size 5 --out old",
        "export m --out old.onnx",
        *(f"encode m t.npy --out old.{end}" for end in ("csv", "parquet", "xlsx", "npy", "npz")),
    ],
)
def test_full_disk_is_reported_and_keeps_the_old_file(line, cli):
    cli("fit t.npy --code-size 4 --out m")
    old = Path(line.split()[-1])
    old.write_text("old")
    with limit_file_size(300):
        result = cli(line)
    assert result.exit_code == 1
    assert f"Cannot write {old}: " in result.stderr
    assert old.read_text() == "old"
    assert not list(Path().glob(".*"))


def test_training_continues_without_a_cache_and_warns_once(cli, caplog):
    Path("cache").write_text("not a directory")
    assert cli(FIT).exit_code == cli(TABLE).exit_code == 0
    assert load("m").summary["kept"] == "network"
    assert caplog.text.count("without the cache") == 1


def test_two_processes_on_one_cache_give_the_same_model():
    command = [sys.executable, "-m", "thesis_ae", *FIT.split()[:-1]]
    options = "--resume", "--set=optimizer=adam"
    processes = [subprocess.Popen([*command, name, *options]) for name in "ab"]
    assert [process.wait() for process in processes] == [0, 0]
    first, second = (load(name).transform(np.eye(4)) for name in "ab")
    np.testing.assert_array_equal(first, second)
    assert not list(Path("cache").rglob(".*"))


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/\n", "memory.max"),
        ("0::/jobs/7/step\n", "jobs/7/memory.max"),
        ("5:cpu:/\n4:memory:/docker/1f\n0::/\n", "memory/memory.limit_in_bytes"),
    ],
)
def test_layers_over_the_cgroup_limit_are_refused(membership, file, cli, monkeypatch):
    for name, text in {"own": membership, "memory.max": "max\n", file: "500000000\n"}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP_FILE", Path("own"))
    monkeypatch.setattr(memory, "CGROUP_ROOT", Path())
    result = cli(f"{FIT} --layers 4000-4000-1")
    assert result.exit_code == 2
    assert "there are 0.5 GB" in result.stderr


def test_device_out_of_memory_is_reported(cli, monkeypatch):
    monkeypatch.setattr(Loop, "__call__", lambda *_: jax.numpy.zeros(2**55).block_until_ready())
    for line in (FIT, TABLE):
        result = cli(line)
        assert result.exit_code == 1
        assert "out of memory" in result.stderr.lower()


def test_record_with_another_key_is_rejected(cli, monkeypatch):
    train = jobs._train
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "_train", lambda *args: replace(train(*args), key="another"))
        (table,) = json.loads(cli(f"{TABLE} --json").stdout)
    assert all("other code" in cell["problem"] and not cell["runs"] for cell in table["cells"])
    assert json.loads(cli(f"{TABLE} --dry-run --json").stdout)
