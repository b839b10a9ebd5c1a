"""Images as text, to store in JSON."""

import base64
import io

import numpy as np

from thesis_ae.data.types import Array


def encode_images(images: Array) -> str:
    """Return an array of images as a base64-encoded .npz file."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, images=images)
    return base64.b64encode(buffer.getvalue()).decode()


def decode_images(text: str) -> Array:
    """Return the array that `encode_images` encoded."""
    return np.asarray(np.load(io.BytesIO(base64.b64decode(text)))["images"])
