"""Reduces maps [n, height, width, channels] over windows that tile them.

The windows at the bottom and the right may hang over, and count only what they cover.
"""

import jax
import jax.numpy as jnp
import numpy as np

Window = tuple[int, int]


def window_max(maps: jax.Array, window: Window) -> jax.Array:
    return _tiled(maps, window, -jnp.inf).max((2, 4))


def window_mean(maps: jax.Array, window: Window) -> jax.Array:
    rows, columns = (
        np.minimum(side, size - np.arange(0, size, side))
        for size, side in zip(maps.shape[1:3], window, strict=True)
    )
    shares = 1 / np.outer(rows, columns)[..., None]
    return _tiled(maps, window, 0).sum((2, 4)) * shares.astype(np.float32)


def _tiled(maps: jax.Array, window: Window, fill: float) -> jax.Array:
    (count, height, width, channels), (rows, columns) = maps.shape, window
    overhang = [(0, 0), (0, -height % rows), (0, -width % columns), (0, 0)]
    padded = jnp.pad(maps, overhang, constant_values=fill)
    return padded.reshape(count, -1, rows, padded.shape[2] // columns, columns, channels)
