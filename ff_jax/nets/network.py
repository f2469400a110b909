"""A model sized for one data set."""

import math
from typing import Any

import jax

from ff_jax.data.dataset import Task
from ff_jax.nets.architectures import Architecture
from ff_jax.nets.block import Block
from ff_jax.part import Part
from ff_jax.randomness import dropout

# Weights by group name, such as `layer_0` or `output`. Each group is any pytree of arrays.
Params = dict[str, Any]


class Network(Part):
    """A model and the task that it is sized for: what a rule builds on."""

    model: Architecture
    task: Task

    @property
    def blocks(self) -> dict[str, Block]:
        """The hidden layers by group name, from the bottom up."""
        blocks = self.model.blocks(self.task.input_shape)
        return {f"layer_{i}": block for i, block in enumerate(blocks)}

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of inputs, then how many values each hidden layer passes on."""
        shapes = (block.pooled_shape for block in self.blocks.values())
        return tuple(map(math.prod, (self.task.input_shape, *shapes)))

    def init(self, key: jax.Array) -> Params:
        """Draws the hidden layers' weights."""
        return {
            name: block.create(jax.random.fold_in(key, i))
            for i, (name, block) in enumerate(self.blocks.items())
        }

    def layers(self, params: Params) -> dict[str, Block]:
        """The hidden layers, bound to their weights."""
        return {name: block.using(params[name]) for name, block in self.blocks.items()}

    def drop(self, x: jax.Array, key: jax.Array | None, depth: int) -> jax.Array:
        """Dropout on x [..., batch, units]: the input, at depth 0. None for a key is off."""
        rate = self.model.dropout if depth else self.model.input_dropout
        # Counting down from the top leaves the low numbers to the rule's own use of the key.
        return dropout(x, rate, None if key is None else jax.random.fold_in(key, 2**31 - 1 - depth))
