"""Pads dense kernels to a whole number of vector registers while the loop runs.

On a CPU a step at width 128 takes a quarter less time than at 125. The spare columns get no
gradient and stay zero, and nothing outside the loop sees them.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.tree_util import DictKey

from ff_jax.nets.dense import Dense
from ff_jax.part import is_built_in
from ff_jax.training.step import TrainState

_LANES = 16


def widen(state: TrainState) -> TrainState:
    return _map_kernels(
        state, lambda kernel, width: jnp.pad(kernel, [(0, 0), (0, -width % _LANES)])
    )


def narrow(state: TrainState) -> TrainState:
    return _map_kernels(state, lambda kernel, width: kernel[:, :width])


def _map_kernels(state: TrainState, resize: Callable[[jax.Array, int], jax.Array]) -> TrainState:
    learner = state.learner
    parts = (learner.rule, learner.net.model, learner.optimizer, *learner.group_optimizers.values())
    if not all(is_built_in(type(part)) for part in parts):
        return state  # A user's own code may read the kernels, and expect their true shape.
    blocks = learner.net.blocks.items()
    widths = {DictKey(name): block.width for name, block in blocks if isinstance(block, Dense)}

    def visit(path: tuple[object, ...], array: jax.Array) -> jax.Array:
        width = widths.get(path[0], 0)
        is_wide_kernel = path[-1] == DictKey("kernel") and width > 2 * _LANES
        return resize(array, width) if is_wide_kernel else array

    return state._replace(
        params=jax.tree.map_with_path(visit, state.params),
        optimizer_states=jax.tree.map_with_path(visit, state.optimizer_states),
    )
