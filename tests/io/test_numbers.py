import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from thesis_ae.io.numbers import parse_numbers


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=5),
    st.sampled_from([".,", ". ", ".'", ",.", ",\u202f"]),
    st.sampled_from(["{}", " {} ", "{}%", "{} €", "${}", "R$ {}"]),
)
def test_formatted_numbers_are_parsed(cents, marks, template):
    translation = str.maketrans(".,", marks)
    text = [template.format(f"{value / 100:,.2f}".translate(translation)) for value in cents]
    values, invalid_rows = parse_numbers(pa.chunked_array([text, [None, "n/a", "x1"]]), marks[0])
    np.testing.assert_array_equal(values, [*(np.array(cents) / 100), np.nan, np.nan, np.nan])
    assert invalid_rows.tolist() == [len(cents) + 2]


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=5))
def test_invalid_value_does_not_change_the_others(numbers):
    values, _ = parse_numbers(pa.array([*map(repr, numbers), "word"]))
    assert values[:-1].tolist() == numbers
