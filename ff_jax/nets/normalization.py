"""Per-example normalisation, which hides a layer's goodness from the layer above."""

from typing import Literal

import jax
import jax.numpy as jnp

# `rms` scales to mean square 1. `layer` subtracts the mean first.
Normalization = Literal["rms", "layer"]

# It goes inside the root, so a blank input has a finite gradient.
_EPSILON = 1e-12


def root(mean_square: jax.Array) -> jax.Array:
    return jnp.sqrt(mean_square + _EPSILON)


def inverse_root(mean_square: jax.Array) -> jax.Array:
    return jax.lax.rsqrt(mean_square + _EPSILON)


def normalize(
    x: jax.Array, how: Normalization | None = "rms", axes: int | tuple[int, ...] = -1
) -> jax.Array:
    if how is None:
        return x
    if how == "layer":
        x = x - x.mean(axes, keepdims=True)
    return x * inverse_root(jnp.mean(x**2, axes, keepdims=True))
