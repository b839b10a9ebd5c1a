"""The steps before training: screening, scaling, the recipe and the validation split."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from thesis_ae.backend.device import Device
from thesis_ae.config.recipe import Recipe, get_settings
from thesis_ae.config.settings import MAX_WIDTH
from thesis_ae.config.usage import format_unused_warning
from thesis_ae.data.column_encoder import ColumnEncoder
from thesis_ae.data.column_names import ColumnNames, format_names
from thesis_ae.data.disk_matrix import LargeTable
from thesis_ae.data.rows import Rows
from thesis_ae.data.scaling import Scaling
from thesis_ae.data.types import Array
from thesis_ae.errors import UserError
from thesis_ae.model.likelihoods import CROSS_ENTROPY, SQUARED_ERROR
from thesis_ae.model.trained_model import Task, TrainedModel
from thesis_ae.tabular.components import count_pca_components
from thesis_ae.tabular.defaults import create_default_recipe
from thesis_ae.tabular.duplicates import hash_rows
from thesis_ae.tabular.extremes import Bounds, Screening, estimate_bounds, screen_rows
from thesis_ae.tabular.options import FitOptions
from thesis_ae.tabular.split import SPLIT_NOTES, Split, check_groups, split_rows
from thesis_ae.tabular.statistics import ColumnStatistics, compute_statistics
from thesis_ae.tabular.stream import TrainingStream, screen_large_table
from thesis_ae.tabular.warm_start import adapt_recipe, check_warm_start, find_seen_rows, has_network
from thesis_ae.training.pipeline import check_training_memory


@dataclass(frozen=True)
class PreparedData:
    """The result of `prepare_data`.

    Attributes
    ----------
    recipe : Recipe
    encoder : ColumnEncoder
        With the scaling.
    rows : Rows
        The scaled rows that passed screening.
    row_hashes : ndarray of shape (len(rows),)
    split : Split
        Indices into `rows`.
    validation : Rows
        The split's validation rows, or the user's. It may be empty.
    extreme_indices : ndarray
        The indices of the input rows that have an extreme value.
    empty_columns : ndarray
        The positions of the columns that have no value.
    warnings, notes : list of str
        Messages about excluded data and unused settings, and about the split.
    stream : TrainingStream or None
        The training rows of a large table, of which `rows` is a sample.
    """

    recipe: Recipe
    encoder: ColumnEncoder
    rows: Rows
    row_hashes: Array
    split: Split
    validation: Rows
    extreme_indices: Array
    empty_columns: Array
    warnings: list[str]
    notes: list[str]
    stream: TrainingStream | None

    @property
    def scaling(self) -> Scaling:
        assert self.encoder.scaling
        return self.encoder.scaling

    @cached_property
    def train_rows(self) -> Rows:
        return replace(self.rows.subset(self.split.train_indices), stream=self.stream)

    @cached_property
    def monitored_rows(self) -> Rows:
        """`validation`, or some training rows if it is empty."""
        return self.validation if len(self.validation) else self.train_rows.sample(2000)


def prepare_data(
    values: Any,
    encoder: ColumnEncoder,
    options: FitOptions,
    device: Device,
    validation: Any = None,
    groups: Any = None,
    previous: TrainedModel | None = None,
    large_table: LargeTable | None = None,
) -> PreparedData:
    """Screen, scale and split the matrix `values`. The parameters are those of `fit_model`."""
    names, categories = encoder.names, encoder.categories
    row_count, n_features = values.shape[0], values.shape[1] + categories.extra_unit_count
    if not row_count or n_features > MAX_WIDTH:
        raise UserError(
            f"The data is {row_count:,} x {n_features:,}. It needs rows, and at most "
            f"{MAX_WIDTH:,} columns, counting one for each label of a categorical column."
        )
    if groups is not None:
        if validation is not None:
            raise UserError("`groups` selects validation rows, so it cannot be given with `X_val`.")
        groups = check_groups(groups, row_count)
    if previous:
        check_warm_start(previous, values.shape[1], options)
    # Before any pass over the data, so that bad settings fail fast.
    smallest = options.with_code_size(1) if options.variance_fraction else options
    recipe = create_default_recipe(smallest, row_count, n_features, SQUARED_ERROR)
    check_training_memory(recipe, row_count, n_features, device)

    statistics = compute_statistics(Rows(values), names)
    bounds = estimate_bounds(Rows(values), categories)
    screening = screen_rows(values, statistics, bounds)
    rows = screening.rows
    if large_table:
        statistics, indices = screen_large_table(large_table, bounds, screening.is_masked)
        screening = replace(screening, extreme_indices=indices)
    elif len(screening.extreme_indices) or len(rows) < row_count:
        statistics = compute_statistics(rows)
    if groups is not None and rows.index is not None:
        groups = groups[rows.index]

    rows = replace(rows, categories=categories, is_complete=statistics.is_complete)
    scaling, loss = _choose_scaling(rows, statistics, options, previous)
    rows = replace(rows, scaling=scaling)
    is_streamed = large_table and options.task is not Task.OUTLIER_DETECTOR  # which uses a sample
    if fraction := options.variance_fraction:
        size = len(previous.code_names) if previous else count_pca_components(rows, fraction)
        options = options.with_code_size(size)
    recipe = create_default_recipe(
        options, statistics.row_count if is_streamed else len(rows), n_features, loss
    )
    if previous:
        recipe = adapt_recipe(recipe, previous, options)
    row_hashes = hash_rows(rows)

    warm_model = previous if has_network(previous) else None
    # Extreme values are what a detector is given to find.
    warnings = [] if options.task is Task.OUTLIER_DETECTOR else _describe_extremes(screening, "")
    if message := format_unused_warning(options.settings, [(recipe, n_features)]):
        warnings.append(message)
    if validation is None:
        seen_masks = find_seen_rows(warm_model, row_hashes) if warm_model else (None, None)
        split = split_rows(rows, row_hashes, options.seed, groups, *seen_masks)
        validation_rows = rows.subset(split.validation_indices)
    else:
        no_rows = np.empty(0, int)
        split = Split("given", np.arange(len(rows)), no_rows, None, len(np.unique(row_hashes)))
        validation_screening = _screen_validation(validation, names, bounds)
        warnings += _describe_extremes(validation_screening, " of `X_val`")
        validation_rows = replace(validation_screening.rows, scaling=scaling, categories=categories)
        if warm_model and warm_model.row_history and len(validation_rows):
            was_trained, _ = find_seen_rows(warm_model, hash_rows(validation_rows))
            validation_rows = validation_rows.subset(np.flatnonzero(~was_trained))
    stream = None
    if large_table and is_streamed:
        stream = TrainingStream.from_split(
            large_table, rows, row_hashes, groups, split, bounds, screening.is_masked
        )
    notes = [SPLIT_NOTES[split.kind]] if split.kind in SPLIT_NOTES and len(validation_rows) else []
    return PreparedData(
        recipe, replace(encoder, scaling=scaling), rows, row_hashes, split, validation_rows,
        screening.extreme_indices, np.flatnonzero(statistics.value_count == 0), warnings, notes,
        stream,
    )  # fmt: skip


def _choose_scaling(
    rows: Rows, statistics: ColumnStatistics, options: FitOptions, previous: TrainedModel | None
) -> tuple[Scaling, str]:
    """Return the scaling of the units of `rows`, and the loss. `statistics` is by column."""
    categories = rows.categories
    numeric = statistics.select_columns(categories.get_numeric_columns(len(statistics.mean)))
    if previous and previous.scaling:
        minimum = previous.scaling.minimum
        if minimum is not None:
            bounds = np.append(numeric.lower_bounds, np.zeros(sum(categories.counts)))
            minimum = np.minimum(minimum, bounds)
        return replace(previous.scaling, minimum=minimum), previous.recipe["loss"]

    allows_binary = options.task is Task.AUTOENCODER and not categories
    is_auto = options.scaling == "auto" and allows_binary
    is_shared = numeric.has_common_scale if is_auto else options.scaling == "shared"
    loss = CROSS_ENTROPY if allows_binary and is_shared and numeric.is_saturated else SQUARED_ERROR
    scaled_loss = get_settings()["loss"].parse(options.settings.get("loss", loss))
    if scaled_loss == CROSS_ENTROPY and not allows_binary:
        raise UserError(
            "`loss` must be squared_error for categorical columns, imputers and outlier detectors."
        )
    if options.task is Task.OUTLIER_DETECTOR:
        scaling = numeric.create_range_scaling()
    else:
        scaling = numeric.create_scaling(is_shared, scaled_loss)
    if categories:
        frequencies = rows.mean[len(numeric.mean) :].astype(np.float64)
        scaling = scaling.append_probabilities(frequencies)
    return scaling, loss


def _screen_validation(values: Any, names: ColumnNames, bounds: Bounds) -> Screening:
    """Screen the user's validation rows. If most exceed `bounds`, that is drift, and is kept."""
    statistics = compute_statistics(Rows(values), names)
    screening = screen_rows(values, statistics, bounds)
    if 2 * len(screening.extreme_indices) <= statistics.row_count:
        return screening
    infinity = np.full(values.shape[1], np.inf)
    return screen_rows(values, statistics, Bounds(-infinity, infinity))


def _describe_extremes(screening: Screening, source: str) -> list[str]:
    row_numbers = (screening.extreme_indices + 1).tolist()
    if not row_numbers:
        return []
    noun = "row" if len(row_numbers) == 1 else "rows"
    location = f"{noun} {format_names(row_numbers)}{source} (counting from 1)"
    if screening.is_masked:
        return [f"Extreme values in {location} were treated as missing in the fit."]
    return [f"Excluded {location} from the fit and its errors, because of extreme values."]
