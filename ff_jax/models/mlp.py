"""The `model` section of a config, and that model sized for one data set."""

import math
from typing import Annotated, Any

import jax
import jax.numpy as jnp
from msgspec import Meta

from ff_jax.data.dataset import Task
from ff_jax.errors import InputError
from ff_jax.models.activations import Activation
from ff_jax.models.dense import Dense, Init
from ff_jax.part import Count, Fraction, Part

# Weights by group name, such as `layer_0` or `output`. Each group is any pytree of arrays.
Params = dict[str, Any]

Widths = Annotated[
    tuple[Count, ...], Meta(max_length=256, description="a tuple of up to 256 positive integers")
]


class MLP(Part):
    """A stack of dense hidden layers. `activations` has one entry for all, or one per layer."""

    widths: Widths = (500,)
    activations: tuple[Activation, ...] = ("relu",)
    init: Init = "normal"
    input_dropout: Fraction | None = None
    dropout: Fraction | None = None  # Of what each hidden layer passes on.

    def check(self) -> None:
        if len(self.activations) not in (1, len(self.widths)):
            raise InputError(
                f"activations={self.activations} does not fit widths={self.widths}. "
                "Give one for all layers, or one per layer."
            )


class Network(Part):
    """A model and the task that it is sized for: what a rule builds on."""

    model: MLP
    task: Task

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of inputs, then each hidden layer's width."""
        return (math.prod(self.task.input_shape), *self.model.widths)

    @property
    def blocks(self) -> dict[str, Dense]:
        """The hidden layers by group name, from the bottom up."""
        activations = self.model.activations
        return {
            f"layer_{i}": Dense(
                self.sizes[i], width, activations[i % len(activations)], self.model.init
            )
            for i, width in enumerate(self.model.widths)
        }

    def init(self, key: jax.Array) -> Params:
        """Draws the hidden layers' weights."""
        return {
            name: block.create(jax.random.fold_in(key, i))
            for i, (name, block) in enumerate(self.blocks.items())
        }

    def layers(self, params: Params) -> dict[str, Dense]:
        """The hidden layers, bound to their weights."""
        return {name: block.using(params[name]) for name, block in self.blocks.items()}

    def drop(self, x: jax.Array, key: jax.Array | None, depth: int) -> jax.Array:
        """Dropout on x [..., batch, units], which is the input at depth 0. None for a key is off.

        The leading axes share one mask, so a positive and its negative lose the same units.
        """
        rate = self.model.dropout if depth else self.model.input_dropout
        if key is None or rate is None:
            return x
        # Counting down from the top leaves the low numbers to the rule's own use of the key.
        own_key = jax.random.fold_in(key, 2**31 - 1 - depth)
        return jnp.where(jax.random.bernoulli(own_key, 1 - rate, x.shape[-2:]), x / (1 - rate), 0)
