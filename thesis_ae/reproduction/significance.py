"""Pooled noise estimates, confidence intervals of ratios, and pairwise t-tests."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

type Interval = tuple[float, float]


@dataclass(frozen=True)
class Noise:
    """A pooled standard deviation and its degrees of freedom."""

    std: float
    degrees_of_freedom: int


def pool_noise(groups: Iterable[Sequence[float]]) -> Noise | None:
    """Return the pooled within-group standard deviation, or None if no group has two values."""
    groups = [values for values in groups if len(values) > 1]
    if not groups:
        return None
    degrees_of_freedom = sum(len(values) - 1 for values in groups)
    sum_of_squares = sum(statistics.variance(values) * (len(values) - 1) for values in groups)
    return Noise(math.sqrt(sum_of_squares / degrees_of_freedom), degrees_of_freedom)


def compute_logs(values: Iterable[float]) -> list[float]:
    """Return natural logarithms. A value that was rounded to zero counts as 1e-9."""
    return [math.log(max(value, 1e-9)) for value in values]


def compute_mean_ratio_interval(
    ratio: float, sample_sizes: Sequence[int], noise: Noise, alpha: float
) -> Interval:
    """Return the two-sided 1 - `alpha` t interval of a ratio of geometric means.

    `sample_sizes` has one entry for each mean in the numerator or denominator, and `noise`
    describes the logarithms of the values.
    """
    from scipy.special import stdtrit

    standard_error = noise.std * math.sqrt(sum(1 / size for size in sample_sizes))
    half_width = float(stdtrit(noise.degrees_of_freedom, 1 - alpha / 2)) * standard_error
    factor = math.exp(min(half_width, 700))  # math.exp overflows above 709
    return ratio / factor, ratio * factor


def compute_std_ratio_interval(ratio: float, sample_sizes: Sequence[int], alpha: float) -> Interval:
    """Return the two-sided 1 - `alpha` F interval of a ratio of two standard deviations."""
    from scipy.special import fdtri

    degrees_of_freedom = [size - 1 for size in sample_sizes]
    upper, lower = fdtri(*degrees_of_freedom, [1 - alpha / 2, alpha / 2])
    return ratio / math.sqrt(upper), ratio / math.sqrt(lower)


def compute_pairwise_t_tests(groups: Mapping[str, Sequence[float]]) -> dict[tuple[str, str], float]:
    """Return Holm-corrected two-sided p-values with pooled deviation, as R's `pairwise.t.test`.

    A group with fewer than two values is left out.
    """
    from scipy.special import stdtr

    noise = pool_noise(groups.values())
    if noise is None:
        return {}
    means = {name: statistics.fmean(values) for name, values in groups.items() if len(values) > 1}

    def compute_p_value(first: str, second: str) -> float:
        difference = abs(means[first] - means[second])
        standard_error = noise.std * math.sqrt(1 / len(groups[first]) + 1 / len(groups[second]))
        if not standard_error:
            return float(difference == 0)
        return 2 * float(stdtr(noise.degrees_of_freedom, -difference / standard_error))

    pairs = list(combinations(means, 2))
    return dict(zip(pairs, adjust_holm([compute_p_value(*pair) for pair in pairs]), strict=True))


def adjust_holm(p_values: Sequence[float]) -> list[float]:
    """Multiply the k-th smallest of m p-values by m - k + 1, keeping their order (Holm 1979)."""
    adjusted, running_maximum = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        running_maximum = max(running_maximum, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, running_maximum)
    return adjusted
