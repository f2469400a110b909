"""The convolutional block."""

import math
from typing import Literal

import jax
import jax.numpy as jnp

from ff_jax.kernels.convolution import convolve
from ff_jax.kernels.windows import window_max, window_mean
from ff_jax.nets.block import Block, Shape
from ff_jax.nets.normalization import root

Pooling = Literal["max", "mean", "rms"]


class Conv(Block):
    """A convolution padded with zeros to keep the image's size. Units are in row-major order."""

    input_shape: Shape
    channels: int
    kernel_size: int = 3
    pool_size: int = 1
    pooling: Pooling = "max"

    @property
    def shape(self) -> Shape:
        return *self.input_shape[:2], self.channels

    @property
    def pooled_shape(self) -> Shape:
        height, width, channels = self.shape
        return math.ceil(height / self.pool_size), math.ceil(width / self.pool_size), channels

    @property
    def kernel_shape(self) -> tuple[int, ...]:
        return self.kernel_size, self.kernel_size, self.input_shape[2], self.channels

    def project(self, x: jax.Array, *heads: jax.Array) -> list[jax.Array]:
        def project_one(flat: jax.Array) -> jax.Array:
            rows = flat.reshape(-1, flat.shape[-1])
            whole = jnp.pad(rows, [(0, 0), (0, x.shape[-1] - flat.shape[-1])])
            images = whole.reshape(-1, *self.input_shape)
            maps = convolve(images, self.get_variable("params", "kernel"))
            return maps.reshape(*flat.shape[:-1], self.units)

        return [project_one(flat) for flat in (x, *heads)]

    def add_bias(self, product: jax.Array) -> jax.Array:
        return super().add_bias(product.reshape(-1, *self.shape)).reshape(product.shape)

    def activate(self, z: jax.Array) -> jax.Array:
        # In this shape the gradient's loop runs over channels, which XLA can vectorise.
        return super().activate(z.reshape(-1, *self.shape)).reshape(z.shape)

    def pool(self, h: jax.Array) -> jax.Array:
        if self.pool_size == 1:
            return h
        maps, window = h.reshape(-1, *self.shape), (self.pool_size, self.pool_size)
        if self.pooling == "max":
            pooled = window_max(maps, window)
        elif self.pooling == "mean":
            pooled = window_mean(maps, window)
        else:
            pooled = root(window_mean(maps**2, window))
        return pooled.reshape(*h.shape[:-1], -1)
