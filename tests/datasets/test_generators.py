import numpy as np
import pytest

from thesis_ae.datasets import (
    SCALES,
    arms,
    digits,
    get_input_width,
    get_pinned_checksum,
    load_dataset,
)
from thesis_ae.datasets.square_room import enumerate_placements

THESIS = {
    "square-room": (100_000, 40, 4),
    "big-small-digits": (26_040, 50, 4),
    "arm-2d": (23_968, 100, 2),
    "arm-3d": (10_000, 140, 3),
    "arm-2d-half": (23_968, 100, 2),
    "arm-3d-half": (10_000, 140, 3),
}


@pytest.mark.parametrize("name", THESIS)
def test_counts_match_thesis_and_splits_are_disjoint(name):
    count, side, factors = THESIS[name]
    data = load_dataset(name)
    splits = data.train, data.validation, data.test
    assert sum(map(len, splits)) == count
    assert [round(len(split) / count, 3) for split in splits] == [0.8, 0.1, 0.1]
    assert data.shape == (side, side)
    assert data.test.factors.shape[1] == len(data.factor_names) == factors
    assert set(np.unique(data.test.images)) == {0, 255}
    distinct = [set(map(bytes, np.packbits(split.rows.values, axis=1))) for split in splits]
    assert len(set.union(*distinct)) == sum(map(len, distinct))
    assert data.checksum == get_pinned_checksum(name, "full")


@pytest.mark.parametrize("name", THESIS)
@pytest.mark.parametrize("scale", SCALES[:2])
def test_smaller_scales_are_pinned(name, scale):
    data = load_dataset(name, scale)
    assert data.checksum == get_pinned_checksum(name, scale)
    assert data.train.rows.n_features == get_input_width(name, scale)


def test_square_and_room_are_disjoint_and_match_factors():
    assert len(enumerate_placements()[2]) == 176_330
    test = load_dataset("square-room").test
    assert set((test.images > 0).sum(axis=(1, 2))) == {6 * 6 + 25 * 22 - 15 * 12}
    for image, (top, left, row, column) in zip(
        test.images[:50], test.factors.astype(int), strict=False
    ):
        assert image[row : row + 6, column : column + 6].all()
        assert image[top : top + 25, left : left + 5].all()


def test_digit_position_counts_match_thesis():
    _, counts = np.unique(digits.generate().factors[:, :2], axis=0, return_counts=True)
    assert counts.tolist() == [1596, 1008] * 10
    drawn = ["".join(" #"[cell] for cell in row) for row in digits.draw_glyph(2, 5, 3, 1)]
    assert drawn == ["###", "  #", "###", "#  ", "###"]


def test_arm_width_and_angles():
    (image,) = arms.draw_arms(np.array([[0.0, 90.0]]), length=24, size=100).images
    assert np.flatnonzero(image[:, 60]).tolist() == [48, 49, 50, 51, 52]
    assert np.flatnonzero(image[30]).tolist() == [72, 73, 74, 75, 76]
    assert np.flatnonzero(image[:, 74])[0] == 27


def test_half_scale_link_has_the_area_of_a_20_by_2_5_rectangle():
    angles = np.random.default_rng(0).uniform(0, 360, (500, 1))
    images = arms.draw_arms(angles, length=20, size=100, width=2.5).images
    assert (images > 0).sum(axis=(1, 2)).mean() == pytest.approx(50, rel=0.02)


def test_the_joint_range_limits_the_later_joints():
    angles = arms.generate_3d(joint_range=105).factors
    assert 100 < np.abs(angles[:, 1:]).max() <= 105
    assert angles[:, 0].max() > 350


def test_downsample_averages_blocks():
    test = load_dataset("big-small-digits").test[:20]
    expected = test.images.reshape(20, 10, 5, 10, 5).mean(axis=(2, 4))
    np.testing.assert_allclose(test.downsample(5).images, expected, atol=0.5)
