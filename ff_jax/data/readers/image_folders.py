"""Finds the parts, classes and image files in a folder."""

import collections
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ff_jax.data.examples import SPLIT_NAMES, WHOLE, Examples, Source, listed
from ff_jax.data.readers import image_files
from ff_jax.data.readers.cache import cached
from ff_jax.data.readers.image_files import SUFFIXES, Size
from ff_jax.errors import InputError

_HIDDEN = (".", "__MACOSX")


def from_folder(folder: Path, resize: Size) -> Source:
    # An archive often unpacks into one folder more.
    while (only := _only_child(folder)) and _children(only) and not _split_of(only):
        folder = only
    children = _children(folder)
    found = _parts(children)
    if not found:
        return Source({WHOLE: functools.partial(_read, folder, resize)})
    inner: dict[str, Path] = {}
    for split, path in found.items():
        inner[split] = _unwrapped(path, split, inner.get("train"))
    others = [f"{path.name}/" for path in children if path not in found.values()]
    others += [path.name for path in sorted(folder.iterdir()) if _is_image(path.name)]
    return Source(
        {split: functools.partial(_read, path, resize) for split, path in inner.items()},
        [split for split, path in inner.items() if split != "train" and not _children(path)],
        [f"{listed(others, 20)} in {folder}"] if others else [],
        [
            f"it did not take {path} for the {split} part"
            for split, path in inner.items()
            if (path != found[split] or not _is_plainly_named(path)) and _children(path)
        ],
    )


def _parts(children: list[Path]) -> dict[str, Path]:
    """Empty if the folders are classes, which may well be named `train` or `valid`."""
    found = {}
    for split in SPLIT_NAMES:
        named = [path for path in children if _split_of(path) == split]
        named = [path for path in named if _is_plainly_named(path)] or [
            path for path in named if any(map(_is_image, _files(path)))
        ]
        if len(named) == 1:
            found[split] = named[0]
        elif named and all(map(_children, named)):
            raise InputError(
                f"{listed(path.name for path in named)} in {named[0].parent} could each be the "
                f"{split} part. Name the one that is {split}, or give each part's own folder."
            )
    are_plain, has_classes = map(_is_plainly_named, found.values()), map(_children, found.values())
    if len(found) == len(children):
        return found if all(are_plain) or any(has_classes) else {}
    if "train" not in found or not (classes := _names(found["train"])):
        return {}
    is_repeated = sum(_names(path) == classes for path in children) > 1
    return found if len(found) > 1 or all(are_plain) or is_repeated else {}


def _split_of(folder: Path) -> str | None:
    """The part that a name such as test_set, seg_train or Val2017 stands for."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", folder.name).lower()
    words = {re.sub("(set|data)$", "", word) for word in re.findall("[a-z]+", name)}
    splits = [split for split, names in SPLIT_NAMES.items() if words & set(names)]
    return splits[0] if len(splits) == 1 or splits == ["train", "validation"] else None


def _is_plainly_named(folder: Path) -> bool:
    return any(folder.name.lower() in names for names in SPLIT_NAMES.values())


def _unwrapped(folder: Path, split: str, train: Path | None) -> Path:
    """Goes into a lone sub-folder that is no class, such as test/test or test/unknown."""
    if not (only := _only_child(folder)):
        return folder
    is_no_class = train and not (train / only.name).is_dir()
    return only if is_no_class or _split_of(only) == split else folder


def _children(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return sorted(Path(e) for e in entries if e.is_dir() and not e.name.startswith(_HIDDEN))


def _names(folder: Path) -> list[str]:
    return [path.name for path in _children(folder)]


def _only_child(folder: Path) -> Path | None:
    children = _children(folder)
    is_alone = len(children) == 1 and not any(map(_is_image, os.listdir(folder)))
    return children[0] if is_alone and not children[0].is_symlink() else None


def _is_image(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not Path(name).name.startswith(".")


def _read(folder: Path, resize: Size) -> Examples:
    everything = list(_files(folder))
    names = [name for name in everything if name.lower().endswith(SUFFIXES)]
    others = [name for name in everything if not name.lower().endswith(SUFFIXES)]
    if not names:
        raise InputError(
            f"{folder} holds no IDX files and no images ({listed(SUFFIXES)}). "
            "For a table or an .npz, name the file itself."
        )
    loose = [name for name in names if "/" not in name]
    if 0 < len(loose) < len(names):
        raise InputError(f"{folder / loose[0]} is in no class's sub-folder. Move or remove it.")
    labels = [name.partition("/")[0] for name in names]
    imageless = sorted(set(_names(folder)) - set(labels))
    if not loose and (unread := [name for name in others if name.partition("/")[0] in imageless]):
        raise InputError(
            f"The class folder {folder / unread[0].partition('/')[0]} has no readable image, only "
            f"files such as {Path(unread[0]).name}. Convert them to PNG, or remove the folder."
        )
    paths, key = [folder / name for name in names], f"{folder.resolve()} {resize}"
    decoded = cached(key, lambda: paths, lambda: {"images": image_files.decode(paths, resize)}, 2)
    kinds = collections.Counter(Path(name).suffix.lower() or "other" for name in others)
    skipped = [f"{name}/" for name in imageless] + [f"{n:,} {k} file(s)" for k, n in kinds.items()]
    new = [name for name in names if name.lower().endswith(image_files.SUFFIXES_NEW_IN_VERSION_2)]
    return Examples(
        str(folder),
        decoded["images"],
        None if loose else np.array(labels),
        files=names,
        text_labels=True,
        has_classes=True,
        empty_classes=() if loose else tuple(imageless),
        skipped=(f"{listed(skipped, 20)} in {folder}",) if skipped else (),
        misread_in_version_1=(f"it skipped images such as {new[0]}",) if new else (),
    )


def _files(folder: Path) -> Iterator[str]:
    """Every file below `folder` that is not hidden, by its path from there."""
    seen = set()
    for parent, folders, entries in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if not name.startswith(_HIDDEN)
            and os.path.realpath(os.path.join(parent, name)) not in seen
        ]
        inside = Path(parent).relative_to(folder)
        yield from ((inside / n).as_posix() for n in sorted(entries) if not n.startswith("."))
