from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from thesis_ae.errors import UserError

PIXELS = np.random.default_rng(0).integers(256, size=(3, 4, 5), dtype=np.uint8)


def save_images(images, suffix="png", **options):
    Path("in").mkdir(exist_ok=True)
    for index, image in enumerate(images):
        image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
        image.save(f"in/{index}.{suffix}", **options)


def test_images_of_one_size_are_rows(read):
    save_images(PIXELS, "PNG")
    np.testing.assert_array_equal(read(None, "in").values, PIXELS.reshape(3, -1))
    Image.new("L", (9, 9)).save("in/odd.png")
    with pytest.raises(UserError, match=r"odd\.png"):
        read(None, "in")


@pytest.mark.parametrize("ink", [0, 255])
@pytest.mark.parametrize("n_channels", [2, 4])
def test_transparency_is_a_channel(ink, n_channels, read):
    images = np.full((*PIXELS.shape, n_channels), ink, np.uint8)
    images[..., -1] = PIXELS
    save_images(images)
    features = read(None, "in")
    assert features.image_shape == (4, 5, n_channels)
    np.testing.assert_array_equal(features.values.reshape(images.shape)[..., -1], PIXELS)


def test_transparent_palette_entry_is_kept(read):
    save_images([Image.fromarray(image % 2, "P") for image in PIXELS], transparency=0)
    alpha = read(None, "in").values.reshape(3, 4, 5, 4)[..., -1]
    np.testing.assert_array_equal(alpha, 255 * (PIXELS % 2))


def test_opaque_alpha_channel_is_dropped(read):
    save_images(Image.fromarray(image).convert("RGBA") for image in PIXELS)
    assert read(None, "in").image_shape == (4, 5, 3)


@pytest.mark.parametrize("name", ["in", "in/stack.tif"])
def test_each_page_is_a_row(name, read):
    first, *others = map(Image.fromarray, PIXELS)
    Path("in").mkdir()
    first.save("in/stack.tif", save_all=True, append_images=others)
    features = read(None, name)
    np.testing.assert_array_equal(features.values, PIXELS.reshape(3, -1))
    assert features.passthrough["page"].to_pylist() == [1, 2, 3]


def test_mixed_bit_depths_share_one_scale(read):
    expected = PIXELS.astype(np.uint16) * 257
    save_images([PIXELS[0], *expected[1:]])
    np.testing.assert_array_equal(read(None, "in").values, expected.reshape(3, -1))
