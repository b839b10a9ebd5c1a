"""Stopping, checkpoints and the stage cache."""

import signal
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from thesis_ae.backend.device import Device
from thesis_ae.model.likelihoods import Bernoulli
from thesis_ae.model.tensor_file import load_arrays, save_arrays
from thesis_ae.training import checkpoints, stepper
from thesis_ae.training.callbacks import Callback, StopReason, TimeLimit
from thesis_ae.training.evaluation import compute_errors
from thesis_ae.training.stage_cache import StageCache


class StopAfter(Callback):
    """Counts validated epochs, and stops after `epoch_count` of them."""

    def __init__(self, epoch_count=None, stop=lambda: StopReason.INTERRUPTED):
        self.count, self.limit, self.stop = 0, epoch_count, stop

    def on_validation(self, history):
        self.count += 1
        return self.stop() if self.count == self.limit else None


@pytest.fixture
def default_sigint():
    """A shell's background job starts with SIGINT ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


def run_with_sigint(function, call_index):
    """Send SIGINT at call number `call_index` of the training code. Return the number of calls."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        if frame.f_globals.get("__name__", "").startswith(
            ("thesis_ae.training", "thesis_ae.backend.variables")
        ):
            count += 1
            if count == call_index:
                signal.raise_signal(signal.SIGINT)

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        return function(), count
    finally:
        sys.settrace(previous)


@pytest.mark.usefixtures("default_sigint")
def test_sigint_at_any_point_resumes_to_identical_weights(train, have_equal_weights, monkeypatch):
    monkeypatch.setitem(stepper.OPERATIONS_PER_CALL, "cpu", 5e5)  # several calls per epoch
    monkeypatch.setattr(stepper, "MIN_OPERATIONS_PER_WEIGHT", 0)
    settings = {"pretrain": "dae", "pretrain_epochs": 2, "epochs": 4, "retry": False}
    store = StageCache(reuse=True)
    expected, call_count = run_with_sigint(lambda: train(store=store, **settings), None)
    for call_index in np.linspace(20, 0.95 * call_count, 7, dtype=int):
        store.files.clear()
        with suppress(KeyboardInterrupt):
            stopped, _ = run_with_sigint(lambda: train(store=store, **settings), call_index)
            assert stopped.stop_reason is StopReason.INTERRUPTED
        resumed = train(store=store, **settings)
        assert have_equal_weights(resumed, expected), call_index
        assert [s["curve"] for s in resumed.stages] == [s["curve"] for s in expected.stages]


@pytest.mark.usefixtures("default_sigint")
def test_second_sigint_stops_immediately_and_keeps_periodic_checkpoint(
    train, bumps, cpu, have_equal_weights, monkeypatch
):
    monkeypatch.setattr(checkpoints, "MIN_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "INTERVAL_PER_SAVE_TIME", 0)

    def send_twice():
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        pytest.fail("the second SIGINT was deferred")

    stopped = train(callback=StopAfter(5, send_twice), store=StageCache(reuse=False))
    curve = stopped.stages[-1]["curve"]
    assert (stopped.stop_reason, len(curve)) == (StopReason.INTERRUPTED, 6)
    actual = compute_errors(stopped.network, Bernoulli(), bumps[1], cpu)["cross_entropy"]
    assert actual == pytest.approx(min(curve), rel=1e-5)

    counter = StopAfter()
    assert have_equal_weights(train(callback=counter, store=StageCache(reuse=True)), train())
    assert counter.count == 26


def test_time_limit_within_epoch_keeps_progress_and_resumes(train, have_equal_weights):
    stopped = train(callback=TimeLimit(1e-9), store=StageCache(reuse=False), epochs=12)
    assert stopped.stop_reason is StopReason.TIME_LIMIT
    assert len(stopped.stages[0]["curve"]) == 2
    resumed, expected = train(store=StageCache(reuse=True), epochs=12), train(epochs=12)
    assert resumed.stages[0]["curve"] == expected.stages[0]["curve"]
    assert have_equal_weights(resumed, expected)


@pytest.mark.parametrize("optimizer", ["momentum", "cg", "alopex"])
def test_checkpoint_is_stored_by_name_and_resumes(optimizer, train, have_equal_weights):
    settings = {"optimizer": optimizer, "batch_size": 100, "epochs": 4, "retry": False}
    store, counter = StageCache(reuse=True), StopAfter()
    train(callback=StopAfter(1), store=store, **settings)
    (path,) = store.files.directory.iterdir()
    arrays, _ = load_arrays(path)
    assert arrays["parameter/layers.1.weights"].shape == (16, 2)
    assert {name.split("/")[0] for name in arrays} == {"parameter", "state", "best"}
    assert have_equal_weights(train(callback=counter, store=store, **settings), train(**settings))
    assert counter.count == 3


def test_checkpoint_with_other_names_is_ignored(train, have_equal_weights):
    store = StageCache(reuse=True)
    train(callback=StopAfter(2), store=store)
    (path,) = store.files.directory.iterdir()
    arrays, metadata = load_arrays(path)
    save_arrays(path, {str(i): array for i, array in enumerate(arrays.values())}, metadata)
    assert have_equal_weights(train(store=store), train())


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([("a", True), ("a", True)], True),
        ([("a", False), ("a", True)], False),
        ([("a", True), ("a", False)], False),
        ([("a", True), ("b", True), ("b", True)], False),
    ],
)
def test_resumed_stage_is_alone_only_if_every_part_was(parts, expected, train, cpu, monkeypatch):
    for name, alone in parts:
        monkeypatch.setattr(Device, "name", name)
        device = replace(cpu, alone=alone)
        result = train(device=device, callback=StopAfter(2), store=StageCache(reuse=True))
    assert len(result.stages[0]["curve"]) == 1 + 2 * len(parts)
    assert result.stages[0]["alone"] is expected


def test_stages_are_shared_with_their_times_and_retrained_if_corrupt(train, have_equal_weights):
    store = StageCache(reuse=True)
    first = train(store=store, pretrain="bae")
    longer = train(store=store, pretrain="bae", epochs=31)
    assert [stage.get("reused") for stage in longer.stages] == [True, True, None]
    assert longer.stages[0]["seconds"] == first.stages[0]["seconds"]
    for path in store.files.directory.iterdir():
        path.write_bytes(path.read_bytes()[:-4] + b"oops")
    retrained = train(store=store, pretrain="bae")
    assert not any(stage.get("reused") for stage in retrained.stages)
    assert have_equal_weights(first, retrained)
