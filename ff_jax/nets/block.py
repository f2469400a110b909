"""What a rule may ask of a layer, whether it is dense or convolutional."""

import math
from typing import Any, Literal, Self

import flax.linen as nn
import jax
import jax.numpy as jnp

from ff_jax.nets.activations import ACTIVATIONS, Activation
from ff_jax.nets.normalization import Normalization, normalize

Init = Literal["normal", "uniform", "unit_normal"]
Shape = tuple[int, int, int]  # Height, width and channels.


class Block(nn.Module, kw_only=True):
    """activate(linear(x)). Inputs and units are flat, on the last axis, so blocks interchange."""

    activation: Activation = "identity"
    initial: Init = "normal"
    use_bias: bool = True

    @property
    def shape(self) -> Shape:
        """How the units are laid out."""
        raise NotImplementedError

    @property
    def pooled_shape(self) -> Shape:
        return self.shape

    @property
    def units(self) -> int:
        return math.prod(self.shape)

    @property
    def kernel_shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    def project(self, x: jax.Array, *heads: jax.Array) -> list[jax.Array]:
        """`linear` with no bias of x, then of each head: a few leading inputs, and zeros after."""
        raise NotImplementedError

    def pool(self, h: jax.Array) -> jax.Array:
        """[..., units] -> what the next block takes."""
        return h

    def add_input(self, h: jax.Array, x: jax.Array, how: Normalization | None) -> jax.Array:
        """A shortcut: h [batch, units], normalised, plus x with channels repeated or cut to fit."""
        height, width, channels = self.shape
        below = x.reshape(len(x), height, width, -1)
        repeated = jnp.concatenate([below] * math.ceil(channels / below.shape[3]), axis=3)
        maps = normalize(h, how, self.shape).reshape(len(h), *self.shape)
        return (maps + repeated[..., :channels]).reshape(h.shape)

    def create(self, key: jax.Array) -> dict[str, jax.Array]:
        """Draws the weights. The bias is drawn as one more row, to compile one sampler only."""
        fan_in = math.prod(self.kernel_shape[:-1])
        shape, bound = (fan_in + 1, self.kernel_shape[-1]), 1 / math.sqrt(fan_in)
        if self.initial == "uniform":
            rows = jax.random.uniform(key, shape, jnp.float32, -bound, bound)
        else:
            rows = jax.random.normal(key, shape, jnp.float32)
        kernel, bias = rows[:-1].reshape(self.kernel_shape), rows[-1]
        if self.initial == "normal":
            kernel, bias = kernel * bound, jnp.zeros_like(bias)
        return {"kernel": kernel, "bias": bias} if self.use_bias else {"kernel": kernel}

    def using(self, weights: dict[str, Any]) -> Self:
        """Returns the block bound to its weights, ready to call."""
        return self.bind({"params": weights})

    def __call__(self, x: jax.Array) -> jax.Array:
        return self.activate(self.linear(x))

    def linear(self, x: jax.Array) -> jax.Array:
        """[..., inputs] -> [..., units]."""
        (product,) = self.project(x)
        return self.add_bias(product)

    def add_bias(self, product: jax.Array) -> jax.Array:
        return product + self.get_variable("params", "bias") if self.use_bias else product

    def activate(self, z: jax.Array) -> jax.Array:
        return ACTIVATIONS[self.activation](z)
