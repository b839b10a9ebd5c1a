import numpy as np
import pytensor.tensor as pt
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from scipy.special import expit
from sklearn.decomposition import PCA

from thesis_ae.backend.function import Function
from thesis_ae.data.rows import Rows
from thesis_ae.model.baselines import compute_mean_errors, compute_reconstruction_errors, fit_pca
from thesis_ae.model.network import ACTIVATIONS

EXPECTED = {"linear": lambda z: z, "sigmoid": expit, "silu": lambda z: z * expit(z)}
EXPECTED |= {"tanh": lambda z: 2 * expit(2 * z) - 1, "relu": lambda z: (z + abs(z)) / 2}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_numpy_symbolic_and_onnx_activations_agree(name, cpu, graphs):
    z, activation = np.float32([-200, -8, -1, 0, 0.5, 8, 200]), ACTIVATIONS[name]
    symbol = pt.vector(shape=z.shape)
    nodes = [helper.make_node(op, inputs, [output]) for op, inputs, output in activation.onnx]
    ports = [[helper.make_tensor_value_info(port, TensorProto.FLOAT, z.shape)] for port in "zh"]
    with np.errstate(all="ignore"):  # the reference evaluator computes both of its branches
        onnx = ReferenceEvaluator(helper.make_model(helper.make_graph(nodes, name, *ports)))
        results = onnx.run(None, {"z": z})
    results += [
        activation.numpy(z.copy()),
        *Function(cpu, [symbol], [activation.symbolic(pt, symbol)])(z),
    ]
    for result in results:
        np.testing.assert_allclose(result, EXPECTED[name](z), atol=1e-6)


def test_mean_errors_match_predicting_the_mean(bumps):
    train, validation = bumps
    mean = train.values.mean(axis=0)
    expected = compute_reconstruction_errors(lambda x: np.broadcast_to(mean, x.shape), validation)
    assert compute_mean_errors(train, validation) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("n_features", [30, 1200])
def test_pca_matches_scikit_learn(n_features):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, n_features)) / np.arange(1, n_features + 1) + 3
    actual, expected = fit_pca(Rows(x), 4), PCA(4, svd_solver="full").fit(x)
    np.testing.assert_allclose(actual.encode(x), expected.transform(x), atol=1e-3)
