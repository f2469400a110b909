"""Measures a model on the held-out examples."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from ff_jax.data.dataset import Batch, Task
from ff_jax.rules.results import Prediction
from ff_jax.training.splitting import split
from ff_jax.training.step import Metrics, TrainState, predict_step

EVALUATION_BATCH = 250


def validated(state: TrainState, splits: dict[str, Batch]) -> TrainState:
    """Lets the rule make its choices on the validation data."""
    net, rule = state.net, state.learner.rule
    if not rule.needs_validation:
        return state
    mean_over = functools.partial(_mean_over, state, splits["validation"])
    with jax.default_matmul_precision("highest"):
        return state._replace(running=rule.validate(net, state.running, mean_over))


def evaluate(state: TrainState, splits: dict[str, Batch]) -> Metrics:
    """The error on each held-out split, and per-layer figures on validation data, else on test."""
    held_out = [name for name in ("validation", "test") if name in splits]
    error = "error_percent" if state.learner.net.task.classes else "mean_squared_error"
    metrics = {}
    for name in held_out:
        figures = _measure(state, splits[name])
        metrics[f"{name}_{error}"] = figures.pop("error")
        if "balanced_error" in figures:
            metrics[f"{name}_balanced_{error}"] = figures.pop("balanced_error")
        if name == held_out[0]:
            metrics |= figures
    return metrics


def _measure(state: TrainState, examples: Batch) -> Metrics:
    task, blocks = state.learner.net.task, state.learner.net.blocks

    def figures(prediction: Prediction, targets: jax.Array) -> tuple[Metrics, Metrics, Any]:
        found = {"error": task.errors(prediction.scores, targets)}
        for name, scores in prediction.layer_scores.items():
            found |= _layer_figures(task, name, scores, targets)
        fired = {}
        for name, h in prediction.activities.items():
            channels = blocks[name].shape[2] if name in blocks else h.shape[1]
            fired[name] = (h != 0).reshape(len(h), -1, channels).any(1)
        # No wider than the scores, and with no scatter, which is slow where it must be exact.
        is_of = jax.nn.one_hot(targets, task.outputs) if task.classes else None
        return found, fired, None if is_of is None else (is_of * found["error"][:, None], is_of)

    means, firing_rates, by_class = _mean_over(state, examples, figures)
    if by_class:
        errors, shares = by_class
        means["balanced_error"] = jnp.mean(errors / shares, where=shares > 0)
    dead = {f"{name}/dead_percent": 100 * (rate == 0).mean() for name, rate in firing_rates.items()}
    return dict(means) | dead


def _mean_over(
    state: TrainState, examples: Batch, measure: Callable[[Prediction, jax.Array], Any]
) -> Any:
    count = len(examples.targets)
    size = min(EVALUATION_BATCH, count)

    def sum_batch(start: jax.Array) -> Any:
        # The last batch slides back to fit, and leaves out the examples that it sees again.
        first = jnp.minimum(start, count - size)
        inputs, targets = split([jax.lax.dynamic_slice_in_dim(a, first, size) for a in examples])
        is_new = first + jnp.arange(size) >= start
        values = measure(predict_step(state, inputs), targets)
        return jax.tree.map(lambda each: jnp.sum(each.T, axis=-1, where=is_new).T, values)

    sums = jax.lax.map(sum_batch, jnp.arange(0, count, size))
    return jax.tree.map(lambda each: each.sum(0) / count, sums)


def _layer_figures(task: Task, layer: str, scores: jax.Array, targets: jax.Array) -> dict[str, Any]:
    if task.classes is None:
        return {f"{layer}/mean_squared_error": task.errors(scores, targets)}
    is_right = jax.nn.one_hot(targets, task.outputs, dtype=bool)
    return {
        f"{layer}/error_percent": task.errors(scores, targets),
        f"{layer}/goodness_right": jnp.sum(scores, axis=1, where=is_right),
        f"{layer}/goodness_wrong": jnp.mean(scores, axis=1, where=~is_right),
    }
