"""Image files, read as one row of pixels for each image or page, and written as PNG."""

import math
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from PIL import Image, ImageOps

from thesis_ae.config.settings import MAX_WIDTH
from thesis_ae.data.types import Array
from thesis_ae.errors import UserError
from thesis_ae.io.features import Features
from thesis_ae.io.table import wrap_read_errors
from thesis_ae.io.writing import OutputBatch
from thesis_ae.system.atomic import atomic_write
from thesis_ae.system.memory import check_memory

if TYPE_CHECKING:
    from thesis_ae.model.trained_model import TrainedModel

WHITE_8_BIT, WHITE_16_BIT = 255, 65535
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}  # by the number of channels
# Pillow's plugins raise these for a damaged file, besides OSError.
_PILLOW_ERRORS = (
    *(ValueError, SyntaxError, EOFError, TypeError, KeyError),
    *(struct.error, Image.DecompressionBombError),
)


def get_white_level(model: TrainedModel) -> int:
    """Return the value of a white pixel in the model's units: 1, 255 or 65535."""
    if white_level := model.summary.get("white_level"):
        return int(white_level)
    # A model that was fitted on an array records only the range of its values.
    scaling = model.scaling
    is_16_bit = scaling and (scaling.offset + scaling.spread).max() > 400
    return WHITE_16_BIT if is_16_bit else model.max_pixel_value


def load_images(root: Path, paths: Sequence[Path], model: TrainedModel | None = None) -> Features:
    """Load images of one size. Each page of a TIFF and each frame of an animation is a row.

    Parameters
    ----------
    root : Path
        The directory that the `file` column is relative to.
    paths : sequence of Path
    model : TrainedModel, default=None
        If given, the pixels get its white level, and are composited over white unless it has an
        alpha channel. Otherwise there is an alpha channel if any pixel is transparent.

    Returns
    -------
    Features
        With `values` of shape (n_images, height * width * n_channels).
    """
    file_names, page_numbers, white_levels = [], [], set()
    has_color = has_alpha = False
    for path in paths:
        for page_number, page in enumerate(_iter_pages(path), 1):
            file_names.append(path.relative_to(root).as_posix())
            page_numbers.append(page_number)
            white_levels.add(_get_file_white_level(page))
            has_color |= Image.getmodebase(page.mode) != "L"
            has_alpha = has_alpha or _has_transparent_pixels(path, page)
    if None in white_levels and (len(white_levels) > 1 or (model and model.from_image_files)):
        raise UserError(
            f"{root} has images with floating-point pixels, which have no white level, but "
            "other images or the model have integer pixels. Convert them to one type."
        )
    white_level = max(filter(None, white_levels), default=None)
    if model:
        n_channels = math.prod((model.image_shape or ())[2:])
        has_color, has_alpha = has_color or n_channels in (3, 4), n_channels in (2, 4)
        white_level = white_level and get_white_level(model)
    mode = _MODES[1 + 2 * has_color + has_alpha]

    pages = ((path, page) for path in paths for page in _iter_pages(path))
    images = np.empty(0)
    for index, (path, page) in enumerate(pages):
        pixels = _decode_pixels(path, page, mode, white_level)
        if index == 0:
            hint = "Use fewer or smaller images."
            check_memory(len(file_names) * pixels.nbytes, f"Reading {root}", hint)
            images = np.empty((len(file_names), *pixels.shape), pixels.dtype)
        if pixels.shape != images.shape[1:]:
            raise UserError(
                f"{path} has the shape {pixels.shape}, but {paths[0]} has {images.shape[1:]}. "
                "All images must have one size."
            )
        if not np.can_cast(pixels.dtype, images.dtype):
            images = images.astype(np.result_type(images, pixels))
        images[index] = pixels
    passthrough = {"file": pa.array(file_names)}
    if max(page_numbers) > 1:
        passthrough["page"] = pa.array(page_numbers)
    reasons = dict.fromkeys(passthrough, "the images' names")
    values = images.reshape(len(images), -1)
    return Features(values, None, passthrough, reasons, images.shape[1:], white_level)


def _iter_pages(path: Path) -> Iterator[Image.Image]:
    with wrap_read_errors(path, *_PILLOW_ERRORS), Image.open(path) as image:
        # A camera's MPO file is one JPEG photo, followed by previews.
        for index in range(1 if image.format == "MPO" else getattr(image, "n_frames", 1)):
            image.seek(index)
            yield image


def _get_file_white_level(image: Image.Image) -> int | None:
    if image.mode == "F":
        return None
    return WHITE_16_BIT if image.mode.startswith("I") else WHITE_8_BIT


def _has_transparent_pixels(path: Path, image: Image.Image) -> bool:
    if _get_file_white_level(image) != WHITE_8_BIT or not image.has_transparency_data:
        return False
    with wrap_read_errors(path, *_PILLOW_ERRORS):
        return image.convert("RGBA").getchannel("A").getextrema() != (255, 255)


def _decode_pixels(path: Path, page: Image.Image, mode: str, white_level: int | None) -> Array:
    """Return pixels of shape (height, width) or (height, width, n_channels), in `mode`."""
    if page.width * page.height * len(mode) > MAX_WIDTH:
        raise UserError(f"{path} has over {MAX_WIDTH:,} values. Make the images smaller.")
    file_white_level = _get_file_white_level(page)
    with wrap_read_errors(path, *_PILLOW_ERRORS):
        image = ImageOps.exif_transpose(page)
        if file_white_level == WHITE_8_BIT:  # converting any other image would clip it
            if image.has_transparency_data:
                image = image.convert("RGBA")
                if not mode.endswith("A"):
                    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
            image = image.convert(mode)
        pixels = np.array(image)
    if file_white_level != WHITE_8_BIT:
        pixels = pixels.astype(pixels.dtype.newbyteorder("="))
        if "transparency" in page.info:
            pixels[pixels == page.info["transparency"]] = WHITE_16_BIT
        if mode != "L":
            alpha = np.full_like(pixels, file_white_level or 1)
            pixels = np.stack([alpha if channel == "A" else pixels for channel in mode], axis=-1)
    elif mode.endswith("A"):
        pixels[pixels[..., -1] == 0] = 0  # the color of an invisible pixel is arbitrary
    if white_level and file_white_level and white_level != file_white_level:
        return np.multiply(pixels, white_level / file_white_level, dtype=np.float32)
    return pixels


def write_images(batches: Iterable[OutputBatch], directory: Path, white_level: int) -> None:
    """Write a PNG file for each row: in 16 bits if it is grayscale and `white_level` is 65535."""
    n_images = 0
    for batch in batches:
        is_16_bit = white_level == WHITE_16_BIT and batch.array.ndim == 3
        maximum, dtype = (WHITE_16_BIT, np.uint16) if is_16_bit else (WHITE_8_BIT, np.uint8)
        images = np.rint(np.clip(batch.array * (maximum / white_level), 0, maximum)).astype(dtype)
        sources = batch.passthrough["file"].to_pylist() if "file" in batch.passthrough else []
        for index, image in enumerate(images):
            n_images += 1
            stem = re.sub(r"\W+", "_", Path(str(sources[index])).stem) if sources else ""
            with atomic_write(directory / f"{n_images:05}{'_' * bool(stem)}{stem}.png") as path:
                Image.fromarray(image).save(path)
