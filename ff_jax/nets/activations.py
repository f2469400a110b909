"""Activation functions: those of `jax.nn`, by name."""

import functools
from collections.abc import Callable
from typing import Literal

import jax

Activation = Literal[
    "relu", "leaky_relu", "elu", "sigmoid", "tanh", "identity", "celu", "gelu", "hard_sigmoid",
    "hard_silu", "hard_swish", "hard_tanh", "log_sigmoid", "mish", "relu6", "selu", "silu",
    "soft_sign", "softplus", "sparse_plus", "sparse_sigmoid", "squareplus", "swish",
    "softmax", "log_softmax", "standardize", "glu",
]  # fmt: skip

# These act on all the channels at a position together.
ACROSS_CHANNELS = ("softmax", "log_softmax", "standardize", "glu")


def activation(name: Activation) -> Callable[[jax.Array], jax.Array]:
    """ELU has the original XOR net's alpha. For JAX's, use `celu`, which is the same function."""
    return functools.partial(jax.nn.elu, alpha=0.1) if name == "elu" else getattr(jax.nn, name)
