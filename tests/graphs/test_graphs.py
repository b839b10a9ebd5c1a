import itertools

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from scipy.special import expit, log_softmax, logsumexp, rel_entr

from thesis_ae.backend.function import Function
from thesis_ae.backend.variables import shared
from thesis_ae.graphs.augmentation import build_resampling, shift_images
from thesis_ae.graphs.batch import Batch
from thesis_ae.graphs.dense import Dense
from thesis_ae.graphs.likelihoods import build_row_loss
from thesis_ae.graphs.masking import hide_values, truncate_codes
from thesis_ae.graphs.noise import RandomStream
from thesis_ae.graphs.rbm import RBM
from thesis_ae.graphs.shallow import build_contraction_penalty, build_sparsity_penalty
from thesis_ae.model.likelihoods import Bernoulli, Gaussian, HeavyTailed, Likelihood, Mixed

pytestmark = pytest.mark.usefixtures("graphs")
RNG = np.random.default_rng(0)
X, W, B, C = RNG.random((6, 4)), RNG.normal(size=(4, 3)), RNG.normal(size=3), RNG.normal(size=4)


def build_batch(x, weight=None):
    return Batch(shared(x), shared(x), shared(np.ones(len(x)) if weight is None else weight))


def evaluate(device, expression):
    return Function(device, [], [expression])()[0]


def build_rbm(hidden, visible):
    encoder = Dense(shared(W), shared(B), hidden)
    return RBM(encoder, encoder.transpose(shared(C), visible))


def test_cross_entropy_matches_equation_and_does_not_overflow(cpu):
    z, x = np.array([-3.0, 0.2, 4, 1000, -1000]), np.array([0.1, 0.5, 1, 0, 0])
    p = expit(z[:3])
    expected = [*(-x[:3] * np.log(p) - (1 - x[:3]) * np.log(1 - p)), 1000, 0]
    loss = build_row_loss(Bernoulli(), shared(z[:, None]), build_batch(x[:, None]))
    np.testing.assert_allclose(evaluate(cpu, loss), expected, atol=1e-6)


def test_loss_follows_likelihood_not_activation(cpu):
    loss = build_row_loss(Gaussian("sigmoid"), shared(2 * X), build_batch(X))
    np.testing.assert_allclose(evaluate(cpu, loss), np.square(expit(2 * X) - X).sum(axis=1), 1e-5)
    with pytest.raises(TypeError, match="No loss"):
        build_row_loss(Likelihood("sigmoid"), shared(X), build_batch(X))


def test_rbm_rejects_other_units():
    with pytest.raises(ValueError, match="not tanh"):
        build_rbm("tanh", "sigmoid")


@pytest.mark.parametrize(
    ("units", "unit"), [("sigmoid", expit), ("tanh", np.tanh), ("linear", lambda z: z)]
)
def test_contraction_penalty_is_squared_jacobian_norm(units, unit, cpu):
    steps = 1e-6 * np.eye(4)
    jacobians = [(unit((x + steps) @ W + B) - unit((x - steps) @ W + B)) / 2e-6 for x in X]
    batch = build_batch(X)
    penalty = build_contraction_penalty(Dense(shared(W), shared(B), units)(batch.input), batch)
    assert evaluate(cpu, penalty) == pytest.approx(np.square(jacobians).sum() / len(X), rel=1e-5)


def test_sparsity_penalty_is_kl_divergence_without_padding(cpu):
    mean = expit(X[:3] @ W + B).mean(axis=0)
    expected = (rel_entr(0.1, mean) + rel_entr(0.9, 1 - mean)).sum()
    batch = build_batch(X, [1, 1, 1, 0, 0, 0])
    hidden = Dense(shared(W), shared(B), "sigmoid")(batch.input)
    actual = evaluate(cpu, build_sparsity_penalty(hidden, batch, shared(0.1)))
    assert actual == pytest.approx(expected / 2, rel=1e-4)  # 3 of the 6 rows are padding


@pytest.mark.parametrize("visible", ["sigmoid", "linear"])
@pytest.mark.parametrize("hidden", ["sigmoid", "linear"])
def test_free_energy_matches_enumeration(hidden, visible, cpu):
    axis = [0, 1] if hidden == "sigmoid" else np.linspace(-12, 12, 49)
    h = np.array(list(itertools.product(axis, repeat=3)))
    visible_energy = -X @ C if visible == "sigmoid" else np.square(X - C).sum(axis=1) / 2
    hidden_energy = -h @ B if hidden == "sigmoid" else np.square(h - B).sum(axis=1) / 2
    expected = -logsumexp(X @ W @ h.T - visible_energy[:, None] - hidden_energy, axis=1)
    actual = evaluate(cpu, build_rbm(hidden, visible).build_free_energy(shared(X)))
    np.testing.assert_allclose(actual - actual[0], expected - expected[0], atol=1e-4)


@pytest.mark.parametrize(("steps", "min_cosine"), [(1, 0.9), (10, 0.97)])
def test_contrastive_divergence_approximates_exact_gradient(steps, min_cosine, cpu):
    data, states = np.rint(X), np.array(list(itertools.product([0, 1], repeat=4)), float)
    weights = np.exp(states @ C + np.logaddexp(0, states @ W + B).sum(axis=1))
    model = (states.T * weights / weights.sum()) @ expit(states @ W + B)
    exact = (model - data.T @ expit(data @ W + B) / len(data)).ravel()
    rbm = build_rbm("sigmoid", "sigmoid")
    cost = rbm.build_cost(build_batch(np.tile(data, (2000, 1))), RandomStream(0), steps)
    actual = evaluate(cpu, pytensor.grad(cost, rbm.encoder.weights)).ravel()
    assert actual @ exact / np.linalg.norm(actual) / np.linalg.norm(exact) > min_cosine


def test_linear_hidden_units_are_sampled_with_unit_variance(cpu):
    rbm = build_rbm("linear", "linear")
    sample = evaluate(
        cpu, rbm.build_gibbs_step(shared(np.tile(X[0], (40_000, 1))), RandomStream(0))
    )
    np.testing.assert_allclose(sample.mean(axis=0), (X[0] @ W + B) @ W.T + C, atol=0.05)
    np.testing.assert_allclose(np.cov(sample.T), W @ W.T, atol=0.15)


def test_mask_drops_given_fraction(cpu):
    masked = evaluate(cpu, RandomStream(0).apply_mask(pt.ones((200, 200)), shared(0.3)))
    assert set(masked.flat) == {0, 1}
    assert masked.mean() == pytest.approx(0.7, abs=0.01)


def test_mixed_and_heavy_tailed_losses_match_scipy(cpu):
    z = 10 * np.random.default_rng(1).normal(size=(2, 6))
    x = np.array([[0.3, 1, 0, 0, 0, 1], [-2, 0, 1, 0, 0, 0]])  # the last label is unknown
    log_probabilities = np.hstack([log_softmax(z[:, 1:3], axis=1), log_softmax(z[:, 3:], axis=1)])
    expected = (z[:, 0] - x[:, 0]) ** 2 - 2 * (x[:, 1:] * log_probabilities).sum(axis=1)
    mixed = Mixed(category_counts=(2, 3))
    losses = {
        mixed: expected,
        HeavyTailed("linear", base=mixed, robustness=3): 2 * np.log1p(expected / 2),
    }
    for likelihood, values in losses.items():
        loss = build_row_loss(likelihood, shared(z), build_batch(x))
        np.testing.assert_allclose(evaluate(cpu, loss), values, rtol=1e-4)


def test_hidden_columns_are_absent_from_the_input_and_alone_in_the_loss(cpu):
    x, observed = np.ones((2000, 4)), np.tile([0.0, 1, 1, 1], (2000, 1))
    batch = Batch(shared(x), shared(x), None, shared(observed))
    batch = hide_values(batch, shared(0.25), (2,), RandomStream(0))
    inputs, weights = Function(cpu, [], [batch.input, batch.mask])()
    values, is_missing = np.hsplit(inputs, 2)
    np.testing.assert_allclose(values, np.arcsinh(1) * (1 - is_missing), rtol=1e-6)
    np.testing.assert_array_equal(weights, 4 * is_missing * observed)
    np.testing.assert_array_equal(is_missing[:, 2], is_missing[:, 3])
    assert is_missing.mean(axis=0) == pytest.approx([1, 0.25, 0.25, 0.25], abs=0.03)


def test_every_prefix_is_drawn_and_the_mean_weight_is_one(cpu):
    batch = truncate_codes(build_batch(np.ones((4000, 1))), 4, RandomStream(0))
    code_mask, weights = Function(cpu, [], [batch.code_mask, batch.mask])()
    np.testing.assert_array_equal(np.unique(code_mask, axis=0), np.tri(4))
    assert weights.mean() == pytest.approx(1, abs=0.03)


def test_resampling_by_whole_pixels_copies_and_by_half_a_pixel_is_symmetric(cpu):
    matrices = evaluate(cpu, build_resampling(shared([[0, 0], [1, 1], [0.5, 0.5], [0, -3]]), 7))
    np.testing.assert_allclose(matrices[0], np.eye(7), atol=1e-6)
    np.testing.assert_allclose(matrices[1], np.eye(7)[[1, 2, 3, 4, 5, 6, 6]], atol=1e-6)
    np.testing.assert_allclose(matrices[2, 2], np.array([0, -3, 19, 19, -3, 0, 0]) / 32, atol=1e-6)
    np.testing.assert_allclose(matrices[3, ::2], np.eye(7)[:4], atol=1e-6)


def test_shifted_images_are_the_target_and_move_independently_on_each_axis(cpu):
    profile = np.exp(-((np.arange(15) - 7) ** 2) / 4)
    images = np.tile(np.outer(profile, profile).ravel(), (1000, 1))
    batch = shift_images(build_batch(images), shared(0.8), RandomStream(0))
    inputs, targets = Function(cpu, [], [batch.input, batch.target])()
    np.testing.assert_array_equal(inputs, targets)
    assert 0 <= targets.min() < targets.max() <= 1
    centres = targets @ np.indices((15, 15)).reshape(2, -1).T / targets.sum(axis=1, keepdims=True)
    # The centre moves by the mean of two edges' displacements.
    np.testing.assert_allclose(np.cov(centres.T), 0.8**2 / 2 * np.eye(2), atol=0.07)
