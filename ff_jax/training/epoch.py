"""Trains within one epoch: shuffles, then fetches, augments and steps, a chunk at a time.

Where it pauses changes nothing, because every draw is a function of the seed and the position.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from ff_jax.data.dataset import Batch
from ff_jax.kernels import one_row
from ff_jax.randomness import Purpose, fold_in_each, stream
from ff_jax.training.plan import Groups
from ff_jax.training.splitting import split
from ff_jax.training.step import Metrics, TrainState, step

UNSHUFFLED = -1
Carry = tuple[TrainState, Metrics]


class Progress(NamedTuple):
    """All that a run needs to go on."""

    state: TrainState
    seed: Any
    position: Any  # Chunks finished.
    sums: Metrics  # Of the step's metrics, over the examples of the current epoch.
    # The epoch's shuffle, or UNSHUFFLED. On large data, making it takes longer than a whole call.
    order: Any


def train_to(progress: Progress, train: Batch, stop: jax.Array, groups: Groups) -> Progress:
    """Trains to the end of the current epoch, or to `stop` if that comes first."""
    plan = progress.state.learner.plan
    chunks, steps = plan.chunks_per_epoch, plan.steps_per_chunk
    epoch, first = progress.position // chunks, progress.position % chunks
    last = jnp.minimum(stop - epoch * chunks, chunks)
    if chunks == 1:
        # Constants let XLA drop the loop, which tiny data sets feel.
        first, last = jnp.int32(0), jnp.int32(1)
    order = jnp.arange(plan.examples, dtype=jnp.int32)
    if plan.steps_per_epoch > 1:
        is_due = (first == 0) | (progress.order[0] == UNSHUFFLED)
        shuffle = functools.partial(_shuffle, progress.seed, epoch, plan.examples)
        order = lax.cond(is_due, shuffle, lambda: progress.order)
    pack, unpack = _packing(progress.state)

    def packed_step(state: TrainState, drawn: tuple[Batch, jax.Array]) -> Carry:
        state, metrics = step(unpack(state), *drawn, groups=groups)
        return pack(state), metrics

    train_on = functools.partial(_take_steps, packed_step, train, progress.seed, epoch)

    def train_chunk(chunk: Any, carry: Carry) -> Carry:
        size = steps * plan.batch_size
        indices = lax.dynamic_slice_in_dim(order, chunk * size, size)
        return train_on(indices.reshape(steps, -1), chunk * steps, carry)

    sums = {name: jnp.where(first == 0, 0, value) for name, value in progress.sums.items()}
    carry = lax.fori_loop(first, last, train_chunk, (pack(progress.state), sums))
    if plan.leftover:
        short_step = functools.partial(train_on, order[None, -plan.leftover :], plan.full_steps)
        carry = lax.cond(last == chunks, short_step, lambda same: same, carry)
    return Progress(unpack(carry[0]), progress.seed, epoch * chunks + last, carry[1], order)


def _packing(model: TrainState) -> tuple[Callable[[TrainState], TrainState], ...]:
    """To and from the form that the optimisers work in, so that they can update it in place."""

    def pack(state: TrainState) -> TrainState:
        params, states = one_row.flattened((state.params, state.optimizer_states))
        return state._replace(params=params, optimizer_states=states)

    if not model.learner.updates_rows:
        return lambda same: same, lambda same: same
    return pack, lambda state: state._replace(
        params=one_row.shaped_like(model.params, state.params),
        optimizer_states=one_row.shaped_like(model.optimizer_states, state.optimizer_states),
    )


def _shuffle(seed: jax.Array, epoch: jax.Array, examples: int) -> jax.Array:
    # One stable sort of 32-bit draws: half the cost of `permutation`, and ties are rare.
    draws = jax.random.bits(stream(seed, Purpose.ORDER, epoch), (examples,), jnp.uint32)
    return jnp.argsort(draws).astype(jnp.int32)


def _take_steps(
    take_step: Callable[[TrainState, tuple[Batch, jax.Array]], Carry],
    train: Batch,
    seed: jax.Array,
    epoch: jax.Array,
    indices: jax.Array,
    first_step: Any,
    carry: Carry,
) -> Carry:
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
    state, metrics = lax.scan(take_step, state, (split(batches, axis=1), keys))
    return state, sums | {name: sums[name] + batch_size * metrics[name].sum() for name in metrics}


def step_metrics(state: TrainState, train: Batch, groups: Groups = None) -> list[str]:
    """The names of the metrics that a step reports."""
    batch = batch_shapes(train, state.learner.plan.batch_size)
    return list(step.eval_shape(state, batch, key_shape(), groups=groups)[1])


def batch_shapes(examples: Batch, size: int) -> Batch:
    return Batch(*(jax.ShapeDtypeStruct((size, *a.shape[1:]), a.dtype) for a in examples))


@functools.cache
def key_shape() -> Any:
    return jax.eval_shape(lambda: stream(0, Purpose.RULE))
