"""A model sized for one data set, and the walk up its layers."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self

import jax

from ff_jax.data.dataset import Task
from ff_jax.errors import InputError
from ff_jax.nets.architectures import Architecture
from ff_jax.nets.layer import Layer
from ff_jax.nets.modules import Dense
from ff_jax.part import Count, Part
from ff_jax.randomness import dropout

# Weights by group name, such as `layer_0` or `output`. Each group is any pytree of arrays.
Params = dict[str, Any]
# Inputs, or a function that gives the first layer's pre-activations.
Feed = jax.Array | Callable[[Layer], jax.Array]
BlockSize = Count | Literal["all"]
# `stop_gradient` for local learning, or `uncut`.
Cut = Callable[[Any], Any]

# The net's draws count down from the top, which leaves the low numbers to the rule.
_DROPOUT, _MODULES = 2**31 - 1, 2**30


def uncut[T](value: T) -> T:
    """For prediction, whose derivatives must be those of the whole net."""
    return value


class Activity(NamedTuple):
    """One layer's flat units before and after the activation, and what the next layer gets."""

    layer: Layer
    z: jax.Array
    h: jax.Array
    passed_on: jax.Array


class Network(Part):
    """What a rule builds on. It has a `key` in training only.

    The layers in `learning` are then told that they train, and each call of one updates its entry
    in `statistics`, so no rule has to carry a module's state.
    """

    model: Architecture
    task: Task
    channel_groups: int = 1  # Each is normalised by itself.
    statistics: dict[str, dict[str, jax.Array]] = dataclasses.field(default_factory=dict)
    key: jax.Array | None = None
    learning: tuple[str, ...] = ()

    def climb(
        self,
        params: Params,
        x: Feed,
        cut: Cut = uncut,
        block_size: BlockSize = 1,
    ) -> dict[str, Activity]:
        """Runs each layer on what the one below passes on, through `cut` at the top of a block."""
        activities = {}
        for depth, (name, layer) in enumerate(self.layers(params).items(), 1):
            z = x(layer) if callable(x) else layer.linear(x)
            h = layer.activate(z)
            sent = h, x if layer.has_shortcut else None
            is_top = block_size != "all" and depth % block_size == 0
            x = layer.pass_on(*(cut(sent) if is_top else sent))
            activities[name] = Activity(layer, z, h, x)
        return activities

    @functools.cached_property
    def blocks(self) -> dict[str, Layer]:
        """The hidden layers by group name, from the bottom up, with no weights."""
        return self.model.sized(self.task.input_shape)

    def layers(self, params: Params) -> dict[str, Layer]:
        """The hidden layers, ready to call."""
        layers = {}
        for depth, (name, layer) in enumerate(self.blocks.items(), 1):
            key = self.key if name in self.learning else None
            layers[name] = dataclasses.replace(
                layer,
                channel_groups=self.channel_groups,
                weights=params[name],
                statistics=self.statistics.get(name, {}),
                key=None if key is None else jax.random.fold_in(key, _MODULES - depth),
                drop=functools.partial(self.drop, key=self.key, depth=depth),
            )
        return layers

    def init(self, key: jax.Array) -> Params:
        """Draws the hidden layers' weights."""
        return {name: weights for name, (weights, _) in self.variables(key).items()}

    def variables(self, key: jax.Array) -> dict[str, tuple[dict[str, Any], dict[str, Any]]]:
        """Each layer's first weights and statistics."""
        layers = enumerate(self.blocks.items())
        return {name: layer.init(jax.random.fold_in(key, i)) for i, (name, layer) in layers}

    def dense(self, name: str, inputs: int, outputs: int, use_bias: bool = True) -> Layer:
        """A linear layer for a rule's own use."""
        return Layer(name, Dense(outputs, initial=self.model.init, use_bias=use_bias), (inputs,))

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of inputs, then how many values each hidden layer passes on."""
        shapes = (layer.pooled_shape for layer in self.blocks.values())
        return tuple(map(math.prod, (self.task.input_shape, *shapes)))

    @property
    def predicting(self) -> Self:
        """The same net with no dropout, and with its statistics held still."""
        return self.replace(key=None)

    def drop(self, x: jax.Array, key: jax.Array | None, depth: int) -> jax.Array:
        """Dropout on x [..., batch, units]: the input, at depth 0. None for a key is off."""
        rate = self.model.dropout if depth else self.model.input_dropout
        if key is None or rate is None:
            return x
        return dropout(x, rate, jax.random.fold_in(key, _DROPOUT - depth))


def add_weights(params: Params, group: str, weights: dict[str, Any]) -> None:
    """Puts a rule's own weights beside a module's."""
    if taken := params[group].keys() & weights.keys():
        raise InputError(
            f"{group}'s module and the rule both name a weight {min(taken)}. Rename it."
        )
    params[group] |= weights
