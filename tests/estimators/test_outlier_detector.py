import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from thesis_ae import AutoencoderOutlierDetector, load
from thesis_ae.errors import UserError


@pytest.mark.filterwarnings("ignore::thesis_ae.FitWarning")
def test_scikit_learn_estimator_checks():
    # These compile fastest. The checks expect flags on clean blobs, where so short a fit has none.
    settings = {"optimizer": "sgd", "layers": "1"}
    detector = AutoencoderOutlierDetector(contamination=0.1, epochs=2, settings=settings)
    check_estimator(detector, on_skip=None)


def test_outliers_are_flagged_with_their_columns():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.uniform(-2, 2, (600, 2)), 4, axis=1) + 0.05 * rng.normal(size=(600, 8))
    X[0] = [0, 1.5, 0, 0, 0, 0, 0, 0]  # within every column's range, but breaks a relation
    X[1, 6] = -9999
    X[2] = 9  # keeps the relations, but is far from the other rows
    X[3] = np.nan
    model = AutoencoderOutlierDetector(random_state=0)
    flags = model.fit_predict(X)
    assert flags[:4].tolist() == [-1, -1, -1, 1]
    assert np.mean(flags[4:] == -1) < 0.04
    scores, contributions = model.score_samples(X), model.explain(X)
    assert set(np.argsort(scores)[:3]) == {0, 1, 2}
    assert np.nanmedian(scores) == pytest.approx(-1, abs=0.4)
    assert contributions[:2].argmax(axis=1).tolist() == [1, 6]
    np.testing.assert_allclose(contributions.sum(axis=1), -np.nan_to_num(scores))

    model.set_params(contamination=0.1).fit(X).save("model")
    assert np.sum(AutoencoderOutlierDetector.load("model").predict(X) == -1) == 60
    np.testing.assert_array_equal(load("model").outlier_score(X), -model.score_samples(X))


@pytest.mark.parametrize("contamination", [0, 0.6, "some"])
def test_invalid_contamination_is_rejected(contamination, helix):
    with pytest.raises(UserError, match="contamination"):
        AutoencoderOutlierDetector(contamination=contamination).fit(helix)
