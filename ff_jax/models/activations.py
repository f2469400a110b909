"""Activation functions, and the normalisations between layers."""

import functools
from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp

Activation = Literal["relu", "leaky_relu", "elu", "sigmoid", "tanh", "identity"]

ACTIVATIONS: dict[Activation, Callable[[jax.Array], jax.Array]] = {
    "relu": jax.nn.relu,
    "leaky_relu": functools.partial(jax.nn.leaky_relu, negative_slope=0.01),
    "elu": functools.partial(jax.nn.elu, alpha=0.1),
    "sigmoid": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "identity": lambda z: z,
}


def inverse_root(mean_square: jax.Array) -> jax.Array:
    # The epsilon is inside the root, so a blank input has a finite gradient.
    return jax.lax.rsqrt(mean_square + 1e-12)


def normalize(activities: jax.Array) -> jax.Array:
    """Scales each example to mean square 1, which hides its goodness from the next layer."""
    return activities * inverse_root(jnp.mean(activities**2, axis=-1, keepdims=True))
