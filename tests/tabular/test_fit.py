import pytest

from thesis_ae.data.column_encoder import ColumnEncoder
from thesis_ae.tabular.fit import fit_model
from thesis_ae.tabular.options import FitOptions
from thesis_ae.training.callbacks import TimeLimit
from thesis_ae.training.stage_cache import StageCache


@pytest.mark.parametrize("resume", [False, True])
def test_only_an_interrupted_fit_leaves_weights_in_the_cache(resume, helix, cpu, tmp_path):
    def fit(**arguments):
        options = FitOptions(1, {"epochs": 25})
        fit_model(helix, ColumnEncoder(), options, cpu, store=StageCache(reuse=resume), **arguments)
        return list(tmp_path.rglob("*.safetensors"))

    (checkpoint,) = fit(callback=TimeLimit(1e-6))
    assert checkpoint.stat().st_mode & 0o077 == 0
    assert fit() == []
