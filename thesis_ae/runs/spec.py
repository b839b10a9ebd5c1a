"""Specifications of the jobs behind a table: training runs and baselines."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from thesis_ae import datasets
from thesis_ae.config.keys import compute_stage_keys
from thesis_ae.config.recipe import Recipe
from thesis_ae.config.stages import Stage, expand_recipe
from thesis_ae.errors import UserError
from thesis_ae.runs.record import RECORD_FORMAT


@dataclass(frozen=True)
class RunSpec:
    """One training run on one of the papers' data sets.

    Parameters
    ----------
    dataset : str
        A name in `thesis_ae.datasets.DATASETS`.
    scale : {"smoke", "quick", "full"}
        The size of the data set.
    recipe : Recipe
        The training settings. They are resolved for the data set's number of features.
    seed : int, default=0
        Seeds the initial weights, the batch order and the noise.
    """

    dataset: str
    scale: str
    recipe: Recipe
    seed: int = 0

    def __post_init__(self) -> None:
        if self.recipe.masking:
            raise UserError(
                "`masking` trains an imputer, which a run cannot evaluate. Set it to 0."
            )
        object.__setattr__(self, "recipe", self.recipe.resolve(self.n_features))

    @property
    def n_features(self) -> int:
        return datasets.get_input_width(self.dataset, self.scale)

    @cached_property
    def stages(self) -> list[Stage]:
        return expand_recipe(self.recipe, self.n_features)

    @cached_property
    def stage_keys(self) -> list[str]:
        checksum = datasets.get_pinned_checksum(self.dataset, self.scale)
        return compute_stage_keys(self.stages, checksum, self.seed)

    @property
    def key(self) -> str:
        """A hash of the data, the seed, the settings in use and the algorithms' versions."""
        return self.stage_keys[-1]

    @property
    def name(self) -> str:
        """The name of the run's record in a `RecordStore`."""
        return f"{self.dataset}-{self.key}"


@dataclass(frozen=True)
class BaselineSpec:
    """The evaluation of the mean image, and of PCA with `code_size` components."""

    dataset: str
    scale: str
    code_size: int

    @property
    def name(self) -> str:
        """The name of the baselines' record in a `RecordStore`."""
        checksum = datasets.get_pinned_checksum(self.dataset, self.scale)
        return f"{self.dataset}-pca{self.code_size}-{checksum}"


type Job = RunSpec | BaselineSpec


def read_run(path: Path) -> RunSpec:
    """Return the run that the record.json at `path` describes, or raise UserError."""
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path} as a record: {error}.") from error
    match document:
        case {"format": int(version)} if version > RECORD_FORMAT:
            raise UserError(f"{path} is from a newer thesis-ae. Upgrade to use it.")
        case {"dataset": str(dataset), "scale": scale, "seed": int(seed), "recipe": dict(recipe)}:
            if scale in datasets.SCALES and seed >= 0:
                return RunSpec(dataset, scale, Recipe.from_dict(recipe), seed)
    raise UserError(
        f"{path} is not a run's record: it needs a valid dataset, scale, seed and recipe. "
        "Give a record.json that `thesis-ae run` wrote."
    )
