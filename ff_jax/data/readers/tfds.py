"""Reads a classification set from TensorFlow Datasets, which is imported only to decode one."""

import functools
import math
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ff_jax.data.examples import SPLIT_NAMES, Examples, Parts, check_size
from ff_jax.data.readers.cache import Decoded, cached
from ff_jax.errors import InputError


def read(name: str) -> Parts:
    root = Path(os.environ.get("TFDS_DATA_DIR", "~/tensorflow_datasets")).expanduser()

    def prepared() -> list[Path]:
        family = name.partition(":")[0].partition("/")[0]
        found = (root / family).rglob("dataset_info.json")
        return sorted(path for path in found if "incomplete" not in path.parent.name)

    if not prepared():
        _builder(name, root)
    decoded = cached(f"tfds:{name} {root.resolve()}", prepared, lambda: _decode(name, root))

    def part(split: str) -> Examples:
        labels = decoded["classes"][decoded[f"y_{split}"]]
        return Examples(f"tfds:{name}", decoded[f"x_{split}"], labels, text_labels=True)

    return {s: functools.partial(part, s) for s in SPLIT_NAMES if f"x_{s}" in decoded}


def _builder(name: str, root: Path) -> Any:
    """The set's builder, after preparing the set if need be."""
    import tensorflow_datasets as tfds

    try:
        builder = tfds.builder(name, data_dir=root)
    except (ValueError, AssertionError, tfds.core.registered.DatasetNotFoundError):
        raise InputError(
            f"data.source=tfds:{name} is not in TensorFlow Datasets. Check its catalogue."
        ) from None
    _input_shape(name, builder.info)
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
    import tensorflow as tf

    tf.config.set_visible_devices([], "GPU")  # It would take the memory that JAX needs.


def _input_shape(name: str, info: Any) -> tuple[int, ...]:
    keys = info.supervised_keys or ("image", "label")
    features = [info.features[k] for k in keys if isinstance(k, str) and k in info.features]
    if len(features) != 2 or not hasattr(features[1], "names"):
        raise InputError(f"data.source=tfds:{name} is not a classification set. Choose another.")
    leaves = list(features[0].values()) if hasattr(features[0], "values") else features[:1]
    if any(
        not hasattr(leaf, "np_dtype")
        or hasattr(leaf, "values")
        or None in leaf.shape
        or np.dtype(leaf.np_dtype).kind not in "buif"
        for leaf in leaves
    ):
        raise InputError(
            f"The inputs of data.source=tfds:{name} are not numbers of one fixed size. "
            "Export them as a folder of images, or as a table."
        )
    sizes = [math.prod(leaf.shape) for leaf in leaves]
    return tuple(leaves[0].shape) if len(leaves) == 1 and leaves[0].shape else (sum(sizes),)


def _decode(name: str, root: Path) -> Decoded:
    builder = _builder(name, root)
    info, shape = builder.info, _input_shape(name, builder.info)
    x, y = info.supervised_keys or ("image", "label")
    decoded = {"classes": np.array(info.features[y].names)}
    for split, aliases in SPLIT_NAMES.items():
        if theirs := next((alias for alias in aliases if alias in info.splits), None):
            check_size(f"tfds:{name}", info.splits[theirs].num_examples * math.prod(shape))
            pairs = [(_joined(each[x], shape), each[y]) for each in _examples(builder, theirs)]
            inputs, labels = map(np.stack, zip(*pairs, strict=True))
            if (is_labelled := labels >= 0).any():  # Some sets hide their test labels as -1.
                decoded |= {f"x_{split}": inputs[is_labelled], f"y_{split}": labels[is_labelled]}
    return decoded


def _examples(builder: Any, split: str) -> Any:
    if builder.info.file_format and builder.info.file_format.value == "array_record":
        return builder.as_data_source(split)
    _need_tensorflow(f"Decoding tfds:{builder.name}")
    return builder.as_dataset(split=split).as_numpy_iterator()


def _joined(inputs: Any, shape: tuple[int, ...]) -> np.ndarray:
    if isinstance(inputs, dict):
        inputs = np.concatenate([np.ravel(inputs[key]) for key in sorted(inputs)])
    return np.reshape(inputs, shape)
