"""The options of a fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from thesis_ae.config.recipe import get_settings
from thesis_ae.errors import UserError
from thesis_ae.model.trained_model import Task
from thesis_ae.tabular.statistics import SCALINGS

MAX_CODE_SIZE = 2000
MAX_NESTED_SIZE = 256  # every prefix is evaluated


@dataclass(frozen=True)
class FitOptions:
    """The user's choices for `fit_model`.

    Parameters
    ----------
    code_size : int or float, default=1
        For an autoencoder: the size, or the fraction of the variance that a nested code explains.
    settings : mapping, default={}
        Recipe settings that override the defaults.
    scaling : {"auto", "standard", "shared"}, default="auto"
    seed : int, default=0
    task : Task, default=Task.AUTOENCODER
    contamination : float, default=None
        For an outlier detector: the fraction of the rows to flag. If None, it is estimated.
    """

    code_size: float = 1
    settings: Mapping[str, Any] = field(default_factory=dict)
    scaling: str = "auto"
    seed: int = 0
    task: Task = Task.AUTOENCODER
    contamination: float | None = None

    def __post_init__(self) -> None:
        limit = MAX_NESTED_SIZE if self.is_nested else MAX_CODE_SIZE
        if not 0 < self.code_size <= limit:
            kind = "nested code" if self.is_nested else "code"
            raise UserError(f"The {kind} size is {self.code_size}; give 1 to {limit:,}.")
        if self.scaling not in SCALINGS:
            raise UserError(f"`scaling` is {self.scaling!r}; give one of {', '.join(SCALINGS)}.")
        if self.contamination is not None and not 0 < self.contamination <= 0.5:
            raise UserError(
                f"`contamination` is {self.contamination}; give a fraction above 0, up to 0.5."
            )

    @property
    def variance_fraction(self) -> float | None:
        """`code_size` if it is a fraction."""
        return self.code_size if self.code_size < 1 else None

    @property
    def is_nested(self) -> bool:
        """Whether a nested code is requested, as a fraction implies."""
        is_set = get_settings()["nested"].parse(self.settings.get("nested", False))
        return bool(is_set or self.variance_fraction)

    @property
    def requires_network(self) -> bool:
        """Whether the settings ask for a network, so that PCA must not replace it."""
        return "layers" in self.settings or self.settings.get("pretrain", "none") != "none"

    def with_code_size(self, code_size: int) -> FitOptions:
        """Return options with a nested code of `code_size` in place of a fraction."""
        settings = {**self.settings, "nested": True}
        if "layers" in settings:
            hidden_layers = get_settings()["layers"].parse(settings["layers"])[:-1]
            settings["layers"] = (*hidden_layers, code_size)
        return replace(self, code_size=code_size, settings=settings)

    def to_parameters(self) -> dict[str, Any]:
        """Return the parameters with which the task's estimator requests this fit."""
        settings = {name: value for name, value in self.settings.items() if name != "nested"}
        parameters: dict[str, Any] = {"settings": settings or None, "random_state": self.seed}
        if self.task is Task.AUTOENCODER:
            parameters |= {"n_components": self.code_size, "scaling": self.scaling}
            parameters["nested"] = self.is_nested
        return parameters | ({"contamination": self.contamination} if self.contamination else {})
