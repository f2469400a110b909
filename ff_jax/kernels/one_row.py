"""Holds each array as one long row while an optimiser works on it. The plain form is its shape.

On a CPU, XLA vectorises along the last axis and takes what is left of each row one value at a time.
At width 125, that is as much work again. A reshape moves no data, and no rule sees one.
"""

from typing import Any

import jax
from jax import lax


def flattened(tree: Any) -> Any:
    """A matrix stays one, as weight decay goes by the number of axes."""
    return jax.tree.map(lambda array: array.reshape(1, -1) if array.ndim > 1 else array, tree)


def kept_flat(tree: Any) -> Any:
    """The same for new values, whose reshape XLA would move past the arithmetic that follows."""
    return jax.tree.map(lax.optimization_barrier, flattened(tree))


def shaped_like(model: Any, tree: Any) -> Any:
    return jax.tree.map(lambda old, new: new.reshape(old.shape), model, tree)
