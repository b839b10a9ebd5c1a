"""Square and room (thesis section 2.5.2): two shapes that move freely and never overlap."""

import numpy as np

from thesis_ae.data.types import Array
from thesis_ae.datasets.dataset import Split, get_fixed_permutation

SIZE, SQUARE, ROOM_HEIGHT, ROOM_WIDTH, WALL = 40, 6, 25, 22, 5
FACTORS = ("room row", "room column", "square row", "square column")


def generate_translations(shape: Array, size: int) -> Split:
    """Return `shape` at each position in the frame, with its corner's row and column."""
    corners = np.array(list(np.ndindex(size - shape.shape[0] + 1, size - shape.shape[1] + 1)))
    images = np.zeros((len(corners), size, size), np.uint8)
    for image, (row, column) in zip(images, corners, strict=True):
        image[row : row + shape.shape[0], column : column + shape.shape[1]] = 255 * shape
    return Split(images, corners.astype(np.float32))


def enumerate_placements() -> tuple[Split, Split, Array]:
    """Return the rooms, the squares, and the index pairs that do not overlap."""
    room = np.ones((ROOM_HEIGHT, ROOM_WIDTH), np.uint8)
    room[WALL:-WALL, WALL:-WALL] = 0
    rooms = generate_translations(room, SIZE)
    squares = generate_translations(np.ones((SQUARE, SQUARE), np.uint8), SIZE)
    return rooms, squares, np.argwhere(rooms.rows.to_float32() @ squares.rows.to_float32().T == 0)


def generate() -> Split:
    """100,000 of the 176,330 placements."""
    rooms, squares, pairs = enumerate_placements()
    sample = pairs[get_fixed_permutation(len(pairs))[:100_000]]
    room, square = rooms[sample[:, 0]], squares[sample[:, 1]]
    images = np.bitwise_or(room.images, square.images, out=room.images)
    return Split(images, np.hstack([room.factors, square.factors]))
