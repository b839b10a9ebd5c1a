"""Conjugate gradient, scaled conjugate gradient and Alopex."""

import numpy as np
import pytensor.tensor as pt
import pytest
from scipy.optimize import minimize, rosen

from thesis_ae.backend.function import Function, Loop, WhileLoop
from thesis_ae.backend.variables import get_value, shared
from thesis_ae.config.optimizers import OPTIMIZERS
from thesis_ae.optim import build_update_rule
from thesis_ae.optim.objective import Objective, ScheduleValues
from thesis_ae.optim.scg import build_curvature

pytestmark = pytest.mark.usefixtures("graphs")
RNG = np.random.default_rng(0)
N = 8
EIGENVECTORS = np.linalg.qr(RNG.normal(size=(N, N)))[0]
A, B = EIGENVECTORS @ np.diag(np.geomspace(1, 50, N)) @ EIGENVECTORS.T, RNG.normal(size=N)


def build_quadratic(w):
    residual = w - shared(B)
    return (residual[:, None] * shared(A) * residual).sum() / 2


def build_rosenbrock(w):
    return 100 * pt.square(w[1] - pt.square(w[0])) + pt.square(1 - w[0])


def run_batches(name, build_cost, initial, device, batches=1, rate=1.0, **settings):
    w, scheduled = shared(initial), ScheduleValues(pt.fscalar(), shared(0))
    optimizer = OPTIMIZERS[name].from_dict(settings)
    rule = build_update_rule(optimizer, Objective([w], build_cost(w)), scheduled)
    if rule.remaining_iterations is None:
        loop = Loop(device, [scheduled.learning_rate], updates=rule.updates)
    else:
        updates = {rule.remaining_iterations: None} | rule.updates
        loop = WhileLoop(device, [scheduled.learning_rate], updates=updates)
    loop(np.full(batches, rate))
    return get_value(w)


def compute_cost(w):
    return (w - B) @ A @ (w - B) / 2


@pytest.mark.parametrize("name", ["scg", "cg"])
def test_quadratic_is_solved_in_about_n_iterations(name, device):
    start, steps = np.zeros(N), N + 2
    conjugate = run_batches(name, build_quadratic, start, device, iterations=steps)
    steepest = run_batches(name, build_quadratic, start, device, batches=steps, iterations=1)
    assert compute_cost(conjugate) < 1e-4 * compute_cost(start) < 0.1 * compute_cost(steepest)


@pytest.mark.parametrize("name", ["scg", "cg"])
def test_rosenbrock_minimum_matches_scipy(name, device):
    actual = run_batches(name, build_rosenbrock, [-1.2, 1], device, batches=4, iterations=40)
    np.testing.assert_allclose(actual, minimize(rosen, [-1.2, 1]).x, atol=2e-3)


def test_curvature_matches_hessian(cpu):
    w, p = shared(np.ones(N)), RNG.normal(size=N)
    (actual,) = Function(
        cpu, [], [build_curvature(Objective([w], build_quadratic(w)), [w * shared(p)])]
    )()
    assert actual == pytest.approx(p @ A @ p, rel=1e-5)


@pytest.mark.parametrize("name", ["scg", "cg", "alopex"])
def test_non_finite_trial_is_rejected(name, cpu):
    def build_barrier(w):  # decreases towards 3, but is NaN beyond 1
        return (pt.square(w - 3) + 1e-6 * pt.log(1 - w)).sum()

    actual = run_batches(name, build_barrier, [0.0], cpu, batches=200, rate=0.07)
    assert 0.3 < actual[0] < 1


@pytest.mark.parametrize("name", ["scg", "cg", "alopex"])
def test_constant_cost_leaves_weights_finite(name, cpu):
    actual = run_batches(
        name, lambda w: (w * shared(0)).sum() ** 2, [1.0], cpu, batches=5, rate=0.1
    )
    assert abs(actual[0] - 1) < 0.6


def test_alopex_beats_random_walk_of_same_step_length(device):
    actual = run_batches(
        "alopex", build_quadratic, np.zeros(N), device, batches=3000, rate=0.01, refresh=10
    )
    walks = np.random.default_rng(1).choice([-0.01, 0.01], (100, 3000, N)).sum(axis=1)
    assert compute_cost(actual) < min(map(compute_cost, walks)) / 20
    np.testing.assert_allclose(actual / 0.02, np.rint(actual / 0.02), atol=0.01)
