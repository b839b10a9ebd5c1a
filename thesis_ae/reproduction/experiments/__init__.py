"""The experiments of `thesis-ae reproduce`, by name."""

from collections.abc import Sequence

from thesis_ae.errors import UserError
from thesis_ae.reproduction.experiment import Experiment
from thesis_ae.reproduction.experiments import chapter2, chapter3, chapter4, presets, teli

EXPERIMENTS = {
    experiment.name: experiment
    for module in (chapter2, chapter3, chapter4, teli, presets)
    for experiment in module.EXPERIMENTS
}


def get_experiments(names: Sequence[str]) -> list[Experiment]:
    """Return the experiments with these names, or with "all". "Table 3.4" means "table_3_4"."""
    keys = ["_".join(name.lower().replace(".", " ").replace("-", " ").split()) for name in names]
    for name, key in zip(names, keys, strict=True):
        if key not in (*EXPERIMENTS, "all"):
            raise UserError(
                f"There is no item {name!r}. Choose from all, {', '.join(EXPERIMENTS)}."
            )
    return [EXPERIMENTS[key] for key in (EXPERIMENTS if "all" in keys else dict.fromkeys(keys))]
