"""Reads a classification set from TensorFlow Datasets, which is imported only to decode one."""

import contextlib
import dataclasses
import functools
import math
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from ff_jax.data.encoder import Encoder
from ff_jax.data.examples import SPLIT_NAMES, Examples, Source, check_size
from ff_jax.data.readers.cache import Decoded, cached
from ff_jax.data.section import Data
from ff_jax.errors import InputError


def read(name: str, data: Data, like: Encoder | None) -> Source:
    root = Path(os.environ.get("TFDS_DATA_DIR", "~/tensorflow_datasets")).expanduser()

    def prepared() -> list[Path]:
        family = name.partition(":")[0].partition("/")[0]
        found = (root / family).rglob("dataset_info.json")
        return sorted(path for path in found if "incomplete" not in path.parent.name)

    if not prepared():
        _builder(name, root)
    decoded = cached(f"tfds:{name} {root.resolve()}", prepared, lambda: _decode(name, root), 1)

    def part(split: str) -> Examples:
        origin, inputs = f"tfds:{name}", decoded[f"x_{split}"]
        examples = Examples(origin, inputs)
        if inputs.dtype.names:
            from ff_jax.data.readers import frame

            examples = frame.read(origin, {k: inputs[k] for k in inputs.dtype.names}, data, like)
        labels = decoded["classes"][decoded[f"y_{split}"]]
        return dataclasses.replace(examples, targets=labels, text_labels=True, has_classes=True)

    return Source({s: functools.partial(part, s) for s in SPLIT_NAMES if f"x_{s}" in decoded})


def _builder(name: str, root: Path) -> Any:
    """The set's builder, after preparing the set if need be."""
    if not find_spec("tensorflow_datasets"):
        raise InputError(
            f"tfds:{name} needs Python 3.14, as TensorFlow Datasets has no build for later ones."
        )
    import tensorflow_datasets as tfds

    with contextlib.suppress(InputError):  # Some builders would import it, and not in this way.
        _need_tensorflow(name)
    try:
        builder = tfds.builder(name, data_dir=root)
    except (ValueError, AssertionError, tfds.core.registered.DatasetNotFoundError):
        hint = (
            "" if find_spec("tensorflow") else " Some, such as iris, need: pip install tensorflow"
        )
        raise InputError(
            f"data.source=tfds:{name} is not found in TensorFlow Datasets. "
            f"Check its catalogue.{hint}"
        ) from None
    except ImportError as error:
        _need_tensorflow(f"tfds:{name}")
        raise InputError(f"tfds:{name} needs another package ({error!s:.200}).") from None
    _keys(name, builder.info)
    if not builder.is_prepared():
        _need_tensorflow(f"Preparing tfds:{name}")
        try:
            builder.download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False)
            )
        except Exception as error:  # Downloads and each set's own code can raise anything.
            raise InputError(
                f"Cannot prepare tfds:{name} ({error!s:.200}). Check the network, or put its "
                f"files in {root / 'downloads' / 'manual'}."
            ) from error
    return builder


def _need_tensorflow(purpose: str) -> None:
    if not find_spec("tensorflow"):
        raise InputError(f"{purpose} needs TensorFlow, once. Run: pip install tensorflow")
    try:
        # TensorFlow 2.22 sets an attribute on this function, which NumPy 2.6 does not allow.
        with mock.patch.object(np, "issubdtype", functools.partial(np.issubdtype)):
            import tensorflow as tf
    except Exception as error:  # Such as one built for another NumPy.
        raise InputError(
            f"{purpose} needs TensorFlow, which fails to load ({error!r:.200}). Upgrade it."
        ) from None
    tf.config.set_visible_devices([], "GPU")  # It would take the memory that JAX needs.


def _keys(name: str, info: Any) -> tuple[Any, str]:
    """The key of the input, or a dictionary of several, and the key of the label."""
    x, y, *_ = info.supervised_keys or ("image", "label")
    keys = [*x.values(), y] if isinstance(x, dict) else [x, y]
    are_known = all(isinstance(key, str) and key in info.features for key in keys)
    if not are_known or not hasattr(info.features[y], "names"):
        raise InputError(f"data.source=tfds:{name} is not a classification set. Choose another.")
    leaves = _leaves(info.features, x).values()
    are_arrays = all(hasattr(leaf, "np_dtype") and not _is_group(leaf) for leaf in leaves)
    if not are_arrays or not (_is_table(leaves, x) or all(map(_is_numeric, leaves))):
        raise InputError(
            f"The inputs of data.source=tfds:{name} are not numbers of one fixed size. "
            "Export them as a folder of images, or as a table."
        )
    return x, y


def _leaves(values: Any, x: Any) -> dict[str, Any]:
    """The inputs by name, out of an example or the description of one."""
    if isinstance(x, dict):
        return {name: values[x[name]] for name in sorted(x)}
    return dict(sorted(values[x].items())) if _is_group(values[x]) else {x: values[x]}


def _is_group(value: Any) -> bool:
    return hasattr(value, "items")


def _is_numeric(leaf: Any) -> bool:
    return None not in leaf.shape and np.dtype(leaf.np_dtype).kind in "buif"


def _is_table(leaves: Any, x: Any) -> bool:
    """Whether the inputs are columns, which may hold text."""
    are_cells = len(leaves) > 1 and not any(leaf.shape for leaf in leaves)
    return are_cells and (isinstance(x, dict) or not all(map(_is_numeric, leaves)))


def _decode(name: str, root: Path) -> Decoded:
    builder = _builder(name, root)
    info, (x, y) = builder.info, _keys(name, builder.info)
    leaves = _leaves(info.features, x)
    size = sum(math.prod(leaf.shape) for leaf in leaves.values())
    decoded = {"classes": np.array(info.features[y].names)}
    for split, aliases in SPLIT_NAMES.items():
        if theirs := next((alias for alias in aliases if alias in info.splits), None):
            check_size(f"tfds:{name}", info.splits[theirs].num_examples * size)
            rows = [(*_leaves(each, x).values(), each[y]) for each in _examples(builder, theirs)]
            *columns, labels = map(np.array, zip(*rows, strict=True))
            if _is_table(leaves.values(), x):
                cells = list(map(_cells, leaves.values(), columns))
                inputs = np.asarray(np.rec.fromarrays(cells, names=list(leaves)))
            elif len(columns) == 1 and columns[0].ndim > 1:
                inputs = columns[0]
            else:
                inputs = np.hstack([column.reshape(len(rows), -1) for column in columns])
            if (is_labelled := labels >= 0).any():  # Some sets hide their test labels as -1.
                decoded |= {f"x_{split}": inputs[is_labelled], f"y_{split}": labels[is_labelled]}
    return decoded


def _examples(builder: Any, split: str) -> Any:
    if builder.info.file_format and builder.info.file_format.value == "array_record":
        return builder.as_data_source(split)
    _need_tensorflow(f"Decoding tfds:{builder.name}")
    return builder.as_dataset(split=split).as_numpy_iterator()


def _cells(leaf: Any, column: np.ndarray) -> np.ndarray:
    if hasattr(leaf, "names"):
        return np.array([*leaf.names, ""])[column]  # The last is for -1, which means unknown.
    return np.char.decode(column, errors="replace") if column.dtype.kind == "S" else column
