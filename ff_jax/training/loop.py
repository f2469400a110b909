"""The training loop: a pure function of one run, which can pause after any block.

Where it pauses changes nothing, because every draw is a function of the seed and the position.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from ff_jax.data.dataset import Batch
from ff_jax.randomness import Purpose, fold_in_each, stream
from ff_jax.training.evaluation import evaluate, validated
from ff_jax.training.plan import Groups
from ff_jax.training.splitting import split
from ff_jax.training.step import Metrics, TrainState, step

MAX_ROWS = 256
UNSHUFFLED = -1


class Progress(NamedTuple):
    """All that a run needs to go on."""

    state: TrainState
    seed: Any
    position: Any  # Blocks finished.
    sums: Metrics  # Of the step's metrics, over the examples of the current epoch.
    # The epoch's shuffle, or UNSHUFFLED. On large data, making it takes longer than a whole call.
    order: Any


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
            "epoch": progress.position // plan.blocks_per_epoch,
            **{name: progress.sums[name] / plan.examples for name in logged},
            **evaluate(state, splits),
        }

    def train_to_row(carry: tuple[Progress, Metrics, Any]) -> tuple[Progress, Metrics, Any]:
        progress, rows, count = carry
        due = plan.next_row(progress.position)
        pause = jnp.minimum(due, stop)
        progress = lax.while_loop(
            lambda progress: progress.position < pause,
            lambda progress: _train_in_epoch(progress, splits["train"], pause, groups),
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
    return progress._replace(state=state), Report(rows, finite)


def step_metrics(state: TrainState, train: Batch, groups: Groups = None) -> list[str]:
    """The names of the metrics that a step reports."""
    size = state.learner.plan.batch_size
    batch = Batch(*(jax.ShapeDtypeStruct((size, *a.shape[1:]), a.dtype) for a in train))
    key = jax.eval_shape(_any_key)
    return list(step.eval_shape(state, batch, key, groups=groups)[1])


def _any_key() -> jax.Array:
    return stream(0, Purpose.RULE)


def _train_in_epoch(progress: Progress, train: Batch, stop: jax.Array, groups: Groups) -> Progress:
    """Trains to the end of the current epoch, or to `stop` if that comes first."""
    plan = progress.state.learner.plan
    blocks, steps = plan.blocks_per_epoch, plan.steps_per_block
    epoch, first = progress.position // blocks, progress.position % blocks
    last = jnp.minimum(stop - epoch * blocks, blocks)
    if blocks == 1:
        # Constants let XLA drop the loop, which tiny data sets feel.
        first, last = jnp.int32(0), jnp.int32(1)
    order = jnp.arange(plan.examples, dtype=jnp.int32)
    if plan.steps_per_epoch > 1:
        is_due = (first == 0) | (progress.order[0] == UNSHUFFLED)
        shuffle = functools.partial(_shuffle, progress.seed, epoch, plan.examples)
        order = lax.cond(is_due, shuffle, lambda: progress.order)
    train_on = functools.partial(_take_steps, train, progress.seed, epoch, groups)

    def train_block(block: Any, carry: tuple[TrainState, Metrics]) -> tuple[TrainState, Metrics]:
        size = steps * plan.batch_size
        indices = lax.dynamic_slice_in_dim(order, block * size, size)
        return train_on(indices.reshape(steps, -1), block * steps, carry)

    sums = {name: jnp.where(first == 0, 0, value) for name, value in progress.sums.items()}
    carry = lax.fori_loop(first, last, train_block, (progress.state, sums))
    if plan.leftover:
        short_step = functools.partial(train_on, order[None, -plan.leftover :], plan.full_steps)
        carry = lax.cond(last == blocks, short_step, lambda same: same, carry)
    return Progress(carry[0], progress.seed, epoch * blocks + last, carry[1], order)


def _shuffle(seed: jax.Array, epoch: jax.Array, examples: int) -> jax.Array:
    # One stable sort of 32-bit draws: half the cost of `permutation`, and ties are rare.
    draws = jax.random.bits(stream(seed, Purpose.ORDER, epoch), (examples,), jnp.uint32)
    return jnp.argsort(draws).astype(jnp.int32)


def _take_steps(
    train: Batch,
    seed: jax.Array,
    epoch: jax.Array,
    groups: Groups,
    indices: jax.Array,
    first_step: Any,
    carry: tuple[TrainState, Metrics],
) -> tuple[TrainState, Metrics]:
    """Takes a step on each row of `indices` [steps, batch]."""
    state, sums = carry
    steps, batch_size = indices.shape
    rows = Batch(train.inputs.reshape(len(train.inputs), -1), train.targets)  # Quicker to gather.
    numbers = split(indices.ravel())
    inputs, targets = rows.take(numbers % len(train.inputs))
    inputs = inputs.reshape(-1, *train.inputs.shape[1:])
    image_keys = fold_in_each(stream(seed, Purpose.AUGMENT, epoch), numbers)
    examples = Batch(state.learner.augment(inputs, image_keys), targets)
    batches = jax.tree.map(lambda array: array.reshape(*indices.shape, *array.shape[1:]), examples)
    keys = fold_in_each(stream(seed, Purpose.RULE, epoch), first_step + jnp.arange(steps))
    state, metrics = lax.scan(
        lambda state, drawn: step(state, *drawn, groups=groups),
        state,
        (split(batches, axis=1), keys),
    )
    return state, sums | {name: sums[name] + batch_size * metrics[name].sum() for name in metrics}


def _all_finite(tree: Any) -> jax.Array:
    return jnp.array([jnp.isfinite(array).all() for array in jax.tree.leaves(tree)]).all()
