"""Predicts for a file or folder of examples, and writes the answers as CSV."""

import csv
from typing import Any, NamedTuple, TextIO

import numpy as np

from ff_jax.data import prepare, sources, targets
from ff_jax.errors import InputError
from ff_jax.files import spreadsheet_text
from ff_jax.runs.model import Model

_ROWS_AT_ONCE = 2000


class Inputs(NamedTuple):
    inputs: np.ndarray
    targets: np.ndarray | None  # Labels as text [n], or real values [n, outputs].
    files: Any = None


def read_inputs(model: Model, source: str, resize: bool = False) -> Inputs:
    """A source's test part, or all of it if it has no parts, in the form that the model takes."""
    task = model.task
    data = model.config.data.replace(label_column=task.label_columns)
    if not task.classes:
        data = data.replace(targets="real")
    if resize and task.has_images:
        data = data.replace(resize=task.input_shape[:2])
    parts = sources.open_source(sources.absolute(source), data, "input", task.features)
    examples = sources.tidy(sources.read_part(parts, "test"), None)
    if examples.files and task.has_images and examples.inputs.shape[1:3] != task.input_shape[:2]:
        raise InputError(
            f"{source} has (height, width) {examples.inputs.shape[1:3]}, but the model takes "
            f"{task.input_shape[:2]}. Add --resize."
        )
    labels = None
    if examples.targets is not None:
        labels = targets.columns_of(examples, data)
        if task.classes:
            labels = targets.class_names(labels, examples.origin)
        elif labels.dtype.kind not in "buif" or labels.shape[1] != task.outputs:
            raise InputError(
                f"The targets in {source} are not {task.outputs} number(s) an example."
            )
    return Inputs(prepare.conform(examples, task.input_shape), labels, examples.files)


def read_split(model: Model, source: str, split: str) -> Inputs:
    """One part of a source, split as the model's run split it."""
    data = model.config.data.replace(source=sources.absolute(source))
    dataset = prepare.load_dataset(data)
    if split not in dataset.splits:
        raise InputError(f"--split={split} is no part of this data: {', '.join(dataset.splits)}.")
    if dataset.task.features != model.task.features:
        raise InputError(f"--split needs the table that the model was trained on, not {source}.")
    inputs, indices = dataset.splits[split]
    classes = dataset.task.classes
    return Inputs(inputs, np.array(classes, str)[indices] if classes else indices)


def write_predictions(model: Model, given: Inputs, file: TextIO) -> str:
    """Writes a row per example, a batch at a time. Returns a sentence on the outcome."""
    classes, count = model.task.classes, len(given.inputs)
    writer = csv.writer(file, lineterminator="\n")
    names = np.array([spreadsheet_text(str(name)) for name in classes or ()], object)
    total = 0.0
    for start in range(0, count, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        scores = model.scores(given.inputs[rows])
        columns: dict[str, Any] = {"row": range(start + 1, start + 1 + len(scores))}
        if given.files:
            columns = {"file": map(spreadsheet_text, given.files[rows])}
        if classes:
            columns["prediction"] = names[scores.argmax(1)]
        if given.targets is not None and classes:
            columns["label"] = map(spreadsheet_text, given.targets[rows].tolist())
            total += np.sum(scores.argmax(1) != targets.index_of(given.targets[rows], classes))
        elif given.targets is not None:
            total += np.square(scores - given.targets[rows], dtype=np.float64).mean(1).sum()
        columns |= zip(_score_columns(model), scores.T.astype(str), strict=True)
        if start == 0:
            writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))
    return f"Predicted {count:,} example(s).{_outcome(model, given, total)}"


def _score_columns(model: Model) -> list[str]:
    task = model.task
    if task.classes:
        return [f"score_{name}" for name in task.classes]
    if task.outputs == 1:
        return ["prediction"]
    return [f"prediction_{name}" for name in task.label_columns or range(task.outputs)]


def _outcome(model: Model, given: Inputs, total: float) -> str:
    if given.targets is None:
        return ""
    count = len(given.inputs)
    if not model.task.classes:
        return f" Mean squared error: {total / count:.6g}."
    outcome = f" Error: {100 * total / count:.2f}% ({total:.0f} wrong)."
    if len(unknown := given.targets[targets.index_of(given.targets, model.task.classes) < 0]):
        outcome += (
            f" That includes {len(unknown)} with a label new to the model, such as {unknown[0]}."
        )
    return outcome
