"""The fully connected block."""

import jax

from ff_jax.kernels.products import products_with
from ff_jax.nets.block import Block, Shape


class Dense(Block):
    """activate(x @ kernel + bias), with kernel [inputs, width].

    The kernel may carry spare zero columns: see `training/alignment.py`.
    """

    inputs: int
    width: int

    @property
    def shape(self) -> Shape:
        return 1, 1, self.width

    @property
    def kernel_shape(self) -> tuple[int, ...]:
        return self.inputs, self.width

    def project(self, x: jax.Array, *heads: jax.Array) -> list[jax.Array]:
        operands = (x, *heads)
        matrices = [operand.reshape(-1, operand.shape[-1]) for operand in operands]
        products = products_with(matrices, self.get_variable("params", "kernel"), self.width)
        return [
            product.reshape(*operand.shape[:-1], self.width)
            for operand, product in zip(operands, products, strict=True)
        ]
