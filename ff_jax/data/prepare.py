"""From a source to a `Dataset`: read, split, encoded and measured."""

import numpy as np

from ff_jax.data import fitting, notes, scaling, sources, splits
from ff_jax.data.dataset import Batch, Dataset
from ff_jax.data.description import describe
from ff_jax.data.encoder import Encoder
from ff_jax.data.examples import WHOLE, Examples, Source, listed
from ff_jax.data.readers import npz
from ff_jax.data.readers.npz import Arrays
from ff_jax.data.section import Data
from ff_jax.errors import InputError

_HELD_OUT = {"validation": "validation_source", "test": "test_source"}


def load_dataset(data: Data, arrays: Arrays | None = None) -> Dataset:
    """Builds the data set that `data` describes, from `arrays` if they are given."""
    source = _open(data, arrays)
    train = (source.parts.get("train") or source.parts[WHOLE])()
    if data.resize and not train.files:
        raise InputError(f"data.resize={data.resize} is for image files only. Use None.")
    labelled = source.parts.keys() - source.unlabelled
    given = [s for s, field in _HELD_OUT.items() if getattr(data, field) or s in labelled]

    encoder = fitting.outline(train, data)
    targets = encoder.targets(train)
    cuts = _cut(train.inputs, targets, data, given)
    is_training = np.ones(len(targets), bool)
    for cut in cuts.values():
        is_training &= ~cut.is_held
    encoder = fitting.with_columns(encoder, train, is_training)

    parts = {"train": train} | {s: _read_held_out(s, data, arrays, encoder) for s in given}
    inputs = {split: encoder.arranged(part) for split, part in parts.items()}
    if len({array.dtype for array in inputs.values()}) > 1:
        _check_same_scale(parts)
    encoder = fitting.with_type(encoder, inputs.values())
    batches = {
        split: Batch(
            encoder.typed(inputs.pop(split), part.origin),
            targets if part is train else encoder.targets(part),
        )
        for split, part in parts.items()
    }
    if cuts:
        batches |= {split: batches["train"].take(cut.is_held) for split, cut in cuts.items()}
        batches["train"] = batches["train"].take(is_training)
    task = scaling.fit(data, batches["train"], encoder)

    said = [*notes.choices(encoder, data, cuts), *notes.suspicions(encoder, train, targets)]
    for split, part in parts.items():
        said += notes.repairs(encoder, part)
        if split != "train":
            said += notes.doubts(task.encoder, batches[split].inputs, part.origin)
    skipped = [*source.skipped, *(each for part in parts.values() for each in part.skipped)]
    skipped += [
        f"the {s} part, which has no labels and is left for predict" for s in source.unlabelled
    ]
    sizes = {split: len(batch.targets) for split, batch in batches.items()}
    return Dataset(
        {split: _marked(batch, task.encoder) for split, batch in batches.items()},
        task,
        tuple(said),
        describe(encoder, sizes, skipped),
        tuple(dict.fromkeys(notes.misreadings(source, parts, encoder, cuts))),
    )


def _open(data: Data, arrays: Arrays | None, like: Encoder | None = None) -> Source:
    if arrays is None:
        source = sources.open_source(data.source, data, like=like)
    else:
        source = npz.from_python(arrays, data, like)
    if not source.parts.keys() & {"train", WHOLE}:
        raise InputError(f"data.source={data.source} has no training part. Add x_train or train/.")
    return source


def _read_held_out(split: str, data: Data, arrays: Arrays | None, like: Encoder) -> Examples:
    field = _HELD_OUT[split]
    if not (path := getattr(data, field)):
        return _open(data, arrays, like).parts[split]()
    parts = sources.open_source(path, data, f"data.{field}", like).parts
    if not (read := parts.get(split) or parts.get(WHOLE)):
        raise InputError(
            f"data.{field}={path} has no {split} part, only {listed(parts)}. To use one as the "
            f"{split} part, name its own folder, or save it as x and y."
        )
    if WHOLE in parts and path == data.source:
        raise InputError(f"data.{field}={path} is the training data. Use None, to hold some out.")
    if (examples := read()).targets is None:
        raise InputError(f"data.{field}={path} has no labels. Use None, and give it to predict.")
    return examples


def _cut(
    inputs: np.ndarray, targets: np.ndarray, data: Data, given: list[str]
) -> dict[str, splits.Cut]:
    """The parts to take out of the training examples."""
    if data.validation and "validation" in given:
        raise InputError(f"data.validation={data.validation}, but the data has its own. Use 0.")
    cuts: dict[str, splits.Cut] = {}
    if "test" in given and not data.validation:
        return cuts
    prints, is_left = splits.fingerprints(inputs), np.ones(len(inputs), bool)
    if "test" not in given:
        cuts["test"] = splits.test(prints, targets, data.test_share)
        is_left = ~cuts["test"].is_held
    if data.validation:
        cut = splits.validation(prints[is_left], targets[is_left], data.validation)
        is_held = np.zeros_like(is_left)
        is_held[is_left] = cut.is_held
        cuts["validation"] = cut._replace(is_held=is_held)
    return cuts


def _check_same_scale(parts: dict[str, Examples]) -> None:
    in_unit_range = {p.origin: p.inputs.max() <= 1 for p in parts.values() if p.inputs.ndim > 2}
    if len(set(in_unit_range.values())) > 1:
        small, large = (f(in_unit_range, key=in_unit_range.__getitem__) for f in (max, min))
        raise InputError(f"{large} holds bytes, but {small} is at most 1. Scale them alike.")


def _marked(batch: Batch, encoder: Encoder) -> Batch:
    """Marks the arrays that a model could mistake for the data as it is stored."""
    inputs, targets = batch
    if encoder.features or encoder.origins or encoder.channels_first:
        inputs = encoder.marked(inputs)
    if encoder.classes and repr(encoder.classes) != repr(tuple(range(encoder.outputs))):
        targets = encoder.marked(targets)
    return Batch(inputs, targets)
