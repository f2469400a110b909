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
    x: jax.Array, how: Normalization | None = "rms", shape: tuple[int, ...] | None = None
) -> jax.Array:
    """Over the last axis. Told a convolution's `shape`, XLA can vectorise it with the layer."""
    if how is None:
        return x
    shape = shape or x.shape[-1:]
    units, axes = x.reshape(*x.shape[:-1], *shape), tuple(range(-len(shape), 0))
    if how == "layer":
        units = units - units.mean(axes, keepdims=True)
    return (units * inverse_root(jnp.mean(units**2, axes, keepdims=True))).reshape(x.shape)
