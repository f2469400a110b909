"""The built-in Flax modules. Like any other, they give a layer's pre-activations."""

import math
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp

from ff_jax.errors import InputError

Init = Literal["normal", "uniform", "unit_normal"]
InnerNorm = Literal["batch", "layer"]
Padding = Literal["same", "valid"]


class _Affine(nn.Module, kw_only=True):
    initial: Init = "normal"
    use_bias: bool = True
    inner_norm: InnerNorm | None = None

    def _weights(self, *shape: int) -> tuple[jax.Array, jax.Array | float]:
        kernel = self.param("kernel", lambda _: self._draw(shape)[0])
        return kernel, self.param("bias", lambda _: self._draw(shape)[1]) if self.use_bias else 0

    def _draw(self, shape: tuple[int, ...]) -> tuple[jax.Array, jax.Array]:
        """The bias is one more row of one draw from the module's key, to compile one sampler."""
        if not self.is_initializing():  # Flax is only checking shapes.
            return jnp.zeros(shape), jnp.zeros(shape[-1])
        assert self.scope
        key, fan_in = self.scope.rngs["params"].as_jax_rng(), math.prod(shape[:-1])
        size, bound = (fan_in + 1, shape[-1]), 1 / math.sqrt(fan_in)
        if self.initial == "uniform":
            rows = jax.random.uniform(key, size, jnp.float32, -bound, bound)
        else:
            rows = jax.random.normal(key, size, jnp.float32)
        kernel, bias = rows[:-1].reshape(shape), rows[-1]
        return (
            (kernel * bound, jnp.zeros_like(bias)) if self.initial == "normal" else (kernel, bias)
        )

    def _normed(self, z: jax.Array, train: bool) -> jax.Array:
        if self.inner_norm == "batch":
            return nn.BatchNorm(use_running_average=not train, momentum=0.9, name="norm")(z)
        return nn.LayerNorm(name="norm")(z) if self.inner_norm else z


class Dense(_Affine):
    """x @ kernel + bias, on each example's values in row-major order."""

    features: int

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        x = x.reshape(len(x), -1)
        kernel, bias = self._weights(x.shape[1], self.features)
        return self._normed(x @ kernel + bias, train)


class Conv(_Affine):
    """A square convolution of maps. `same` pads each side with kernel_size // 2 zeros."""

    features: int
    kernel_size: int = 3
    stride: int = 1
    padding: Padding = "same"

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        if x.ndim != 4:
            raise InputError(
                "A convolution needs images. Give a table of pixels its data.image_shape, or use "
                "dense layers"
            )
        size, margin = self.kernel_size, self.kernel_size // 2 * (self.padding == "same")
        if min(x.shape[1:3]) + 2 * margin < size:
            raise InputError(f"A kernel of side {size} does not fit. Pool less, or pad by `same`")
        kernel, bias = self._weights(size, size, x.shape[3], self.features)
        z = jax.lax.conv_general_dilated(
            x,
            kernel,
            (self.stride,) * 2,
            [(margin, margin)] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )
        return self._normed(z + bias, train)
