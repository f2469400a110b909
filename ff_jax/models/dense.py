"""The fully connected block."""

import math
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp

from ff_jax.models.activations import ACTIVATIONS, Activation
from ff_jax.models.products import products_with

Init = Literal["normal", "uniform", "unit_normal"]


class Dense(nn.Module):
    """activate(x @ kernel + bias), with kernel [inputs, width].

    The kernel may carry spare zero columns: see `training/alignment.py`.
    """

    inputs: int
    width: int
    activation: Activation = "identity"
    initial: Init = "normal"
    use_bias: bool = True

    def create(self, key: jax.Array) -> dict[str, jax.Array]:
        """Draws the weights. The bias is drawn as one more row, to compile one sampler only."""
        shape, bound = (self.inputs + 1, self.width), 1 / math.sqrt(self.inputs)
        if self.initial == "uniform":
            rows = jax.random.uniform(key, shape, jnp.float32, -bound, bound)
        else:
            rows = jax.random.normal(key, shape, jnp.float32)
        kernel, bias = rows[:-1], rows[-1]
        if self.initial == "normal":
            kernel, bias = kernel * bound, jnp.zeros_like(bias)
        return {"kernel": kernel, "bias": bias} if self.use_bias else {"kernel": kernel}

    def using(self, weights: dict[str, Any]) -> "Dense":
        """Returns the block bound to its weights, ready to call."""
        return self.bind({"params": weights})

    def __call__(self, x: jax.Array) -> jax.Array:
        return self.activate(self.linear(x))

    def linear(self, x: jax.Array) -> jax.Array:
        """[..., inputs] -> [..., width]."""
        (product,) = self.project(x)
        return self.add_bias(product)

    def project(self, x: jax.Array, *heads: jax.Array) -> list[jax.Array]:
        """x @ kernel, then the same for each head: a few leading inputs, with zeros after them."""
        operands = (x, *heads)
        matrices = [operand.reshape(-1, operand.shape[-1]) for operand in operands]
        products = products_with(matrices, self.get_variable("params", "kernel"), self.width)
        return [
            product.reshape(*operand.shape[:-1], self.width)
            for operand, product in zip(operands, products, strict=True)
        ]

    def add_bias(self, product: jax.Array) -> jax.Array:
        return product + self.get_variable("params", "bias") if self.use_bias else product

    def activate(self, z: jax.Array) -> jax.Array:
        return ACTIVATIONS[self.activation](z)
