"""Notices a run that ended with nothing learned, or with a dead layer."""

from collections.abc import Iterator

import numpy as np

from ff_jax.part import walk
from ff_jax.rules.parts.labels import FirstPixels
from ff_jax.runs.job import Job
from ff_jax.training.metrics import Row

_DEAD_PERCENT = 95
_FEW_STEPS = 100
_SAMPLE = 256
# The label's share of an input's squared length is about 1% on MNIST, and 0.1% on CIFAR-10.
_FAINT_LABEL = 0.004


def warning(job: Job, row: Row) -> str | None:
    """What went wrong in a run that ended on that row, and its likely cause."""
    dead = [
        f"{share:.4g}% of the units of {name.removesuffix('/dead_percent')} never fire"
        for name, share in row.items()
        if name.endswith("/dead_percent") and share >= _DEAD_PERCENT
    ]
    if not (faults := [*_at_chance(job, row), *dead]):
        return None
    causes = [*_causes(job, bool(dead))] or [
        "optimizer.learning_rate is too high or too low, epochs are too few, or the inputs say "
        "nothing of the label"
    ]
    return f"Warning: {'; '.join(faults)}. Likely cause: {'. Also, '.join(causes)}."


def _at_chance(job: Job, row: Row) -> Iterator[str]:
    seen, targets = job.dataset.train.targets, job.dataset.test.targets
    if job.dataset.task.classes:
        error, guess = row["test_error_percent"], "always naming the commonest class"
        chance = job.baselines["test_majority_error_percent"]
        if chance > (at_random := 100 - 100 / job.dataset.task.outputs) + 1e-6:
            chance, guess = at_random, "guessing at random"
        luck = 2 * np.sqrt(chance * (100 - chance) / len(targets))  # Two standard errors.
        shown = f"{error:.2f}% against {chance:.2f}%"
    else:
        error, guess = row["test_mean_squared_error"], "always giving the mean"
        chance = np.mean((targets - seen.mean(0)) ** 2)
        luck, shown = 0.02 * chance, f"{error:.4g} against {chance:.4g}"
    # On a handful of examples, luck could explain even a perfect score.
    if error > 0 and error >= chance - min(luck, 0.1 * chance):
        yield f"the test error is at chance, no better than {guess} ({shown})"


def _causes(job: Job, has_dead_layer: bool) -> Iterator[str]:
    task, plan, inputs = job.dataset.task, job.learner.plan, job.dataset.train.inputs
    x = np.asarray(task.scale(inputs[:: len(inputs) // _SAMPLE + 1]))
    x = x.reshape(len(x), -1)
    squared_length = np.mean(np.sum(x**2, axis=1))
    if x.shape[1] * x.mean() ** 2 > squared_length / 2:
        yield (
            "the inputs are far from centred, so one step can turn a unit off for all of them. "
            "Set data.mean=None and data.std=None"
        )
    elif has_dead_layer:
        yield "steps so large that they turn units off. Lower optimizer.learning_rate"
    for label in (part for part in walk(job.config) if isinstance(part, FirstPixels)):
        on = task.high if label.on is None else label.on
        off = task.low if label.off is None else label.off
        if (on - off) ** 2 < _FAINT_LABEL * squared_length:
            strong = np.sqrt(max(squared_length, x.shape[1]) / 8)
            yield (
                f"the label is too faint among {x.shape[1]:,} input values. "
                f"Try rule.label.on={strong:.0f}"
            )
    if (steps := plan.epochs * plan.steps_per_epoch) < _FEW_STEPS:
        yield f"it took only {steps} steps. Raise epochs"
