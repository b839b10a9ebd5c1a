"""One test for each assumption about undocumented behaviour in backend/compat.py."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytensor
import pytest

from thesis_ae.backend import compat
from thesis_ae.backend.function import Function
from thesis_ae.graphs.noise import RandomStream


def test_numpy_reports_its_baseline_cpu_features():
    baseline = np.show_config("dicts")["SIMD Extensions"]["baseline"]
    assert compat.get_cpu_features()
    assert set(baseline) <= set(compat.get_cpu_features())


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_thread_count_sizes_the_clients_pool():
    def count_new_threads(thread_count):
        before = set(os.listdir("/proc/self/task"))
        devices.append(compat.create_cpu_device(thread_count))
        return len(set(os.listdir("/proc/self/task")) - before)

    devices, environment = [], dict(os.environ)
    assert count_new_threads(23) >= count_new_threads(11) + 12
    assert os.environ == environment


def test_storage_holds_the_value_without_conversion():
    variable, value = pytensor.shared(np.zeros(2)), jnp.ones(2)
    compat.get_storage(variable)[0] = value
    assert variable.get_value(borrow=True, return_internal_type=True) is value


@pytest.mark.usefixtures("graphs")
def test_linker_accepts_and_returns_a_wrapped_key(cpu):
    noise = RandomStream(0)
    draw = Function(cpu, [], [noise.sample_normal((3,))], noise.updates)
    assert draw()[0].tolist() != draw()[0].tolist()
    (generator,) = noise.updates
    assert compat.get_storage(generator)[0].shape == (2,)


def test_x64_flag_is_restored():
    with compat.preserve_x64_flag():
        jax.config.update("jax_enable_x64", True)
    assert jnp.asarray(1.0).dtype == np.float32


@pytest.mark.parametrize("kind", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_second_process_runs_a_cached_lapack_program_without_compiling(kind):
    code = (
        "import sys, numpy, pytensor.tensor as pt\n"
        "from thesis_ae.backend import device, function\n"
        "x = pt.matrix(dtype='float32', shape=(2, 2))\n"
        f"f = function.Function(device.choose_device({kind!r}), [x], [abs(pt.linalg.qr(x)[1])])\n"
        "print(round(f([[3, 0], [4, 1]])[0][0, 0]), 'thesis_ae.backend.rewrites' in sys.modules)"
    )
    outputs = [subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2)]
    assert outputs == ["5 True\n", "5 False\n"]


def test_row_major_constraint_keeps_values_and_works_under_vmap():
    matrices = np.arange(12.0).reshape(2, 2, 3)
    transpose = jax.jit(jax.vmap(lambda matrix: compat.constrain_row_major(matrix.T)))
    np.testing.assert_array_equal(transpose(matrices), matrices.transpose(0, 2, 1))
