"""Measures a model on the held-out examples."""

from typing import Any

import jax
import jax.numpy as jnp

from ff_jax.data.dataset import Batch, Task
from ff_jax.training.step import Metrics, TrainState, predict_step

EVALUATION_BATCH = 250


def evaluate(state: TrainState, splits: dict[str, Batch]) -> Metrics:
    """The error on each held-out split, and per-layer figures on validation data, else on test."""
    held_out = [name for name in ("validation", "test") if name in splits]
    error = "error_percent" if state.learner.net.task.classes else "mean_squared_error"
    metrics = {}
    for name in held_out:
        figures = _measure(state, splits[name])
        metrics[f"{name}_{error}"] = figures.pop("error")
        if name == held_out[0]:
            metrics |= figures
    return metrics


def _measure(state: TrainState, split: Batch) -> Metrics:
    task, count = state.learner.net.task, len(split.targets)
    size = min(EVALUATION_BATCH, count)

    def measure_batch(start: jax.Array) -> tuple[Metrics, Metrics]:
        # The last batch slides back to fit, and leaves out the examples that it sees again.
        first = jnp.minimum(start, count - size)
        inputs, targets = (jax.lax.dynamic_slice_in_dim(array, first, size) for array in split)
        scores, layer_scores, activities = predict_step(state, inputs)
        figures = {"error": _error(task, scores, targets)}
        for name, scores in layer_scores.items():
            figures |= _layer_figures(task, name, scores, targets)
        is_new = first + jnp.arange(size) >= start
        sums = {name: jnp.sum(values, where=is_new) for name, values in figures.items()}
        return sums, {name: (h != 0).any(0) for name, h in activities.items()}

    sums, fired = jax.lax.map(measure_batch, jnp.arange(0, count, size))
    return {name: values.sum() / count for name, values in sums.items()} | {
        f"{name}/dead_percent": 100 * (~units.any(0)).mean() for name, units in fired.items()
    }


def _error(task: Task, scores: jax.Array, targets: jax.Array) -> jax.Array:
    if task.classes is None:
        return jnp.mean((scores - targets) ** 2, axis=1)
    # Without the NaN, scores that overflowed would pass as a vote for the first class.
    return jnp.where(jnp.isfinite(scores).all(1), 100.0 * (scores.argmax(1) != targets), jnp.nan)


def _layer_figures(task: Task, layer: str, scores: jax.Array, targets: jax.Array) -> dict[str, Any]:
    if task.classes is None:
        return {f"{layer}/mean_squared_error": _error(task, scores, targets)}
    is_right = jax.nn.one_hot(targets, task.outputs, dtype=bool)
    return {
        f"{layer}/error_percent": _error(task, scores, targets),
        f"{layer}/goodness_right": jnp.sum(scores, axis=1, where=is_right),
        f"{layer}/goodness_wrong": jnp.mean(scores, axis=1, where=~is_right),
    }
