"""The recipe: plain data that specifies how a deep autoencoder is trained."""

import dataclasses
import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from thesis_ae.config.optimizers import OPTIMIZERS, SGD, ConjugateGradient, Momentum, Whitened
from thesis_ae.config.pretrainers import (
    PRETRAINERS,
    Pretrainer,
    get_default_rates,
    get_pretrainer_names,
)
from thesis_ae.config.settings import (
    Setting,
    format_layers,
    get_declared_settings,
    is_builtin,
    setting,
)
from thesis_ae.errors import UserError
from thesis_ae.model.likelihoods import (
    CROSS_ENTROPY,
    LIKELIHOODS,
    SQUARED_ERROR,
    UNIT_LIKELIHOODS,
    HeavyTailed,
    Likelihood,
    Mixed,
)

ALIASES = {"learning_rate": "rate"}

_pretraining_setting = partial(setting, scope="pre-training")
_ift_setting = partial(setting, scope="IFT")
_finetuning_setting = partial(setting, scope="fine-tuning")
_initialization_setting = partial(setting, scope="no pre-training")


@dataclass(frozen=True, init=False)
class Recipe:
    """Every setting of a run. docs/settings.md lists their types, ranges and defaults.

    The fields are the settings that belong to no algorithm. The settings that pre-trainers and
    optimisers declare, such as `rate`, are in `algorithm_settings`, and are readable as attributes.

    Parameters
    ----------
    layers : str or sequence of int
        Encoder widths. The last is the code size.
    units : str, default="sigmoid"
        Activation of the hidden layers.
    **settings
        Any other setting, as a value or as text. An omitted one takes the default of the selected
        pre-trainer or optimiser.

    Examples
    --------
    >>> Recipe("64-16-2", pretrain="dae", optimizer="adam").rate
    0.003
    """

    layers: tuple[int, ...] = setting("layers", (), "Encoder widths; the last is the code size.")
    units: str = setting("units", "sigmoid", "Hidden activation.", choices=tuple(UNIT_LIKELIHOODS))
    code_units: str = setting(
        "code_units", "linear", "Code activation.", choices=("linear", *UNIT_LIKELIHOODS)
    )
    loss: str = setting(
        "loss", CROSS_ENTROPY, "Cross-entropy needs data in [0, 1].", choices=tuple(LIKELIHOODS)
    )
    pretrain: str = setting(
        "pretrain",
        "none",
        "The pre-trainer, or a comma-separated list with one for each layer.",
        choices=get_pretrainer_names,
        per_layer=True,
    )
    patience: int = setting("patience", 0, "Early stopping: epochs without improvement; 0 is off.")
    watch_rows: int = setting(
        "watch_rows", 10_000, "Maximum number of validation rows scored after each epoch.", low=1
    )

    sparse_layers: tuple[int, ...] = setting(
        "sparse_layers", (), "Sparse layers, from 1; empty selects all eligible.", scope="alt-sae"
    )
    pretrain_optimizer: str = _pretraining_setting(
        "pretrain_optimizer", Momentum.name, "The optimiser.", choices=(Momentum.name, SGD.name)
    )
    pretrain_epochs: int = _pretraining_setting("pretrain_epochs", 10, "Epochs per layer.", low=1)
    pretrain_batch_size: int = _pretraining_setting(
        "pretrain_batch_size", 100, "Rows per batch.", low=1
    )
    pretrain_rate: float = _pretraining_setting("pretrain_rate", 0.02, "Learning rate.", low=1e-12)
    linear_rate: float = _pretraining_setting(
        "linear_rate", 0.1, "Factor on `pretrain_rate` for a linear input or output.", low=1e-12
    )
    pretrain_momentum: float = _pretraining_setting(
        "pretrain_momentum", 0.9, "Momentum after the initial epochs at 0.5.", high=0.9999
    )
    pretrain_decay: float = _pretraining_setting(
        "pretrain_decay", 2e-4, "Weight decay, if `pretrain_optimizer` is momentum."
    )
    code_scale: float = _pretraining_setting(
        "code_scale", 1.0, "Factor on the pre-trained linear code.", low=1e-3
    )
    ift: bool = _pretraining_setting("ift", False, "Intermediate fine-tuning (IFT).")
    ift_first: int = _ift_setting("ift_first", 3, "Layers before the first checkpoint.", low=1)
    ift_every: int = _ift_setting("ift_every", 2, "Layers between checkpoints.", low=1)
    ift_epochs: int = _ift_setting("ift_epochs", 3, "Epochs per intermediate stage.", low=1)

    start: str = _initialization_setting(
        "start", "random", "Initial weights.", choices=("random", "pca")
    )
    gain: float = _initialization_setting("gain", 1.0, "Factor on random weights.", low=1e-6)
    input_rank: int = _initialization_setting(
        "input_rank", 0, "Principal axes that the input is projected onto; 0 is off."
    )

    optimizer: str = _finetuning_setting(
        "optimizer", Whitened.name, "The optimiser.", choices=OPTIMIZERS.keys()
    )
    epochs: int = _finetuning_setting("epochs", 30, "Epochs of the final stage; 0 omits it.")
    batch_size: int = _finetuning_setting("batch_size", 250, "Rows per batch.", low=1)
    noise: float = _finetuning_setting(
        "noise", 0.0, "Input dropout probability in the final stage.", high=0.99
    )
    shift: float = _finetuning_setting(
        "shift", 0.0, "For square greyscale images: random shift in pixels, final stage.", high=10
    )
    nested: bool = _finetuning_setting("nested", False, "Train every prefix of the code to decode.")
    masking: float = _finetuning_setting(
        "masking", 0.0, "For the imputer: probability of hiding a value to predict it.", high=0.9
    )
    robustness: float = _finetuning_setting(
        "robustness", 0.0, "How much less rows with a high loss count; 0 is off.", high=1e4
    )
    retry: bool = _finetuning_setting("retry", True, "Restart if the output collapses to the mean.")

    algorithm_settings: Mapping[str, Any] = field(default_factory=dict, hash=False)
    # Stored so that unpickling in a worker imports the module that registers an extension.
    pretrainers: tuple[type[Pretrainer], ...] = field(init=False, compare=False, repr=False)

    def __init__(
        self,
        layers: Any = (),
        units: str | None = None,
        *,
        algorithm_settings: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        given = {**(algorithm_settings or {}), "layers": layers, **normalize_names(settings)}
        if units is not None:
            given["units"] = units
        declared = get_declared_settings(Recipe)
        pretrain, optimizer = (
            declared[name].parse(given.get(name, declared[name].default))
            for name in ("pretrain", "optimizer")
        )
        pretrainers = _get_pretrainers(pretrain)
        specifications = get_settings()
        values = {name: s.default for name, s in get_settings(builtin_only=True).items()}
        for algorithm in (*reversed(pretrainers), OPTIMIZERS[optimizer]):
            specifications |= algorithm.get_settings()
            values |= {name: s.default for name, s in algorithm.get_settings().items()}
        values |= _get_pretraining_defaults(pretrain) | OPTIMIZERS[optimizer].get_implied_values()
        values |= {name: specifications[name].parse(value) for name, value in given.items()}
        for name in declared:
            object.__setattr__(self, name, values.pop(name))
        object.__setattr__(self, "algorithm_settings", values)
        object.__setattr__(self, "pretrainers", pretrainers)
        self._validate()

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["algorithm_settings"][ALIASES.get(name, name)]
        except KeyError:
            raise AttributeError(f"'Recipe' object has no attribute {name!r}") from None

    def _validate(self) -> None:
        if not self.layers:
            raise UserError("`layers` is empty. Give the encoder widths, such as 1000-500-250-30.")
        if "," in self.pretrain and not (
            len(self.pretrainers) == self.pretrain.count(",") + 1 == len(self.layers)
        ):
            raise UserError(
                f"`pretrain` is {self.pretrain!r}. A list must name one pre-trainer other than "
                f"none for each of the {len(self.layers)} layers."
            )
        for number in range(1, len(self.layers) + 1) if self.pretrainers else ():
            pretrainer = self.get_pretrainer(number)
            for name, used in (("units", True), ("code_units", number == len(self.layers))):
                if used and getattr(self, name) not in ("linear", *pretrainer.supported_units):
                    raise UserError(
                        f"Pre-training by {pretrainer.name} needs "
                        f"{' or '.join(pretrainer.supported_units)} units, but `{name}` is "
                        f"{getattr(self, name)}. Change it, or choose another `pretrain`."
                    )
        if self.pretrainers and self.input_rank:
            raise UserError("`input_rank` cannot be combined with pre-training. Set it to 0.")
        if self.start == "pca" and not self.can_start_from_pca:
            raise UserError(
                "`start` is pca, which needs squared error, no pre-training or `input_rank`, a "
                "linear code, and silu layers at least twice as wide as the code. Set it to random."
            )
        for name in ("noise", "shift", "nested", "masking"):
            if self.optimizer == ConjugateGradient.name and getattr(self, name):
                raise UserError(
                    f"The line search of cg needs a deterministic cost. Set `{name}` to 0."
                )
        if self.masking and (self.pretrainers or self.input_rank):
            raise UserError("`masking` cannot be combined with `pretrain` or `input_rank`.")
        if self.nested and self.code_units != "linear":
            raise UserError(f"`nested` needs a linear code, but `code_units` is {self.code_units}.")
        if not self.epochs and not self.pretrainers:
            raise UserError("Nothing is trained if `pretrain` is none and `epochs` is 0.")
        if self.ift and not self.pretrainers:
            raise UserError("IFT needs a pre-trainer. Choose one with `pretrain`, or unset `ift`.")

    @property
    def likelihood(self) -> Likelihood:
        """The likelihood of numeric columns."""
        return LIKELIHOODS[self.loss]

    @property
    def hidden_likelihood(self) -> Likelihood:
        """The likelihood with which an inner autoencoder reconstructs a hidden layer."""
        return UNIT_LIKELIHOODS[self.units]

    @property
    def can_start_from_pca(self) -> bool:
        """Whether the network can represent PCA exactly."""
        values = self.pretrain, self.loss, self.units, self.code_units, self.input_rank
        is_wide_enough = all(width >= 2 * self.layers[-1] for width in self.layers[:-1])
        return (
            is_wide_enough
            and not self.masking
            and values == ("none", SQUARED_ERROR, "silu", "linear", 0)
        )

    def get_likelihood(self, category_counts: tuple[int, ...] = ()) -> Likelihood:
        """Return the likelihood that training uses, given `Categories.counts` of the data."""
        likelihood = Mixed(category_counts=category_counts) if category_counts else self.likelihood
        if not self.robustness:
            return likelihood
        return HeavyTailed(
            likelihood.activation,
            category_counts=category_counts,
            base=likelihood,
            robustness=self.robustness,
        )

    def get_pretrainer(self, number: int) -> type[Pretrainer]:
        """Return the pre-trainer class of layer `number`, counted from 1."""
        return self.pretrainers[number - 1 if len(self.pretrainers) > 1 else 0]

    def with_settings(self, settings: Mapping[str, Any]) -> Recipe:
        """Return a copy with `settings`, given as values or as text.

        Values that are tuned for one algorithm do not carry over to another: changing `optimizer`
        or `pretrain` resets them (docs/settings.md), unless `settings` has them too. The order of
        `settings` has no effect, and neither has an entry that repeats the current value.
        """
        settings = normalize_names(settings)
        declared = get_declared_settings(Recipe)
        changed = {
            name: value
            for name in ("layers", "pretrain", "optimizer")
            if name in settings
            and (value := declared[name].parse(settings[name])) != getattr(self, name)
        }
        implied: dict[str, Any] = {}
        if changed.keys() & {"layers", "pretrain"}:
            implied["sparse_layers"] = ()
        if "pretrain" in changed:
            implied |= _get_pretraining_defaults(changed["pretrain"])
        if "optimizer" in changed:
            implied |= OPTIMIZERS[changed["optimizer"]].get_implied_values()
        return dataclasses.replace(self, **(implied | settings))

    def resolve(self, n_features: int) -> Recipe:
        """Return a copy with `sparse_layers` listed, validated for `n_features` columns."""
        if self.shift and (n_features < 4 or math.isqrt(n_features) ** 2 != n_features):
            raise UserError(
                f"`shift` needs square greyscale images, but a row has {n_features} values."
            )
        sparse_layers: tuple[int, ...] = ()
        if any(pretrainer.uses_sparse_layers for pretrainer in self.pretrainers):
            widths = (n_features, *self.layers)
            eligible = [
                i for i in range(1, len(self.layers)) if widths[i - 1] <= widths[i] > widths[i + 1]
            ]
            if not eligible or set(self.sparse_layers) - set(eligible):
                raise UserError(
                    "Alternate sparsity needs a layer at least as wide as its input, followed by a "
                    f"narrower one. In {format_layers(self.layers)} on {n_features} inputs that is "
                    f"true of {f'layers {eligible}' if eligible else 'no layer'}. Change `layers`"
                    f"{' or `sparse_layers`' if eligible else ''}, or choose another `pretrain`."
                )
            sparse_layers = self.sparse_layers or tuple(eligible)
        if sparse_layers == self.sparse_layers:
            return self
        return dataclasses.replace(self, sparse_layers=sparse_layers)

    def as_dict(self) -> dict[str, Any]:
        """Return every setting as a JSON value, by its flat name."""
        fields = {s.name: getattr(self, name) for name, s in get_declared_settings(Recipe).items()}
        values = {**fields, **self.algorithm_settings}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Recipe:
        """Create a recipe from flat names and values. It is the inverse of `as_dict`."""
        return cls(**normalize_names(settings))


def get_settings(*, builtin_only: bool = False) -> dict[str, Setting]:
    """Return every setting by its flat name. Of several declarations, the first is returned."""
    algorithms: tuple[type, ...] = (*PRETRAINERS.values(), *OPTIMIZERS.values())
    return dict(_collect_settings(algorithms, builtin_only))


@cache
def _collect_settings(algorithms: tuple[type, ...], builtin_only: bool) -> dict[str, Setting]:
    settings: dict[str, Setting] = {}
    for cls in (Recipe, *algorithms):
        if is_builtin(cls) or not builtin_only:
            for declared in get_declared_settings(cls).values():
                settings.setdefault(declared.name, declared)
    return settings


def normalize_names(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return `settings` with aliases replaced. Raise UserError for an unknown name."""
    known = get_settings()
    normalized: dict[str, Any] = {}
    for given_name, value in settings.items():
        name = ALIASES.get(given_name, given_name)
        if name not in known:
            matches = difflib.get_close_matches(str(name), [*known, *ALIASES]) or known
            raise UserError(f"There is no setting {name!r}. Did you mean {', '.join(matches)}?")
        if name in normalized:
            raise UserError(f"`{name}` is given twice, once by its alias. Give only one.")
        normalized[name] = value
    return normalized


def _get_pretrainers(pretrain: str) -> tuple[type[Pretrainer], ...]:
    return tuple(PRETRAINERS[name] for name in pretrain.split(",") if name != "none")


def _get_pretraining_defaults(pretrain: str) -> dict[str, Any]:
    """Return the values that selecting `pretrain` sets. In a list, the first has precedence."""
    pretrainers = _get_pretrainers(pretrain)
    if not pretrainers:
        return {"ift": False}
    values: dict[str, Any] = {"units": "sigmoid", "input_rank": 0, "start": "random"}
    for pretrainer in reversed(pretrainers):
        values |= pretrainer.get_implied_values()
    values["pretrain_rate"], values["linear_rate"] = get_default_rates(pretrainers[0])
    return values
