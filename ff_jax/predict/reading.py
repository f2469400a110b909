"""Reads the examples to predict for, through the model's own encoder."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ff_jax.data import prepare, sources
from ff_jax.data.description import describe_skipped
from ff_jax.data.examples import SPLIT_NAMES, WHOLE, Source, listed
from ff_jax.data.notes import doubts, repairs
from ff_jax.errors import InputError
from ff_jax.runs.model import Model


class Inputs(NamedTuple):
    inputs: np.ndarray
    targets: np.ndarray | None  # Labels as text [n], or real values [n, outputs].
    files: Sequence[str] | None = None
    notes: Sequence[str] = ()


def read_inputs(model: Model, path: str, resize: bool = False) -> Inputs:
    """A source's test part, or else the part that is nearest to one, with a note."""
    source = _open(model, path, resize)
    split = next(s for s in (WHOLE, "test", "validation", "train") if s in source.parts)
    notes = []
    if split not in (WHOLE, "test"):
        notes.append(f"{path} has no test part, so this is its {split} part.")
    if split in (WHOLE, "train") and sources.absolute(path) == model.config.data.source:
        notes.append(
            "The model was trained on these examples. For those held out, add --split=test."
        )
    return _encode(model, source, split, notes)


def read_split(model: Model, path: str, split: str, resize: bool = False) -> Inputs:
    """A part that the source has, or one cut from it exactly as the model's run cut it."""
    if split not in SPLIT_NAMES:
        raise InputError(f"--split={split} is none of {listed(SPLIT_NAMES)}.")
    source = _open(model, path, resize)
    if split != "train" and split in source.parts:
        return _encode(model, source, split, [])
    if not model.data_checksum:
        raise InputError(
            f"--split={split} needs the provenance.json of this model's run, to check that the "
            "data is the same. Give --model the run's folder."
        )
    dataset = prepare.load_dataset(model.config.data.replace(source=sources.absolute(path)))
    if dataset.checksum != model.data_checksum:
        raise InputError(
            f"--split={split} cannot cut {path} as the model's run did, and would mix its parts. "
            f"{dataset.why_changed(model.task)} Without --split, every example is scored."
        )
    if split not in dataset.splits:
        raise InputError(f"--split={split} is no part of this data: {listed(dataset.splits)}.")
    inputs, targets = dataset.splits[split]
    classes = dataset.task.classes
    labels = np.array(classes, str)[targets] if classes else targets
    return Inputs(model.task.encoder.marked(inputs), labels)


def _open(model: Model, path: str, resize: bool) -> Source:
    task, data = model.task, model.config.data
    if not task.classes:
        data = data.replace(targets="real")
    if resize and task.has_images:
        data = data.replace(resize=task.input_shape[:2])
    return sources.open_source(sources.absolute(path), data, "--input", task.encoder)


def _encode(model: Model, source: Source, split: str, notes: list[str]) -> Inputs:
    task, encoder, examples = model.task, model.task.encoder, source.parts[split]()
    if examples.files and task.has_images and examples.inputs.shape[1:3] != task.input_shape[:2]:
        raise InputError(
            f"{examples.origin} has (height, width) {examples.inputs.shape[1:3]}, but the model "
            f"takes {task.input_shape[:2]}. Add --resize."
        )
    inputs = encoder.inputs(examples)
    labels = None if examples.targets is None else encoder.labels(examples)
    if skipped := [*source.skipped, *examples.skipped]:
        notes = [*notes, describe_skipped(skipped)]
    notes = [*notes, *repairs(encoder, examples), *doubts(encoder, inputs, examples.origin)]
    return Inputs(encoder.marked(inputs), labels, examples.files, notes)
