"""The fully connected block."""

import math
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp

from ff_jax.models.activations import ACTIVATIONS, Activation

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
        products = _products(matrices, self.get_variable("params", "kernel"))
        return [
            product[:, : self.width].reshape(*operand.shape[:-1], self.width)
            for operand, product in zip(operands, products, strict=True)
        ]

    def add_bias(self, product: jax.Array) -> jax.Array:
        return product + self.get_variable("params", "bias") if self.use_bias else product

    def activate(self, z: jax.Array) -> jax.Array:
        return ACTIVATIONS[self.activation](z)


@jax.custom_vjp
def _products(matrices: list[jax.Array], kernel: jax.Array) -> list[jax.Array]:
    return [matrix @ kernel[: matrix.shape[1]] for matrix in matrices]


def _products_backward(
    saved: tuple[list[jax.Array], jax.Array], cotangents: list[jax.Array]
) -> tuple[list[jax.Array], jax.Array]:
    """What autodiff would give, in a form that XLA runs a third faster on a CPU."""
    matrices, kernel = saved
    pairs = list(zip(matrices, cotangents, strict=True))
    gradient, *heads = (_kernel_gradient(matrix, cotangent) for matrix, cotangent in pairs)
    for head in heads:
        # Autodiff pads the head to the kernel's size, which is slow and can crash jaxlib 0.10.2.
        gradient = jax.lax.dynamic_update_slice(gradient, gradient[: len(head)] + head, (0, 0))
    return [cotangent @ kernel[: matrix.shape[1]].T for matrix, cotangent in pairs], gradient


def _kernel_gradient(matrix: jax.Array, cotangent: jax.Array) -> jax.Array:
    transposed = matrix.T
    if len(matrix) <= 32 and cotangent.shape[1] <= 1024:
        # Small products are quicker in XLA's other CPU library, which needs the transpose done.
        transposed = jax.lax.platform_dependent(
            transposed, cpu=jax.lax.optimization_barrier, default=lambda same: same
        )
    return transposed @ cotangent


_products.defvjp(lambda *operands: (_products(*operands), operands), _products_backward)
