"""The robot arms (thesis sections 2.5.4 and 2.5.5), anchored at the frame's centre pixel.

Angles are in degrees, each from the direction of the link before. Drawing uses integers,
so that every machine makes the same pixels.
"""

from collections import Counter

import numpy as np

from thesis_ae.data.types import Array
from thesis_ae.datasets.dataset import Split, get_fixed_permutation

LINK_WIDTH = 5
FACTORS = ("first angle", "second angle", "third angle")
UNIT = 2**12  # fixed-point steps in a pixel


def generate_2d(length: int = 24, width: float = LINK_WIDTH) -> Split:
    """Two links: 224 first angles by 107 second ones within 105 degrees."""
    first, second = np.meshgrid(np.arange(224) * 360 / 224, np.linspace(-105, 105, 107))
    angles = np.column_stack([first.ravel(), second.ravel()])
    arms = draw_arms(angles[get_fixed_permutation(len(angles))], length, size=100, width=width)
    # Near the axes, two neighbouring poses can make the same pixels. They are sorted first, into
    # the training split, so that no image is in two splits.
    pixels = [row.tobytes() for row in np.packbits(arms.rows.values, axis=1)]
    counts = Counter(pixels)
    return arms[np.argsort([counts[image] == 1 for image in pixels], kind="stable")]


def generate_3d(joint_range: float = 180) -> Split:
    """Three links of 40 pixels, in 10,000 random poses that stay in the frame.

    The second and third angles are within `joint_range`.
    """
    length, size, count = 40, 140, 10_000
    rng = np.random.RandomState(0)
    poses = np.empty((0, 3))
    for _ in range(200):
        angles = rng.uniform(
            [0, -joint_range, -joint_range], [360, joint_range, joint_range], (count, 3)
        )
        ends = np.cumsum(_compute_directions(angles), axis=1) * length
        inside = np.abs(ends).max(axis=(1, 2)) <= (size - 1 - LINK_WIDTH) * UNIT // 2
        poses = np.vstack([poses, angles[inside]])
        if len(poses) >= count:
            return draw_arms(poses[:count], length, size)
    raise ValueError(f"With joints within {joint_range} degrees the arm does not fit in the frame.")


def generate_2d_half() -> Split:
    """The poses of `generate_2d`, with the thesis's links of 40 x 5 at half scale."""
    return generate_2d(20, LINK_WIDTH / 2)


def generate_3d_half() -> Split:
    """Three links of 20 x 2.5 pixels in 10,000 random poses, all of which fit the frame."""
    angles = np.random.RandomState(0).uniform([0, -180, -180], [360, 180, 180], (10_000, 3))
    return draw_arms(angles, 20, 140, LINK_WIDTH / 2)


def _compute_directions(angles: Array) -> Array:
    """Return each link's unit vector (dy, dx), of shape (n_poses, n_links, 2)."""
    heading = np.radians(np.cumsum(angles, axis=1))
    return np.rint(UNIT * np.stack([-np.sin(heading), np.cos(heading)], axis=-1)).astype(np.int32)


def draw_arms(angles: Array, length: int, size: int, width: float = LINK_WIDTH) -> Split:
    """A pixel is on if its centre lies in a link's rectangle."""
    directions = _compute_directions(angles)
    centers = (size + 1) * UNIT // 2 + (
        2 * np.cumsum(directions, axis=1) - directions
    ) * length // 2
    radius = int(length + width) // 2 + 1
    window = np.arange(-radius, radius + 1)
    images = np.zeros((len(angles), size, size), np.uint8)
    for start in range(0, len(angles), 100):
        for link in range(angles.shape[1]):
            center = centers[start : start + 100, link, :, None]
            dy, dx = directions[start : start + 100, link].T[:, :, None, None]
            pixels = center // UNIT + window
            offset = (pixels * UNIT + UNIT // 2 - center).astype(np.int32)
            y, x = offset[:, 0, :, None], offset[:, 1, None, :]
            is_inside = np.abs(y * dy + x * dx) < length * UNIT**2 // 2
            is_inside &= np.abs(y * dx - x * dy) < int(width * UNIT**2) // 2
            pose, row, column = np.unravel_index(np.flatnonzero(is_inside), is_inside.shape)
            images[start + pose, pixels[pose, 0, row], pixels[pose, 1, column]] = 255
    return Split(images, angles.astype(np.float32))
