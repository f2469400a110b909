"""From a source to a `Dataset`: checked, split and measured."""

import dataclasses

import numpy as np

from ff_jax.data import scaling, sources, targets
from ff_jax.data.dataset import Batch, Dataset, Task
from ff_jax.data.examples import Examples
from ff_jax.data.readers import npz
from ff_jax.data.readers.npz import Arrays
from ff_jax.data.section import Data
from ff_jax.errors import InputError


def load_dataset(data: Data, arrays: Arrays | None = None) -> Dataset:
    """Builds the data set that `data` describes, from `arrays` if they are given."""
    parts = _read_parts(data, arrays)
    first = parts["train"]
    classes, encoded = targets.encode(parts, data)
    splits = {split: Batch(parts[split].inputs, encoded[split]) for split in parts}
    notes = []
    if "test" not in splits:
        splits["train"], splits["test"] = _hold_out_test(splits["train"], data.test_share)
        notes.append(
            f"The data has no test part, so {len(splits['test'].targets):,} examples are held out "
            f"as one{', stratified by class' if classes else ''}."
        )
    if data.validation:
        if "validation" in splits:
            raise InputError(f"data.validation={data.validation}, but the data has its own. Use 0.")
        splits["train"], splits["validation"] = _hold_out(splits["train"], data.validation)
    if not classes and data.targets is None:
        notes.append("The targets are taken as real values. For classes, set data.targets=classes.")
    task = Task(
        input_shape=first.inputs.shape[1:],
        input_type=first.inputs.dtype.name,
        features=first.features,
        label_columns=first.label_columns,
        classes=classes,
        outputs=len(classes) if classes else encoded["train"].shape[1],
        **scaling.fit(data, splits["train"]),
    )
    return Dataset(splits, task, tuple(notes))


def conform(examples: Examples, shape: tuple[int, ...]) -> np.ndarray:
    """The inputs in the shape that the training examples have."""
    inputs = examples.inputs
    if examples.files and len(shape) == 3:
        from ff_jax.data.readers.image_files import with_channels

        inputs = with_channels(inputs, shape[2])
    if inputs.shape[1:] not in (shape, (np.prod(shape),)):
        raise InputError(
            f"The examples of {examples.origin} have shape {inputs.shape[1:]}, but those for "
            f"training have {shape}. {'Resize them' if examples.files else 'Make them alike'}."
        )
    return inputs.reshape(len(inputs), *shape)


def _read_parts(data: Data, arrays: Arrays | None) -> dict[str, Examples]:
    own = sources.open_source(data.source, data) if arrays is None else npz.from_python(arrays)
    if "train" not in own:
        raise InputError(f"data.source={data.source} has no training part. Add x_train or train/.")
    train = sources.tidy(own["train"](), data.image_shape)
    if data.resize and not train.files:
        raise InputError(f"data.resize={data.resize} is for image files only. Use None.")
    parts = {"train": train}
    for split, source in (("validation", data.validation_source), ("test", data.test_source)):
        if source is not None:
            like_train = data.replace(label_column=train.label_columns)
            found = sources.open_source(source, like_train, f"data.{split}_source", train.features)
            parts[split] = sources.tidy(sources.read_part(found, split), data.image_shape)
        elif split in own:
            parts[split] = sources.tidy(own[split](), data.image_shape)
    inputs = {split: conform(part, train.inputs.shape[1:]) for split, part in parts.items()}
    stored = np.result_type(*inputs.values())
    if len({array.dtype for array in inputs.values()}) > 1:
        _check_same_scale(parts)
    return {
        split: dataclasses.replace(part, inputs=inputs[split].astype(stored, copy=False))
        for split, part in parts.items()
    }


def _check_same_scale(parts: dict[str, Examples]) -> None:
    in_unit_range = {part.origin: part.inputs.max() <= 1 for part in parts.values()}
    if len(set(in_unit_range.values())) > 1:
        small, large = (f(in_unit_range, key=in_unit_range.__getitem__) for f in (max, min))
        raise InputError(f"{large} holds bytes, but {small} is at most 1. Scale them alike.")


def _shuffled(count: int) -> np.ndarray:
    # NumPy guarantees RandomState's stream for ever, so the splits never move. The seed is one that
    # nobody has shuffled their data with: the same shuffle would bring its old order back.
    return np.random.RandomState(0x5EED_FF27).permutation(count)


def _hold_out(train: Batch, count: int) -> tuple[Batch, Batch]:
    size = len(train.targets)
    if count >= size:
        raise InputError(
            f"data.validation={count} leaves none of the {size} training examples. Hold out fewer."
        )
    held = _shuffled(size) < count
    return train.take(~held), train.take(held)


def _hold_out_test(train: Batch, share: float) -> tuple[Batch, Batch]:
    """Takes `share` of each class, but never a class's last example."""
    size = len(train.targets)
    strata = train.targets if train.targets.ndim == 1 else np.zeros(size, int)
    counts = np.bincount(strata)
    order = np.lexsort((_shuffled(size), strata))
    rank = np.empty(size, int)
    rank[order] = np.arange(size) - np.repeat(counts.cumsum() - counts, counts)
    held = rank < np.minimum(np.round(share * counts), counts - 1)[strata]
    if not held.any():
        raise InputError(
            f"data.test_share={share} of {size} examples is none. Raise it, or give a test part."
        )
    return train.take(~held), train.take(held)
