import numpy as np
import pytest

from thesis_ae.backend.function import Function
from thesis_ae.backend.variables import get_value, shared
from thesis_ae.config.optimizers import OPTIMIZERS, SGD, Adam, Momentum, Optimizer, Whitened
from thesis_ae.graphs.dense import Dense
from thesis_ae.graphs.variables import create_parameter
from thesis_ae.optim import build_update_rule
from thesis_ae.optim.objective import Objective, ScheduleValues
from thesis_ae.optim.whitened import Whitener

pytestmark = pytest.mark.usefixtures("graphs")
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(50, 3)), RNG.normal(size=(50, 2))
X_WITH_ONES = np.column_stack([X, np.ones(50)])
INITIAL = np.vstack([np.ones((3, 2)), np.zeros(2)])  # the weights above the bias


def build_regression(x=X, y=Y):
    weights, bias = create_parameter("w", INITIAL[:3].copy()), create_parameter("b", np.zeros(2))
    output = Dense(weights, bias, "linear")(shared(x))
    cost = ((output.preactivation - shared(y)) ** 2).sum() / float(len(x))
    return Objective([weights, bias], cost, [output])


def run_steps(device, settings, rates, x=X, y=Y, basis_updates=10):
    objective, scheduled = build_regression(x, y), ScheduleValues(shared(0).type(), shared(0.8))
    rule = build_update_rule(settings, objective, scheduled)
    for _, updates in rule.periodic_updates if basis_updates else ():
        update_basis = Function(device, [], updates=updates)
        for _ in range(basis_updates):
            update_basis()
    step = Function(device, [scheduled.learning_rate], updates=rule.updates)
    for rate in rates:
        step(rate)
    return np.vstack([get_value(parameter) for parameter in objective.parameters])


def compute_gradient(w):
    return 2 * X_WITH_ONES.T @ (X_WITH_ONES @ w - Y) / 50


def solve_least_squares(x, y):
    return np.linalg.lstsq(np.column_stack([x, np.ones(len(x))]), y)[0]


@pytest.mark.parametrize("name", [name for name in OPTIMIZERS if name != "alopex"])
def test_optimizer_reaches_least_squares_solution(name, device):
    settings = OPTIMIZERS[name].from_dict({"weight_decay": 0})
    actual = run_steps(device, settings, np.linspace(0.1, 0, 300))
    np.testing.assert_allclose(actual, solve_least_squares(X, Y), atol=1e-3)


def test_optimizer_without_update_rule_raises():
    with pytest.raises(TypeError, match="no update rule"):
        build_update_rule(Optimizer(), build_regression(), None)


def test_whitened_solves_ill_conditioned_problem_unlike_adam(cpu):
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))[0]
    x, rates = (X * [30, 1, 0.3]) @ rotation + 20, np.linspace(0.1, 0, 300)
    y = (x - x.mean(axis=0)) @ solve_least_squares(X, Y)[:3] + x.mean(axis=0).sum()

    def compute_error(settings):
        return np.abs(run_steps(cpu, settings, rates, x, y) - solve_least_squares(x, y)).max()

    whitened = Whitened(weight_decay=0, damping=1e-5, lookahead=0, bias_rate_factor=1)
    assert compute_error(whitened) < 0.01 < 0.1 < compute_error(Adam(weight_decay=0))


@pytest.mark.parametrize("optimizer", [Momentum, Adam])
def test_steps_match_published_equations(optimizer, cpu):
    decay = 0.5 * np.array([[1], [1], [1], [0]])
    w, m, v = INITIAL, 0, 0
    for t in range(1, 5):
        g = compute_gradient(w)
        if optimizer is Momentum:
            m = 0.8 * m - 0.1 * (g + decay * w)
            w = w + m
        else:
            m, v = 0.8 * m + 0.2 * g, 0.95 * v + 0.05 * g**2
            w = w - 0.1 * (decay * w + m / (1 - 0.8**t) / np.sqrt(v / (1 - 0.95**t)))
    np.testing.assert_allclose(run_steps(cpu, optimizer(weight_decay=0.5), [0.1] * 4), w, atol=1e-5)


@pytest.mark.parametrize("settings", [{"clip_norm": 0.5}, {"clip_norm": 100}])
@pytest.mark.parametrize("optimizer", [SGD, Momentum])
def test_clip_norm_limits_the_global_gradient_norm(optimizer, settings, cpu):
    gradient = compute_gradient(INITIAL)
    assert 0.5 < np.linalg.norm(gradient) < 100
    clipped = gradient * min(1, settings["clip_norm"] / np.linalg.norm(gradient))
    actual = run_steps(cpu, optimizer.from_dict(settings | {"weight_decay": 0}), [0.1])
    np.testing.assert_allclose(actual, INITIAL - 0.1 * clipped, atol=1e-6)


@pytest.mark.parametrize(
    "change", [{}, {"lookahead": 0.6}, {"decay_fade": 2}, {"narrow_rate": 0.3}, {"bias_rate": 5}]
)
def test_whitened_steps_match_numpy(change, cpu):
    """Before any update of the basis, the whitener only centres. X is centred already."""
    base = {"lookahead": 0, "decay_fade": 0, "narrow_rate": 0, "bias_rate": 1}
    values, rates = base | {"rate": 0.1, "weight_decay": 0.5} | change, [0.1, 0.05, 0.02]
    x = X - X.mean(axis=0)
    w, b, m, v = INITIAL[:3], INITIAL[3], [0, 0], [0, 0]
    for t, rate in enumerate(rates, 1):
        delta = 2 * (x @ w + b - Y) / 50
        steps = []
        for i, g in enumerate([x.T @ delta, delta.sum(axis=0, keepdims=True)]):
            m[i], v[i] = 0.8 * m[i] + 0.2 * g, 0.95 * v[i] + 0.05 * (g**2).mean(axis=0)
            direction = (1 - values["lookahead"]) * m[i] / (1 - 0.8**t) + values["lookahead"] * g
            steps.append(rate * direction / np.sqrt(v[i] / (1 - 0.95**t)))
        decay = rate * 0.5 * (rate / 0.1) ** values["decay_fade"]
        w = (1 - decay) * w - 64 ** values["narrow_rate"] * steps[0]  # 400 / 3 is capped at 64
        b = b - values["bias_rate"] * steps[1]
    actual = run_steps(cpu, Whitened.from_dict(values), rates, x, basis_updates=0)
    np.testing.assert_allclose(actual, np.vstack([w, b]), atol=1e-5)


def test_full_rank_whitener_multiplies_by_inverse_covariance(cpu):
    x = X @ np.array([[3, 1, 0], [0, 1, 0.5], [0, 0, 0.4]]) + 5
    whitener, rows = Whitener("layer", 3, 3), shared(x)
    update_basis = Function(cpu, [], updates=whitener.update_basis(rows, shared(0)))
    for _ in range(40):
        update_basis()
    covariance = np.cov(x.T, bias=True)
    expected = (x - x.mean(axis=0)) @ np.linalg.inv(covariance) * np.linalg.eigvalsh(covariance)[0]
    np.testing.assert_allclose(Function(cpu, [], [whitener(rows)])()[0], expected, atol=1e-3)


def test_cost_at_substitutes_parameters(cpu):
    cost = build_regression().build_cost_at([shared(np.zeros((3, 2))), shared(np.ones(2))])
    assert Function(cpu, [], [cost])()[0] == pytest.approx(np.square(1 - Y).sum() / 50)


ANNEALED, CONSTANT = [1, 5 / 3, 1, 1 / 3], [2, 2, 2, 2]


@pytest.mark.parametrize(
    ("name", "schedule", "expected_rates", "expected_momenta"),
    [
        ("sgd", "constant", CONSTANT, [0, 0, 0, 0]),
        ("sgd", "linear", ANNEALED, [0, 0, 0, 0]),
        ("momentum", "constant", CONSTANT, [0.5, 0.5, 0.9, 0.9]),
        ("momentum", "linear", ANNEALED, [0.5, 0.5, 0.9, 0.9]),
        ("sd", "linear", CONSTANT, [0, 0, 0, 0]),
        ("adam", "constant", ANNEALED, [0.9] * 4),
        ("whitened", "constant", ANNEALED, [0.9] * 4),
    ],
)
def test_schedule(name, schedule, expected_rates, expected_momenta):
    settings = OPTIMIZERS[name].from_dict({"rate": 2.0, "warmup": 0.25, "schedule": schedule})
    rule = build_update_rule(settings, build_regression(), ScheduleValues(shared(0), shared(0)))
    np.testing.assert_allclose(
        rule.schedule(np.arange(4), 2, 2), [expected_rates, expected_momenta]
    )


def test_momentum_rises_after_five_epochs():
    rule = build_update_rule(Momentum(), build_regression(), ScheduleValues(shared(0), shared(0)))
    assert rule.schedule(np.array([0, 49, 50]), 10, 30)[1].tolist() == [0.5, 0.5, 0.9]
