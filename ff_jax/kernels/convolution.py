"""Convolutions. The plain form is `lax.conv_general_dilated`.

On a CPU, XLA has fast code for one layout only. Autodiff writes gradients in others, which XLA
rearranges only outside loops. Inside one, they run a hundred times slower.
"""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ff_jax.kernels import switch
from ff_jax.kernels.products import may_round

# With as few inputs as a first layer has, a sum of shifted copies is the quicker way.
_MOST_TERMS = 32


def convolution(
    images: jax.Array, kernel: jax.Array, *, bfloat16: bool, **options: Any
) -> jax.Array:
    """`lax.conv_general_dilated`, whose arguments `options` are."""
    if switch.tuned_for_cpu():
        return _channels_last(images, kernel, **options)
    if bfloat16 and not switch.on_cpu() and may_round(images, kernel, options):
        # cuDNN sums in float32, but gives bfloat16 for bfloat16.
        rounded = images.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
        options |= {"preferred_element_type": None}
        return lax.conv_general_dilated(*rounded, **options).astype(jnp.float32)
    return lax.conv_general_dilated(images, kernel, **options)


def _channels_last(
    images: jax.Array, kernel: jax.Array, *, dimension_numbers: Any, **options: Any
) -> jax.Array:
    (n, c, *sides), (outputs, inputs, *taps), (out_n, out_c, *out_sides) = dimension_numbers
    images, kernel = images.transpose(n, *sides, c), kernel.transpose(*taps, inputs, outputs)
    if (groups := options["batch_group_count"]) > 1:  # The gradient of a grouped kernel.
        by_group = images.reshape(groups, -1, *images.shape[1:])
        images = jnp.moveaxis(by_group, 0, -2).reshape(*by_group.shape[1:-1], -1)
        options |= {"batch_group_count": 1, "feature_group_count": groups}
    return _slide(images, kernel, options).transpose(np.argsort([out_n, *out_sides, out_c]))


def _slide(images: jax.Array, kernel: jax.Array, options: dict[str, Any]) -> jax.Array:
    """images [n, *sides, in], kernel [*taps, in, out] -> [n, *sides, out]"""
    spatial = tuple(range(1, images.ndim - 1))
    maps = (0, images.ndim - 1, *spatial)
    layout = lax.ConvDimensionNumbers(maps, (maps[1], maps[1] - 1, *range(len(spatial))), maps)
    slide: Any = functools.partial(lax.conv_general_dilated, dimension_numbers=layout, **options)
    result = jax.eval_shape(slide, images, kernel)
    steps = *options["window_strides"], *options["lhs_dilation"], *options["rhs_dilation"]
    if max(*steps, options["feature_group_count"]) > 1 or result.dtype != jnp.float32:
        return slide(images, kernel)
    margins = [(0, 0, 0), *((*ends, 0) for ends in options["padding"]), (0, 0, 0)]
    if math.prod(kernel.shape[:-1]) <= _MOST_TERMS:
        return _sum_of_copies(images, kernel, margins, result.shape)
    if math.prod(result.shape[:-1]) <= _MOST_TERMS:
        return _product_of_copies(images, kernel, margins).reshape(result.shape)
    return slide(images, kernel)


def _copies(images: jax.Array, margins: Any, shape: tuple[int, ...]) -> list[jax.Array]:
    """Each slice of that shape of the padded images, in order."""
    # Or XLA would read the middle copy from the unpadded images, in a loop ten times as slow.
    padded = lax.optimization_barrier(lax.pad(images, images.dtype.type(0), margins))
    starts = np.ndindex(*(np.subtract(padded.shape, shape) + 1))
    return [lax.slice(padded, start, np.add(start, shape).tolist()) for start in starts]


def _sum_of_copies(
    images: jax.Array, kernel: jax.Array, margins: Any, shape: tuple[int, ...]
) -> jax.Array:
    copies, rows = _copies(images, margins, (*shape[:-1], 1)), kernel.reshape(-1, shape[-1])
    return functools.reduce(jnp.add, map(jnp.multiply, copies, rows))


def _product_of_copies(images: jax.Array, kernel: jax.Array, margins: Any) -> jax.Array:
    """For that layer's gradient, in which the batch has taken the channels' place."""
    images, kernel = images.swapaxes(0, -1), jnp.moveaxis(kernel, -2, 0)
    copies = _copies(images, margins, (*kernel.shape[:-1], 1))
    products = jnp.tensordot(jnp.stack(copies)[..., 0], kernel, kernel.ndim - 1)
    return products.reshape(-1, images.shape[-1], kernel.shape[-1]).swapaxes(0, 1)
