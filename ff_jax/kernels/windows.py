"""Reduces maps [n, height, width, channels] over windows that tile them.

The windows at the bottom and the right may hang over, and count only what they cover.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from ff_jax.kernels import switch

Window = tuple[int, int]
Arrays = tuple[jax.Array]

_MOST_SLICES = 8


def window_max(maps: jax.Array, window: Window) -> jax.Array:
    tiles = _tiled(maps, window, -jnp.inf)
    return _max(tiles) if _joins_slices(window) else tiles.max((2, 4))


def window_mean(maps: jax.Array, window: Window) -> jax.Array:
    rows, columns = (
        np.minimum(side, size - np.arange(0, size, side))
        for size, side in zip(maps.shape[1:3], window, strict=True)
    )
    shares = 1 / np.outer(rows, columns)[..., None]
    tiles = _tiled(maps, window, 0)
    return (_sum(tiles) if _joins_slices(window) else tiles.sum((2, 4))) * shares.astype(np.float32)


def _joins_slices(window: Window) -> bool:
    return switch.tuned_for_cpu() and max(window) <= _MOST_SLICES


def _tiled(maps: jax.Array, window: Window, fill: float) -> jax.Array:
    (count, height, width, channels), (rows, columns) = maps.shape, window
    overhang = [(0, 0), (0, -height % rows), (0, -width % columns), (0, 0)]
    padded = jnp.pad(maps, overhang, constant_values=fill)
    return padded.reshape(count, -1, rows, padded.shape[2] // columns, columns, channels)


def _fold(join: Callable[..., jax.Array], tiles: jax.Array) -> jax.Array:
    """Joins slices, which XLA fuses and vectorises on a CPU. It does neither to a reduction."""
    for axis in (2, 3):
        tiles = functools.reduce(join, jnp.unstack(tiles, axis=axis))
    return tiles


@jax.custom_jvp
def _sum(tiles: jax.Array) -> jax.Array:
    return _fold(jnp.add, tiles)


@jax.custom_jvp
def _max(tiles: jax.Array) -> jax.Array:
    return _fold(jnp.maximum, tiles)


# The gradients are the reductions' own: one broadcast, where each slice would need a pad.
@_sum.defjvp
def _sum_jvp(primals: Arrays, tangents: Arrays) -> tuple[jax.Array, jax.Array]:
    return _sum(*primals), tangents[0].sum((2, 4))


@_max.defjvp
def _max_jvp(primals: Arrays, tangents: Arrays) -> tuple[jax.Array, jax.Array]:
    greatest = _max(*primals)
    ties = (primals[0] == greatest[:, :, None, :, None]).astype(greatest.dtype)
    return greatest, (ties * tangents[0]).sum((2, 4)) / _sum(ties)
