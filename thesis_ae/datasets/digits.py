"""Big and small digits (thesis section 2.5.3): seven-segment digits at every position."""

import numpy as np

from thesis_ae.data.types import Array
from thesis_ae.datasets.dataset import Split, get_fixed_permutation
from thesis_ae.datasets.square_room import generate_translations

SIZE = 50
# Height, width and stroke. The thesis's 1,596 and 1,008 positions imply the first two.
SMALL, BIG = (13, 9, 3), (23, 15, 5)
# The lit segments of 0 to 9: a to f run clockwise from the top, and g is the middle one.
SEGMENTS = ("abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg")
FACTORS = ("digit", "big", "row", "column")


def draw_glyph(digit: int, height: int, width: int, stroke: int) -> Array:
    middle = (height - stroke) // 2
    upper, lower = slice(middle + stroke), slice(middle, None)
    first, last, entire = slice(stroke), slice(-stroke, None), slice(None)
    areas = {
        "a": (first, entire),
        "b": (upper, last),
        "c": (lower, last),
        "d": (last, entire),
        "e": (lower, first),
        "f": (upper, first),
        "g": (slice(middle, middle + stroke), entire),
    }
    shape = np.zeros((height, width), np.uint8)
    for segment in SEGMENTS[digit]:
        shape[areas[segment]] = 1
    return shape


def generate() -> Split:
    images, factors = [], []
    for digit in range(10):
        for big, geometry in enumerate((SMALL, BIG)):
            translated = generate_translations(draw_glyph(digit, *geometry), SIZE)
            images.append(translated.images)
            factors.append(np.insert(translated.factors, [0, 0], [digit, big], axis=1))
    all_images = Split(np.concatenate(images), np.concatenate(factors))
    return all_images[get_fixed_permutation(len(all_images))]
