"""Random masks that turn reconstruction into another task: imputation, or ordering the code."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from thesis_ae.data.categories import get_unit_columns
from thesis_ae.data.masked_input import build_masked_input
from thesis_ae.graphs.batch import Batch
from thesis_ae.graphs.noise import RandomStream
from thesis_ae.graphs.variables import create_data

WHOLE_CODE_PROBABILITY = 0.25  # in addition to its share as the longest prefix


def hide_values(
    batch: Batch, probability: TensorVariable, category_counts: Sequence[int], random: RandomStream
) -> Batch:
    """Return `batch` with each column hidden with `probability`, and a loss on only those values.

    The loss is divided by `probability`, so that it compares with the loss on all values.
    `category_counts` is `Categories.counts`: the units of a categorical column are hidden together.
    """
    batch_size, unit_count = batch.input.type.shape
    columns = get_unit_columns(unit_count, category_counts)
    is_hidden = random.sample_bernoulli(probability, (batch_size, int(columns[-1]) + 1))
    if category_counts:
        is_hidden = pt.specify_shape(is_hidden[:, columns], (batch_size, unit_count))
    is_scored = is_hidden if batch.mask is None else is_hidden * batch.mask
    is_missing = is_hidden if batch.mask is None else 1 - batch.mask + is_scored
    return replace(
        batch, input=build_masked_input(pt, batch.input, is_missing), mask=is_scored / probability
    )


def truncate_codes(batch: Batch, code_size: int, random: RandomStream) -> Batch:
    """Return `batch` with each row decoded from a random prefix of its code (Rippel et al. 2014).

    Short prefixes are drawn more often. Long ones have smaller errors, so their rows are weighted
    by the length. The mean weight is 1.
    """
    lengths = np.arange(1, code_size + 1)
    probabilities = (1 - WHOLE_CODE_PROBABILITY) / lengths / (1 / lengths).sum()
    probabilities[-1] += WHOLE_CODE_PROBABILITY
    keep_probabilities = np.append(1, np.cumsum(probabilities[:0:-1])[::-1])
    uniform = random.sample_uniform((batch.input.type.shape[0], 1))
    code_mask = (uniform < create_data("keep_probabilities", keep_probabilities)).astype("float32")
    weights = code_mask.sum(axis=1, keepdims=True) / float(keep_probabilities.sum())
    mask = pt.ones_like(batch.target) if batch.mask is None else batch.mask
    return replace(batch, code_mask=code_mask, mask=mask * weights)
