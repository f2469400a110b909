"""Decodes image files."""

import contextlib
import math
import struct
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ff_jax.data import pixels
from ff_jax.data.examples import WHOLE, Examples, Source, check_size
from ff_jax.errors import InputError

SUFFIXES_NEW_IN_VERSION_2 = (".jfif", ".jpe", ".pjpeg", ".pjp", ".avif", ".pbm", ".pnm")
SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"),
    *SUFFIXES_NEW_IN_VERSION_2,
)
# Pillow goes by content, not by suffix, and hands some other formats to outside programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_DAMAGE = (OSError, ValueError, SyntaxError, RuntimeError, struct.error)
_SCREENFUL = 20

Size = tuple[int, int] | None


def from_file(path: Path, resize: Size) -> Source:
    return Source({WHOLE: lambda: Examples(str(path), decode([path], resize), files=[path.name])})


def decode(paths: list[Path], resize: Size) -> np.ndarray:
    """[n, height, width, channels], in colour if any image is, and of the greatest depth."""
    check_size(f"data.resize={resize}", len(paths) * math.prod(resize or ()))
    images: np.ndarray = np.empty(0)
    first, faults = None, []
    for i, path in enumerate(paths):
        try:
            image = _decode(path, resize)
        except (*_DAMAGE, Image.DecompressionBombError) as error:
            reason = "its format is unknown" if "cannot identify" in str(error) else error
            faults.append(f"{path} is not a readable image ({reason}).")
            continue
        if first and image.shape[:2] != images.shape[1:3]:
            raise InputError(
                f"{path} has (height, width) {image.shape[:2]}, but {first.name} has "
                f"{images.shape[1:3]}. Set data.resize=(HEIGHT,WIDTH)."
            )
        if not first or image.shape[2] > images.shape[3] or image.itemsize > images.itemsize:
            check_size(f"{path.parent.parent} without data.resize", len(paths) * image.nbytes)
            images = images if first else np.zeros((len(paths), *image.shape), image.dtype)
            images = pixels.with_channels(images, max(image.shape[2], images.shape[3]))
            images = pixels.with_depth(images, np.result_type(image, images).name)
            first = first or path
        images[i] = pixels.with_depth(image, images.dtype.name)
    if faults:
        rest = [f"Nor are {len(faults) - _SCREENFUL:,} more."] * (len(faults) > _SCREENFUL)
        remedy = f"Mend or remove {'them' if faults[1:] else 'it'}."
        raise InputError(("\n" if faults[1:] else " ").join([*faults[:_SCREENFUL], *rest, remedy]))
    return images


def _decode(path: Path, resize: Size) -> np.ndarray:
    """[height, width, 1 or 3], upright, and with any transparency over white."""
    with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as opened:
        is_deep = any(";16B" in str(t.args) or "B;16" in str(t.args) for t in opened.tile)
        image = opened.copy()
        with contextlib.suppress(*_DAMAGE):  # A broken EXIF block leaves the pixels whole.
            image = ImageOps.exif_transpose(opened)
    if image.mode == "F":
        raise ValueError("it holds floats, not whole numbers")
    if image.mode.startswith("I"):
        image = _grey_of_16_bits(np.asarray(image))
    else:
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image.convert(mode)
        # Pillow keeps only the high byte of a colour, which is nearly all lost in a dim image.
        if is_deep and np.asarray(image).max() < 16:
            raise ValueError("it is dim 16-bit colour, which must be saved as grey or as 8 bits")
    if resize:
        image = image.resize(resize[::-1], Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(image))


def _grey_of_16_bits(values: np.ndarray) -> Image.Image:
    if values.min() < 0 or values.max() > 65535:
        raise ValueError("its values are not all from 0 to 65,535")
    deep = values.astype(np.uint16)
    # Bytes that were only stretched to 16 bits lose nothing by going back.
    return Image.fromarray(deep if (deep % 257).any() else pixels.with_depth(deep, "uint8"))
