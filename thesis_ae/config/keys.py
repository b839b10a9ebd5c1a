"""Content keys of stages, which name the cached stages and the records.

A key is a hash of JSON whose names are string literals: those below, and each `Setting.name`.
Renaming an attribute changes no key. A new setting must be declared with `omit_default`.
"""

from collections.abc import Sequence
from typing import Any

from thesis_ae.config.stages import Stage
from thesis_ae.system.file_cache import hash_values

# Increment it when the code that every stage uses changes results. Each algorithm has a `version`.
TRAINER_VERSION = 1


def compute_stage_keys(stages: Sequence[Stage], data_checksum: str, seed: int) -> list[str]:
    """Return one key for each stage, which covers that stage and all stages before it."""
    keys = [hash_values(data_checksum, seed, TRAINER_VERSION)]
    for stage in stages:
        versions = stage.method.version, stage.optimizer.version
        keys.append(hash_values(keys[-1], serialize_stage(stage), *versions))
    return keys[1:]


def serialize_stage(stage: Stage) -> dict[str, Any]:
    """Return the settings that determine the result of `stage`, as JSON values.

    A Bernoulli or Gaussian likelihood is identified by its activation, the first of "units".
    """
    return {
        "model": stage.method.name,
        "depth": stage.depth,
        "widths": list(stage.widths),
        "units": list(stage.units),
        "optimizer": {stage.optimizer.name: stage.optimizer.serialize()},
        "epochs": stage.epochs,
        "batch_size": stage.batch_size,
        "patience": stage.patience,
        "watch_rows": stage.max_validation_rows,
        "options": stage.method.serialize() | stage.likelihood.serialize(),
    }
