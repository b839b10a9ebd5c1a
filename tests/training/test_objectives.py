"""The cost of each stage against NumPy, and the roles of its variables."""

import numpy as np
import pytest
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.traversal import graph_inputs
from scipy.special import expit, rel_entr

from thesis_ae.backend.function import Function
from thesis_ae.backend.variables import get_value, set_buffer
from thesis_ae.config.optimizers import OPTIMIZERS
from thesis_ae.config.recipe import Recipe
from thesis_ae.config.stages import expand_recipe
from thesis_ae.graphs.batch import Batch
from thesis_ae.graphs.variables import Role, create_data, get_role
from thesis_ae.optim import build_update_rule
from thesis_ae.optim.objective import ScheduleValues
from thesis_ae.training.initializers import initialize_network
from thesis_ae.training.objectives import StageModel

pytestmark = pytest.mark.usefixtures("graphs")
X = np.random.default_rng(0).random((6, 4))


def build_objective(x=X, weight=None, **settings):
    stage = expand_recipe(Recipe.from_dict({"layers": "3-2"} | settings), 4)[0]
    network = initialize_network(stage, np.full(4, 0.3, np.float32), np.random.default_rng(1))
    rows = create_data("rows", x)
    batch = Batch(rows, rows, create_data("weight", np.ones(len(x)) if weight is None else weight))
    return StageModel(stage, network).build_objective(batch, 0), network, stage


def compute_losses(network, inputs, targets):
    p = network.decode(network.encode(inputs))
    return -(targets * np.log(p) + (1 - targets) * np.log(1 - p)).sum(axis=1)


@pytest.mark.parametrize(
    "settings",
    [
        {"pretrain": "bae"},
        {"pretrain": "dae"},
        {"pretrain": "cae", "contraction": 2},
        {"pretrain": "sae"},
        {"pretrain": "cae", "layers": "2"},
        {"units": "sigmoid"},
        {"units": "silu", "loss": "squared_error"},
    ],
    ids=str,
)
def test_gradients_match_finite_differences(settings, cpu):
    objective = build_objective(weight=[1, 1, 1, 1, 1, 0], **settings)[0]
    parameters, gradients = zip(*objective.build_gradients(), strict=True)
    # Without `random_updates`, every call draws the same noise.
    evaluate = Function(cpu, [], [objective.cost, *gradients])
    for parameter, gradient in zip(parameters, evaluate()[1:], strict=True):
        center = get_value(parameter)
        for index in np.ndindex(center.shape):
            step, costs = np.zeros_like(center), []
            step[index] = 0.01
            for value in (center + step, center - step):
                set_buffer(parameter, value)
                costs.append(evaluate()[0])
            assert gradient[index] == pytest.approx((costs[0] - costs[1]) / 0.02, abs=2e-3)
        set_buffer(parameter, center)


@pytest.mark.parametrize("pretrain", ["bae", "cae", "sae"])
def test_cost_is_loss_plus_weighted_penalty(pretrain, cpu):
    settings = {"contraction": 2, "sparsity_weight": 5, "sparsity_target": 0.2}
    objective, network, _ = build_objective(pretrain=pretrain, **settings)
    weights, bias = network.layers[0].weights, network.layers[0].bias
    h = expit(X @ weights + bias)
    penalty = {
        "bae": 0,
        "cae": 2 * np.square((h * (1 - h))[:, None] * weights).sum() / len(X),
        "sae": 5 * (rel_entr(0.2, h.mean(axis=0)) + rel_entr(0.8, 1 - h.mean(axis=0))).sum(),
    }[pretrain]
    assert pretrain == "bae" or penalty > 0.1
    expected = compute_losses(network, X, X).mean() + penalty
    assert Function(cpu, [], [objective.cost])()[0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "scale"), [({"pretrain": "dae", "corruption": 0.4}, 1), ({"noise": 0.4}, 1 / 0.6)]
)
def test_cost_is_expected_loss_over_masked_inputs(settings, scale, cpu):
    objective, network, _ = build_objective(np.tile(X[0], (20_000, 1)), **settings)
    masks = np.array(list(np.ndindex(2, 2, 2, 2)))
    probabilities = np.where(masks, 0.6, 0.4).prod(axis=1)
    expected = probabilities @ compute_losses(network, masks * X[0] * scale, X[0])
    evaluate = Function(cpu, [], [objective.cost], objective.random_updates)
    first, second = evaluate()[0], evaluate()[0]
    assert first != second
    noise_effect = abs(expected - compute_losses(network, X[:1], X[0])[0])
    assert max(abs(first - expected), abs(second - expected)) < noise_effect / 5


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_variables_have_roles_and_only_parameters_and_state_are_updated(optimizer):
    objective, _, stage = build_objective(optimizer=optimizer, clip_norm=1)
    scalar = create_data("scalar", 0).type
    rule = build_update_rule(stage.optimizer, objective, ScheduleValues(scalar(), scalar()))
    updates = rule.updates | {v: new for _, u in rule.periodic_updates for v, new in u.items()}
    inputs = {v for v in graph_inputs(updates.values()) if isinstance(v, SharedVariable)}
    assert {v for v in updates if get_role(v) is Role.PARAMETER} == set(objective.parameters)
    assert {get_role(v) for v in updates} <= {Role.PARAMETER, Role.STATE}
    assert {get_role(v) for v in inputs - updates.keys()} <= {Role.HYPERPARAMETER, Role.DATA}
    assert len({v.name for v in updates}) == len(updates)
