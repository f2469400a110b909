"""Convolution, and its gradient in the one layout that XLA runs fast on a CPU.

Autodiff writes the gradient in other layouts. XLA rearranges those only outside loops, and inside
one falls back on code that is about 45 times slower.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Pair = tuple[jax.Array, jax.Array]

# With as few inputs as a first layer has, a sum of shifted copies is the quicker way.
_MOST_TERMS = 32


def convolve(images: jax.Array, kernel: jax.Array) -> jax.Array:
    """images [n, height, width, in], kernel [odd, odd, in, out] -> [n, height, width, out]."""
    return lax.platform_dependent(images, kernel, cpu=_on_cpu, default=_same_size)


def _slide(images: jax.Array, kernel: jax.Array, margin: int) -> jax.Array:
    padding, layout = [(margin, margin)] * 2, ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(images, kernel, (1, 1), padding, dimension_numbers=layout)


def _same_size(images: jax.Array, kernel: jax.Array) -> jax.Array:
    return _slide(images, kernel, len(kernel) // 2)


def _has_few_terms(kernel: jax.Array) -> bool:
    return math.prod(kernel.shape[:3]) <= _MOST_TERMS


def _shifted_copies(images: jax.Array, size: int) -> list[jax.Array]:
    """The inputs [n, height, width] that meet each of a kernel's rows, in order."""
    _, height, width, inputs = images.shape
    margins = [(0, 0), *[(size // 2, size // 2)] * 2, (0, 0)]
    # Or XLA would read the middle copy from the unpadded images, in a loop ten times as slow.
    padded = lax.optimization_barrier(jnp.pad(images, margins))
    places = np.ndindex(size, size, inputs)
    return [padded[:, i : i + height, j : j + width, channel] for i, j, channel in places]


def _forward(images: jax.Array, kernel: jax.Array) -> jax.Array:
    if not _has_few_terms(kernel):
        return _same_size(images, kernel)
    pairs = zip(
        _shifted_copies(images, len(kernel)), kernel.reshape(-1, kernel.shape[3]), strict=True
    )
    return functools.reduce(jnp.add, (copy[..., None] * row for copy, row in pairs))


def _backward(saved: Pair, cotangent: jax.Array) -> Pair:
    images, kernel = saved
    for_images = _same_size(cotangent, kernel[::-1, ::-1].swapaxes(2, 3))
    if _has_few_terms(kernel):
        copies = jnp.stack(_shifted_copies(images, len(kernel)))
        return for_images, jnp.tensordot(copies, cotangent, 3).reshape(kernel.shape)
    # The batch takes the channels' place, and the cotangent the kernel's.
    for_kernel = _slide(images.swapaxes(0, 3), cotangent.transpose(1, 2, 0, 3), len(kernel) // 2)
    return for_images, for_kernel.transpose(1, 2, 0, 3)


_on_cpu = jax.custom_vjp(_forward)
_on_cpu.defvjp(lambda *operands: (_forward(*operands), operands), _backward)
