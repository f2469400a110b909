"""Reads a folder of IDX files, the format of MNIST and Fashion-MNIST."""

import functools
import gzip
import math
import re
import struct
import zlib
from pathlib import Path

import numpy as np

from ff_jax.data.examples import Examples, Parts, check_size
from ff_jax.errors import InputError

_UNSIGNED_BYTES = b"\0\0\x08"
_SPLIT_NAMES = {"train": "train", "test": "(t10k|test)"}


def is_in(folder: Path) -> bool:
    return any("ubyte" in path.name.lower() for path in folder.iterdir())


def from_folder(folder: Path) -> Parts:
    """A part counts if any file bears its name, so that half of a pair is an error."""
    names = " ".join(path.name.lower() for path in folder.iterdir() if "ubyte" in path.name.lower())
    splits = [split for split, pattern in _SPLIT_NAMES.items() if re.search(pattern, names)]
    return {split: functools.partial(_read_split, folder, split) for split in splits or ["train"]}


def _read_split(folder: Path, split: str) -> Examples:
    image_file, label_file = _find(folder, split, "images"), _find(folder, split, "labels")
    images, labels = _read(image_file, dimensions=3), _read(label_file, dimensions=1)
    if len(images) != len(labels):
        raise InputError(
            f"{image_file} holds {len(images)} images, but {label_file.name} holds "
            f"{len(labels)} labels. Use files from the same data set."
        )
    return Examples(str(image_file), images, labels)


def _find(folder: Path, split: str, kind: str) -> Path:
    pattern = rf"([^.].*[-_])?{_SPLIT_NAMES[split]}[-_]{kind}[-_.]idx\d[-_]ubyte(\.gz)?"
    found = sorted(
        path
        for path in folder.iterdir()
        if re.fullmatch(pattern, path.name, re.IGNORECASE) and path.is_file()
    )
    if not found:
        prefix = "train" if split == "train" else "t10k"
        example = f"{prefix}-{kind}-idx{3 if kind == 'images' else 1}-ubyte"
        raise InputError(f"{folder} has no {split} {kind}. Add a file named {example}[.gz].")
    # A file beside its own .gz is one candidate: torchvision keeps both.
    if len({path.name.lower().removesuffix(".gz") for path in found}) > 1:
        names = ", ".join(path.name for path in found)
        raise InputError(f"{folder} has several files of {split} {kind}: {names}. Keep one.")
    return found[0]


def _read(path: Path, dimensions: int) -> np.ndarray:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            if file.read(4) != _UNSIGNED_BYTES + bytes([dimensions]):
                raise InputError(
                    f"{path} is not a {dimensions}-dimensional IDX file of bytes. Check that "
                    "images and labels are not swapped, and that gzipped files end in .gz."
                )
            shape = struct.unpack(f">{dimensions}I", file.read(4 * dimensions))
            size = math.prod(shape)
            check_size(path, size)
            body, surplus = file.read(size), file.read(1)
    except (EOFError, gzip.BadGzipFile, zlib.error, struct.error) as error:
        raise InputError(f"{path} is truncated or damaged ({error}). Copy it again.") from None
    if len(body) < size or surplus:
        problem = "is too long" if surplus else f"is truncated after {len(body)} bytes"
        raise InputError(f"{path} {problem}: its header promises {size} bytes. Copy it again.")
    return np.frombuffer(body, np.uint8).reshape(shape)
