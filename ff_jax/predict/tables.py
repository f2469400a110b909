"""Predicts for examples, and writes the answers as CSV."""

import csv
from typing import Any, TextIO

import numpy as np

from ff_jax.data import targets
from ff_jax.files import spreadsheet_text
from ff_jax.predict.reading import Inputs
from ff_jax.runs.model import Model

_ROWS_AT_ONCE = 2000


def write_predictions(model: Model, given: Inputs, file: TextIO) -> str:
    """Writes a row per example, a batch at a time. Returns a sentence on the outcome."""
    classes, count = model.task.classes, len(given.inputs)
    writer = csv.writer(file, lineterminator="\n")
    names = np.array([spreadsheet_text(str(name)) for name in classes or ()], object)
    expected, total = given.targets, 0.0
    if classes and expected is not None:
        expected = targets.index_of(expected, classes)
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
        if expected is not None:
            total += model.task.errors(scores, expected[rows]).sum(dtype=float)
        columns |= zip(_score_columns(model), scores.T.astype(str), strict=True)
        if start == 0:
            writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))
    outcome = f"Predicted {count:,} example(s)."
    if expected is None or given.targets is None:
        return outcome
    if not classes:
        return f"{outcome} Mean squared error: {total / count:.6g}."
    outcome += f" Error: {total / count:.2f}% ({total / 100:.0f} wrong)."
    if len(new := given.targets[expected < 0]):
        outcome += f" That includes {len(new)} with a label new to the model, such as {new[0]}."
    return outcome


def _score_columns(model: Model) -> list[str]:
    task = model.task
    if task.classes:
        return [f"score_{name}" for name in task.classes]
    if task.outputs == 1:
        return ["prediction"]
    return [f"prediction_{name}" for name in task.encoder.label_columns or range(task.outputs)]
