"""Keeps a large intermediate array in a CPU's cache, by making it a few rows at a time."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

_MOST_VALUES_WHOLE = 2**22  # Up to here, sharing the whole between two cores is quicker.
_VALUES_A_PIECE = 2**18


def in_cache_sized_pieces(
    function: Callable[[Any, jax.Array], jax.Array], shared: Any, x: jax.Array, values_per_row: int
) -> jax.Array:
    """function(shared, x), for a function of each row of x [batch, n] by itself."""
    if len(x) * values_per_row <= _MOST_VALUES_WHOLE:
        return function(shared, x)
    pieces = math.ceil(len(x) / max(_VALUES_A_PIECE // values_per_row, 1))

    def piecewise(shared: Any, x: jax.Array) -> jax.Array:
        # Each piece takes rows from all over the batch, so a split batch stays split.
        padded = jnp.pad(x, [(0, -len(x) % pieces), (0, 0)])
        strided = padded.reshape(-1, pieces, x.shape[1]).swapaxes(0, 1)
        results = _map(function, shared, strided)
        return results.swapaxes(0, 1).reshape(len(padded), -1)[: len(x)]

    return lax.platform_dependent(shared, x, cpu=piecewise, default=function)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _map(function: Callable[..., jax.Array], shared: Any, pieces: jax.Array) -> jax.Array:
    return lax.map(functools.partial(function, shared), pieces)


def _forward(function: Callable[..., jax.Array], *arguments: Any) -> tuple[jax.Array, Any]:
    return _map(function, *arguments), arguments


def _backward(function: Callable[..., jax.Array], arguments: Any, cotangents: jax.Array) -> Any:
    # Each piece's gradient overwrites it. XLA would set aside every layer's new array at the start.
    shared, pieces = arguments

    def pull_back(i: jax.Array, carry: Any) -> Any:
        total, pieces, piece = carry
        of_shared, of_piece = jax.vjp(function, shared, piece)[1](cotangents[i])
        pieces = pieces.at[i].set(of_piece)
        # Reading after the write lets XLA write in place, with no copy of all the pieces.
        return jax.tree.map(jnp.add, total, of_shared), pieces, pieces[(i + 1) % len(pieces)]

    start = jax.tree.map(jnp.zeros_like, shared), pieces, pieces[0]
    return lax.fori_loop(0, len(pieces), pull_back, start)[:2]


_map.defvjp(_forward, _backward)
