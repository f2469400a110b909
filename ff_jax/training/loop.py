"""The training loop: a pure function of one run, which trains and evaluates up to a position."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from ff_jax.data.dataset import Batch
from ff_jax.training.epoch import Progress, step_metrics, train_to
from ff_jax.training.evaluation import evaluate, validated
from ff_jax.training.plan import Groups
from ff_jax.training.step import Metrics

MAX_ROWS = 256


class Report(NamedTuple):
    rows: Metrics  # Each [MAX_ROWS]. An `epoch` of 0 marks an unused row.
    finite: dict[str, jax.Array]  # Whether each kind of number is still finite.


def advance(
    progress: Progress, splits: dict[str, Batch], stop: jax.Array, groups: Groups = None
) -> tuple[Progress, Report]:
    """Trains up to the position `stop`, which must be at most MAX_ROWS rows ahead."""
    plan = progress.state.learner.plan
    logged = step_metrics(progress.state, splits["train"], groups)

    def row(progress: Progress) -> tuple[Any, Metrics]:
        state = validated(progress.state, splits)
        return state.running, {
            "epoch": progress.position // plan.chunks_per_epoch,
            **{name: progress.sums[name] / plan.examples for name in logged},
            **evaluate(state, splits),
        }

    def train_to_row(carry: tuple[Progress, Metrics, Any]) -> tuple[Progress, Metrics, Any]:
        progress, rows, count = carry
        due = plan.next_row(progress.position)
        pause = jnp.minimum(due, stop)
        progress = lax.while_loop(
            lambda progress: progress.position < pause,
            lambda progress: train_to(progress, splits["train"], pause, groups),
            progress,
        )
        running, new = lax.cond(
            progress.position == due, row, lambda same: (same.state.running, blank), progress
        )
        progress = progress._replace(state=progress.state._replace(running=running))
        return progress, {name: rows[name].at[count].set(new[name]) for name in rows}, count + 1

    row = jax.jit(row)  # So that it is traced once for its shape and its use.
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(row, progress)[1])
    rows = {name: jnp.full(MAX_ROWS, zero) for name, zero in blank.items()}
    progress, rows, _ = lax.while_loop(
        lambda carry: carry[0].position < stop, train_to_row, (progress, rows, 0)
    )
    state = progress.state
    finite = {
        "a loss or metric": _all_finite((progress.sums, rows)),
        "a weight": _all_finite((state.params, state.running, state.statistics)),
        "the optimiser state": _all_finite(state.optimizer_states),
    }
    return progress, Report(rows, finite)


def advance_together(
    stacked: Progress, splits: dict[str, Batch], stop: jax.Array, groups: Groups = None
) -> tuple[Progress, Report]:
    """`advance` under `vmap`, for the runs that are nearest before `stop`. The others rest.

    They share one position. With one each, `vmap` would take both sides of every condition.
    """
    nearest = jnp.max(stacked.position, where=stacked.position < stop, initial=-1)
    position = jnp.where(nearest < 0, stop, nearest)

    def one(progress: Progress) -> tuple[Progress, Report]:
        moved, report = advance(progress._replace(position=position), splits, stop, groups)
        idle = Report(
            jax.tree.map(jnp.zeros_like, report.rows), dict.fromkeys(report.finite, jnp.array(True))
        )
        choose = functools.partial(jnp.where, progress.position == position)
        return jax.tree.map(choose, (moved, report), (progress, idle))

    return jax.vmap(one)(stacked)


def _all_finite(tree: Any) -> jax.Array:
    return jnp.array([jnp.isfinite(array).all() for array in jax.tree.leaves(tree)]).all()
