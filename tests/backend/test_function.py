import subprocess
import sys
import tempfile
from functools import partial

import jax
import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thesis_ae.backend import cache
from thesis_ae.backend.device import choose_device
from thesis_ae.backend.function import Function, Loop
from thesis_ae.backend.variables import copy_buffers, get_buffer, get_value, shared
from thesis_ae.config.recipe import Recipe
from thesis_ae.config.stages import expand_recipe
from thesis_ae.graphs.noise import RandomStream
from thesis_ae.optim import build_update_rule
from thesis_ae.optim.objective import ScheduleValues
from thesis_ae.training.batching import BatchLoader
from thesis_ae.training.initializers import initialize_network
from thesis_ae.training.objectives import StageModel

pytestmark = pytest.mark.usefixtures("graphs")


def build_training_graph(rows, **changes):
    stage = expand_recipe(
        Recipe.from_dict({"layers": "6-3", "rank": 4} | changes), rows.n_features
    )[0]
    model = StageModel(stage, initialize_network(stage, rows.mean, np.random.default_rng(0)))
    source = BatchLoader(rows, 20, max_bytes=1e9)
    objective = model.build_objective(source.batch, 0)
    pace = ScheduleValues(shared(0.01), shared(0.9))
    plan = build_update_rule(stage.optimizer, objective, pace)
    updates = [
        *(item for _, item in plan.periodic_updates),
        plan.updates | objective.random_updates,
    ]
    return [source.indices, source.batch.weight], updates, model.parameters


@pytest.mark.parametrize("changes", [{"optimizer": "whitened"}, {"pretrain": "cae"}])
def test_steps_match_pytensors_python_linker(changes, bumps, device):
    def run_three_steps(build):
        inputs, updates, parameters = build_training_graph(bumps[0], **changes)
        functions = [build(inputs, updates=item) for item in updates]
        for start in (0, 20, 40):
            for function in functions:
                function(np.arange(start, start + 20, dtype="int32"), np.ones(20, "float32"))
        return [get_value(parameter) for parameter in parameters]

    compiled = run_three_steps(partial(Function, device))
    reference = run_three_steps(
        partial(pytensor.function, mode="FAST_COMPILE", on_unused_input="ignore")
    )
    for actual, expected in zip(compiled, reference, strict=True):
        np.testing.assert_allclose(actual, expected, atol=2e-4)


@pytest.mark.parametrize("pretrain", ["none", "rbm", "dae", "cae", "sae"])
@pytest.mark.filterwarnings("error")  # JAX warns if it is asked for float64
def test_graph_has_no_float64(pretrain, bumps, cpu, monkeypatch):
    monkeypatch.setattr(cache, "_loaded", {})
    inputs, updates, _ = build_training_graph(bumps[0], pretrain=pretrain)
    for item in updates:
        variables = pytensor.graph.ancestors(item.values())
        assert not [
            v for v in variables if getattr(v.type, "dtype", "") == "float64" and v.ndim > 1
        ]
        assert "f64[" not in Function(cpu, inputs, updates=item)._get_program().as_text()


def test_in_place_update_preserves_input_array_and_copies(device):
    memory = np.ones(5000, np.float32)
    given = memory[-memory.ctypes.data % 64 // 4 :][:4096].reshape(64, 64)  # JAX can borrow this
    total, data = shared(given), shared(2 * given)
    Function(device, [], [total.sum()])()
    add = Function(device, [], updates={total: total + data})
    add()
    old, resident, (copy,) = get_buffer(total), get_buffer(data), copy_buffers([total])
    add()
    assert old.is_deleted()
    assert get_buffer(data) is resident
    assert resident.devices() == get_buffer(total).devices() == {device.handle}
    assert [given[0, 0], copy[0, 0], get_value(total)[0, 0]] == [1, 3, 5]


@given(st.lists(st.integers(0, 9), min_size=1, max_size=120))
@settings(max_examples=15)
def test_loop_applies_rows_in_order(cpu, digits):
    state, digit, expected = shared(0, np.int32), pt.iscalar(), 0
    Loop(cpu, [digit], updates={state: (state * 10 + digit) % np.int32(9973)})(np.array(digits))
    for item in digits:
        expected = (expected * 10 + item) % 9973
    assert get_value(state) == expected


def test_noise_differs_between_calls_and_seeds_and_repeats_for_a_seed(device):
    def draws(seed):
        noise = RandomStream(seed)
        draw = Function(device, [], [noise.sample_normal((4,))], noise.updates)
        return [draw()[0].tolist() for _ in range(2)]

    assert draws(0) == draws(0)
    assert len({tuple(item) for item in draws(0) + draws(1)}) == 4


@pytest.mark.parametrize("kind", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("shape", [(1, 5, 1), (3, 2, 2), (130, 70, 90), (100, 400, 400)])
def test_bfloat16_products_are_close_and_exact_ones_are_float32(kind, shape):
    rows, inner, columns = shape
    rng = np.random.default_rng(0)
    a, b = rng.random((rows, inner), np.float32), rng.random((inner, columns), np.float32)
    x, xt, y, yt = (shared(np.ascontiguousarray(item)) for item in (a, a.T, b, b.T))
    products = [x @ y, xt.T @ y, x @ yt.T, xt.T @ yt.T, (yt @ xt).T, (x @ y + (y.T @ xt).T) / 2]
    for exact, tolerance in ((False, 1e-2), (True, 1e-5)):
        for actual in Function(choose_device(kind, "bfloat16"), [], products, exact=exact)():
            np.testing.assert_allclose(actual, a.astype(float) @ b, rtol=tolerance)


def test_graphs_share_a_program_only_if_they_compute_the_same():
    def key(build):
        x, y = pt.matrix(shape=(3, 3)), pt.matrix(shape=(3, 3))
        return cache.hash_graph([x, y], [build(x, y)])

    builds = [
        lambda x, y: x - y,
        lambda x, y: y - x,
        lambda x, y: x + y,
        lambda x, y: x - y.T,
        lambda x, y: x * 0.5,
        lambda x, y: x * 0.25,
        lambda x, y: x.sum(axis=0),
        lambda x, y: x.sum(axis=1),
        lambda x, y: x.max(axis=1),
        lambda x, y: x[:2],
        lambda x, y: x[1:],
    ]
    assert list(map(key, builds)) == list(map(key, builds))
    assert len(set(map(key, builds))) == len(builds)


def test_corrupt_program_is_recompiled(cpu, tmp_path, monkeypatch):
    x = pt.vector(shape=(2,))
    for _ in range(2):
        monkeypatch.setattr(cache, "_loaded", {})
        assert Function(cpu, [x], [x * 3])([1, 2])[0].tolist() == [3, 6]
        (path,) = (tmp_path / "cache" / "programs").iterdir()
        path.write_bytes(path.read_bytes()[:-9])


def test_result_is_independent_of_x64_mode(cpu):
    x = pt.vector(shape=(3,))
    with jax.enable_x64(True):
        (actual,) = Function(cpu, [x], [(x * 7).sum()])([1, 2, 3])
    assert (actual, actual.dtype) == (42, np.float32)


def test_bfloat16_variable_is_read_as_stored():
    mean, total = shared(np.zeros((2, 2)), allow_bfloat16=True), shared(np.zeros((2, 2)))
    new = mean + np.float32(1 + 2**-10)
    Function(choose_device("cpu", "bfloat16"), [], updates={mean: new, total: total + new})()
    assert get_value(total).tolist() == get_value(mean).tolist() == [[1, 1], [1, 1]]


def test_training_stays_on_a_device_that_is_not_the_default():
    """As a CPU is, on a machine with a GPU."""
    code = (
        "import jax, numpy\n"
        "from thesis_ae.config import recipe\n"
        "from thesis_ae.data import rows\n"
        "from thesis_ae.backend.device import Device\n"
        "from thesis_ae.training import callbacks, pipeline\n"
        "jax.config.update('jax_num_cpu_devices', 2)\n"
        "jax.config.update('jax_transfer_guard_device_to_device', 'disallow')\n"
        "data, seen = rows.Rows(numpy.eye(8, dtype='f4')), set()\n"
        "class Watch(callbacks.Callback):\n"
        "    def on_validation(self, history):\n"
        "        seen.update(a.device.id for a in jax.live_arrays('cpu'))\n"
        "device = Device('cpu', 'float32', jax.devices('cpu')[1])\n"
        "wanted = recipe.Recipe((2,), pretrain='dae', epochs=3, retry=False)\n"
        "pipeline.train_recipe(wanted, data, data, seed=0, device=device, callback=Watch())\n"
        "print(seen)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{1}\n"


def test_compiling_leaves_no_temporary_files(device, tmp_path, monkeypatch):
    (directory := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    x = pt.vector(shape=(3,))
    (actual,) = Function(device, [x], [pt.exp(x) * 41 + x])([0, 0, 0])
    assert actual.tolist() == [41, 41, 41]
    assert not list(directory.iterdir())
