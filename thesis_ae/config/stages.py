"""Expansion of a recipe into stages."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

from thesis_ae.config.optimizers import OPTIMIZERS, Optimizer
from thesis_ae.config.pretrainers import LayerInfo, Pretrainer, get_default_rates
from thesis_ae.config.recipe import Recipe
from thesis_ae.config.settings import format_layers
from thesis_ae.model.likelihoods import Likelihood


@dataclass(frozen=True)
class FineTuning:
    """The settings of a stage that trains several layers with untied weights.

    Attributes
    ----------
    noise : float
        Input dropout probability.
    shift : float
        The standard deviation of the random displacement of each image's edges, in pixels.
    nested : bool
        Whether rows are decoded from random prefixes of their codes.
    masking : float
        The probability that a value is hidden from the input and predicted, or 0.
    retry : bool
        Whether to restart if the output collapses to the mean row.
    code_scale : float
        Factor applied to the linear code before training.
    gain : float or None
        Factor on the random initial weights. None if earlier stages provide the weights.
    from_pca : bool
        Whether the initial network computes PCA.
    input_rank : int
        Number of principal axes that the input is projected onto, or 0.
    """

    name: ClassVar[str] = "deep"
    version: ClassVar[int] = 1
    noise: float = 0.0
    shift: float = 0.0
    nested: bool = False
    masking: float = 0.0
    retry: bool = True
    code_scale: float = 1.0
    gain: float | None = None
    from_pca: bool = False
    input_rank: int = 0

    def serialize(self) -> dict[str, Any]:
        """Return the values that differ from their defaults, for the stage key."""
        values = {
            "noise": self.noise,
            "shift": self.shift,
            "nested": int(self.nested),
            "masking": self.masking,
            "no_retry": int(not self.retry),
            "code_scale": self.code_scale != 1 and self.code_scale,
            "gain": self.gain,
            "from_pca": int(self.from_pca),
            "input_rank": self.input_rank,
        }
        return {name: value for name, value in values.items() if value}


@dataclass(frozen=True)
class Stage:
    """The training of the autoencoder inside the outer `depth` layers, on those layers' codes.

    It holds exactly the settings that determine its result, so that recipes can share stages.

    Attributes
    ----------
    method : Pretrainer or FineTuning
    depth : int
    widths : tuple of int
        The width of its input, then that of each encoder layer.
    units : tuple of str
        The activation of its output layer, then that of each encoder layer.
    likelihood : Likelihood
        The likelihood of its input.
    optimizer : Optimizer
    epochs, batch_size, patience : int
    max_validation_rows : int
    """

    method: Pretrainer | FineTuning
    depth: int
    widths: tuple[int, ...]
    units: tuple[str, ...]
    likelihood: Likelihood
    optimizer: Optimizer
    epochs: int
    batch_size: int
    patience: int
    max_validation_rows: int

    @property
    def last_layer(self) -> int:
        """The number of its innermost layer, counted from 1."""
        return self.depth + len(self.widths) - 1

    @property
    def is_finetuning(self) -> bool:
        return isinstance(self.method, FineTuning)

    @property
    def is_global(self) -> bool:
        """Whether it fine-tunes all layers so far on the data: the thesis's global objective."""
        return self.is_finetuning and self.depth == 0

    @property
    def name(self) -> str:
        last = self.last_layer
        if not self.is_finetuning:
            return f"{self.method.name.upper()} layer {last} ({format_layers(self.widths)})"
        span = f"layers {self.depth + 1}-{last}" if len(self.widths) > 2 else f"layer {last}"
        return f"fine-tune {'inner ' if self.depth else ''}{span}"

    @property
    def weight_count(self) -> int:
        """The number of weights in the unrolled autoencoder."""
        return 2 * sum(a * b for a, b in pairwise(self.widths))


def expand_recipe(
    recipe: Recipe, n_features: int, category_counts: tuple[int, ...] = ()
) -> list[Stage]:
    """Return the stages of `recipe`, in training order.

    `n_features` is the number of input units, and `category_counts` is `Categories.counts`.
    """
    recipe = recipe.resolve(n_features)
    values = recipe.as_dict()
    layer_count = len(recipe.layers)
    widths = (n_features, *recipe.layers)
    units = (recipe.likelihood.activation, *[recipe.units] * (layer_count - 1), recipe.code_units)
    checkpoints = get_ift_checkpoints(recipe)

    def build_stage(depth: int, last: int, **settings: Any) -> Stage:
        return Stage(
            depth=depth,
            widths=widths[depth : last + 1],
            units=units[depth : last + 1],
            likelihood=recipe.hidden_likelihood
            if depth
            else recipe.get_likelihood(category_counts),
            patience=recipe.patience,
            max_validation_rows=recipe.watch_rows,
            **settings,
        )

    def build_pretraining(depth: int) -> Stage:
        number = depth + 1
        pretrainer = recipe.get_pretrainer(number)
        layer = LayerInfo(number, units[number], number in recipe.sparse_layers)
        rate = _get_pretraining_rate(recipe, pretrainer, "linear" in units[depth : number + 1])
        if pretrainer.optimizer:
            optimizer = pretrainer.optimizer.from_dict(values | {"rate": rate})
        else:
            momentum = {"momentum": recipe.pretrain_momentum, "weight_decay": recipe.pretrain_decay}
            optimizer = OPTIMIZERS[recipe.pretrain_optimizer].from_dict(momentum | {"rate": rate})
        return build_stage(
            depth,
            number,
            method=pretrainer.from_dict(values).select_for_layer(layer),
            optimizer=optimizer,
            epochs=recipe.pretrain_epochs,
            batch_size=recipe.pretrain_batch_size,
        )

    def build_finetuning(depth: int, last: int) -> Stage:
        is_final = (depth, last) == (0, layer_count)
        is_first_with_code = last == layer_count and (depth or len(checkpoints) == 1)
        method = FineTuning(
            noise=recipe.noise if is_final else 0.0,
            shift=recipe.shift if is_final else 0.0,
            nested=recipe.nested and is_final,
            masking=recipe.masking,
            retry=recipe.retry,
            code_scale=recipe.code_scale if is_first_with_code else 1.0,
            gain=None if recipe.pretrainers else recipe.gain,
            from_pca=recipe.start == "pca",
            input_rank=recipe.input_rank if recipe.input_rank < n_features else 0,
        )
        return build_stage(
            depth,
            last,
            method=method,
            optimizer=OPTIMIZERS[recipe.optimizer].from_dict(values),
            epochs=recipe.epochs if is_final else recipe.ift_epochs,
            batch_size=recipe.batch_size,
        )

    if not recipe.pretrainers:
        return [build_finetuning(0, layer_count)]
    stages: list[Stage] = []
    for previous, checkpoint in pairwise([0, *checkpoints]):
        stages += map(build_pretraining, range(previous, checkpoint))
        if previous:
            stages.append(build_finetuning(previous, checkpoint))  # thesis phase 2
        stages.append(build_finetuning(0, checkpoint))  # thesis phases 1 and 3
    return [stage for stage in stages if stage.epochs]


def get_ift_checkpoints(recipe: Recipe) -> list[int]:
    """Return the numbers of the layers after which the whole network is fine-tuned."""
    count = len(recipe.layers)
    return [*range(recipe.ift_first, count, recipe.ift_every), count] if recipe.ift else [count]


def _get_pretraining_rate(recipe: Recipe, pretrainer: type[Pretrainer], is_linear: bool) -> float:
    """The recipe's rates are those of layer 1. Other pre-trainers keep their default ratio."""
    rate, linear_rate = get_default_rates(pretrainer)
    first_rate, first_linear_rate = get_default_rates(recipe.pretrainers[0])
    factor = recipe.linear_rate * (linear_rate / first_linear_rate) if is_linear else 1
    return recipe.pretrain_rate * (rate / first_rate) * factor
