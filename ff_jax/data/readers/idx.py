"""Reads a folder of IDX files, the format of MNIST and Fashion-MNIST."""

import functools
import gzip
import math
import re
import struct
import zlib
from pathlib import Path

import numpy as np

from ff_jax.data.examples import Examples, Source, check_size, listed
from ff_jax.errors import InputError

_UNSIGNED_BYTES = b"\0\0\x08"
_SPLIT_NAMES = {"train": "train", "test": "(t10k|test)"}


def find(path: Path) -> Source | None:
    """The set in a folder, or the one whose files' paths begin with `path`."""
    if path.is_dir():
        return from_folder(path) if _files(path, "") else None
    prefix = path.name.rstrip("-_")
    is_prefix = prefix and not path.exists() and path.parent.is_dir()
    return from_folder(path.parent, prefix) if is_prefix and _files(path.parent, prefix) else None


def from_folder(folder: Path, prefix: str = "") -> Source:
    """A part counts if any file bears its name, so that labels with no images are an error."""
    paths = _files(folder, prefix)
    names = " ".join(path.name.lower() for path in paths)
    splits = [split for split, pattern in _SPLIT_NAMES.items() if re.search(pattern, names)]
    parts = {s: functools.partial(_read_split, paths, s) for s in splits or ["train"]}
    is_unlabelled = "test" in parts and not _find(paths, "test", "labels", optional=True)
    return Source(dict(parts), ["test"] * is_unlabelled)


def _files(folder: Path, prefix: str) -> list[Path]:
    start = rf"{re.escape(prefix)}[-_](train|t10k|test)[-_]" if prefix else ""
    paths = sorted(folder.iterdir())
    return [path for path in paths if re.match(f"{start}.*ubyte", path.name, re.IGNORECASE)]


def _read_split(paths: list[Path], split: str) -> Examples:
    image_file = _find(paths, split, "images")[0]
    images = _read(image_file, dimensions=3)
    if not (label_files := _find(paths, split, "labels", optional=split == "test")):
        return Examples(str(image_file), images)
    labels = _read(label_files[0], dimensions=1)
    if len(images) != len(labels):
        raise InputError(
            f"{image_file} holds {len(images)} images, but {label_files[0].name} holds "
            f"{len(labels)} labels. Use files from the same data set."
        )
    return Examples(str(image_file), images, labels, has_classes=True)


def _find(paths: list[Path], split: str, kind: str, optional: bool = False) -> list[Path]:
    """A file, and perhaps its own .gz: torchvision keeps both."""
    pattern = rf"(?:([^.].*)[-_])?{_SPLIT_NAMES[split]}[-_]{kind}[-_.]idx\d[-_]ubyte(\.gz)?"
    matches = {path: re.fullmatch(pattern, path.name, re.IGNORECASE) for path in paths}
    found = {path: match[1] for path, match in matches.items() if match and path.is_file()}
    folder = paths[0].parent
    if not found and not optional:
        prefix = "train" if split == "train" else "t10k"
        example = f"{prefix}-{kind}-idx{3 if kind == 'images' else 1}-ubyte"
        raise InputError(f"{folder} has no {split} {kind}. Add a file named {example}[.gz].")
    if len(set(found.values())) > 1:
        prefixes = sorted(set(filter(None, found.values())))
        raise InputError(
            f"{folder} holds several sets. Pick one by adding its prefix ({listed(prefixes)}) to "
            f"the path, as in {folder / prefixes[0]}."
        )
    if len({path.name.lower().removesuffix(".gz") for path in found}) > 1:
        names = listed(path.name for path in found)
        raise InputError(f"{folder} has several files of {split} {kind}: {names}. Keep one.")
    return list(found)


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
