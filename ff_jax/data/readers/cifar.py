"""Reads the official binary files of CIFAR-10 and CIFAR-100."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ff_jax.data.examples import Examples, Source, check_size
from ff_jax.errors import InputError

_PLANES = (3, 32, 32)
_PIXELS = 3072


class _Release(NamedTuple):
    archive: str
    train: tuple[str, ...]
    test: tuple[str, ...]
    class_names: str
    label_bytes: int  # The last is the label. CIFAR-100 has a coarse one before it.
    pickles: tuple[str, ...]  # Files of the Python download.


_RELEASES = (
    _Release(
        "cifar-10-binary.tar.gz",
        tuple(f"data_batch_{i}.bin" for i in range(1, 6)),
        ("test_batch.bin",),
        "batches.meta.txt",
        1,
        ("data_batch_1",),
    ),
    _Release(
        "cifar-100-binary.tar.gz",
        ("train.bin",),
        ("test.bin",),
        "fine_label_names.txt",
        2,
        ("train", "meta"),
    ),
)


def find(path: Path) -> Source | None:
    """The set in a folder as it unpacks, or in that folder's parent."""
    places = [path, *sorted(path.glob("*cifar*", case_sensitive=False))]
    found = [
        (place, release)
        for place in places
        for release in _RELEASES
        if any((place / name).is_file() for name in release.train + release.test)
    ]
    if len(found) > 1:
        raise InputError(f"{path} holds several sets. Name {found[0][0]} or {found[1][0]}.")
    for folder, release in found:
        parts = {"train": release.train, "test": release.test}
        return Source({s: functools.partial(_read, folder, release, parts[s]) for s in parts})
    for place in places:
        _refuse_other_downloads(place)
    return None


def _refuse_other_downloads(path: Path) -> None:
    for release in _RELEASES:
        is_pickled = path.name == release.archive.replace("binary", "python") and path.is_file()
        if is_pickled or all((path / name).is_file() for name in release.pickles):
            raise InputError(
                f"{path} is the pickled download, and reading a pickle can run any code. Get "
                f"{release.archive} from https://www.cs.toronto.edu/~kriz/cifar.html and unpack it."
            )
        if path.name == release.archive and path.is_file():
            raise InputError(f"{path} is still packed. Unpack it, and name the folder.")


def _read(folder: Path, release: _Release, names: tuple[str, ...]) -> Examples:
    for name in (*names, release.class_names):
        if not (folder / name).is_file():
            raise InputError(f"{folder} has no {name}. Unpack {release.archive} again.")
    classes = (folder / release.class_names).read_text("utf-8-sig", "replace").split()
    records = np.concatenate([_records(folder / name, release, len(classes)) for name in names])
    images = records[:, -_PIXELS:].reshape(-1, *_PLANES).transpose(0, 2, 3, 1)
    labels = np.array(classes)[records[:, release.label_bytes - 1]]
    return Examples(str(folder / names[0]), images, labels, has_classes=True)


def _records(path: Path, release: _Release, classes: int) -> np.ndarray:
    size, width = path.stat().st_size, release.label_bytes + _PIXELS
    check_size(path, size)
    if size and not size % width:
        records = np.fromfile(path, np.uint8).reshape(-1, width)
        if records[:, release.label_bytes - 1].max() < classes:
            return records
    raise InputError(
        f"{path} is truncated or damaged: it is not records of {width} bytes, each of a class in "
        f"{release.class_names}. Unpack {release.archive} again."
    )
