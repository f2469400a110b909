"""Reads image files: one, or a folder with a sub-folder per class."""

import functools
import math
import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ff_jax.data.examples import SPLIT_NAMES, Examples, Parts, check_size
from ff_jax.data.readers.cache import Decoded, cached
from ff_jax.errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
# Pillow goes by content, not by suffix, and hands some other formats to outside programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")

Size = tuple[int, int] | None


def from_file(path: Path, resize: Size) -> Parts:
    return {"train": lambda: Examples(str(path), _decode(path, resize)[None], files=[path.name])}


def from_folder(folder: Path, resize: Size) -> Parts:
    children = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    found = {s: children[n] for s, names in SPLIT_NAMES.items() for n in names if n in children}
    # Without `train` beside it, a sub-folder named `valid` or `test` may be a class.
    has_parts = "train" in found or (found and len(found) == len(children))
    parts = found if has_parts else {"train": folder}
    return {split: functools.partial(_read, path, resize) for split, path in parts.items()}


def with_channels(images: np.ndarray, channels: int) -> np.ndarray:
    """Turns grey images [..., 1] into colour [..., 3], or back."""
    if (images.shape[-1], channels) == (1, 3):
        return np.repeat(images, 3, axis=-1)
    if (images.shape[-1], channels) == (3, 1):
        grey = Image.fromarray(images.reshape(-1, *images.shape[-2:])).convert("L")
        return np.asarray(grey).reshape(*images.shape[:-1], 1)
    return images


def _read(folder: Path, resize: Size) -> Examples:
    names = _list(folder)
    if not names:
        raise InputError(
            f"{folder} holds no IDX files and no images ({', '.join(SUFFIXES)}). "
            "For a table or an .npz, name the file itself."
        )
    loose = [name for name in names if "/" not in name]
    if 0 < len(loose) < len(names):
        raise InputError(f"{folder / loose[0]} is in no class's sub-folder. Move or remove it.")
    paths = [folder / name for name in names]
    key = f"{folder.resolve()} {resize}"
    images = cached(key, lambda: paths, lambda: _decode_all(paths, resize))["images"]
    labels = None if loose else np.array([name.partition("/")[0] for name in names])
    return Examples(str(folder), images, labels, files=names, text_labels=True)


def _list(folder: Path) -> list[str]:
    names, seen = [], set()
    for parent, folders, entries in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if not name.startswith((".", "__MACOSX"))
            and os.path.realpath(os.path.join(parent, name)) not in seen
        ]
        inside = Path(parent).relative_to(folder)
        names += [
            (inside / name).as_posix()
            for name in sorted(entries)
            if name.lower().endswith(SUFFIXES) and not name.startswith(".")
        ]
    return names


def _decode_all(paths: list[Path], resize: Size) -> Decoded:
    check_size(f"data.resize={resize}", len(paths) * math.prod(resize or ()))
    first = _decode(paths[0], resize)
    images = None
    for i, path in enumerate(paths):
        image = _decode(path, resize)
        if image.shape[:2] != first.shape[:2]:
            raise InputError(
                f"{path} has (height, width) {image.shape[:2]}, but {paths[0].name} has "
                f"{first.shape[:2]}. Set data.resize=(HEIGHT,WIDTH)."
            )
        if images is None or image.shape[2] > images.shape[3]:  # The first image, or in colour.
            check_size(f"{path.parent.parent} without data.resize", len(paths) * image.size)
            blank = np.zeros((len(paths), *image.shape), np.uint8)
            images = blank if images is None else with_channels(images, 3)
        images[i] = image
    return {"images": np.asarray(images)}


def _decode(path: Path, resize: Size) -> np.ndarray:
    """[height, width, 1 or 3] bytes, upright, and with any transparency over white."""
    try:
        with Image.open(path, formats=_FORMATS) as opened:
            image = ImageOps.exif_transpose(opened)
        if image.mode == "F":
            raise ValueError("it holds floats, not bytes")
        if image.mode.startswith("I"):  # Pillow's own conversion clips 16 bits, and does not scale.
            image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image.convert(mode)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable image ({error}). Mend or remove it.") from None
    if resize:
        image = image.resize(resize[::-1], Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(image))
