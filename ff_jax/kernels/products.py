"""Matrix products. The plain form is `lax.dot_general`."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from ff_jax.kernels import switch

_FEW_ROWS, _MANY_TERMS = 32, 256


def product(left: jax.Array, right: jax.Array, *, bfloat16: bool, **options: Any) -> jax.Array:
    """`lax.dot_general`, whose arguments `options` are."""
    (left_axes, right_axes), (batch_axes, _) = options["dimension_numbers"]
    rounds = bfloat16 and may_round(left, right, options)
    is_plain = batch_axes or {left.dtype.name, right.dtype.name} != {"float32"}
    if switch.on_cpu() and (is_plain or not (rounds or switch.tuned_for_cpu())):
        return lax.dot_general(left, right, **options)
    if not switch.on_cpu():
        if rounds:
            # Not the algorithm BF16_BF16_F32, which does not compile for a T4.
            left, right = left.astype(jnp.bfloat16), right.astype(jnp.bfloat16)
            options |= {"preferred_element_type": jnp.float32}
        return lax.dot_general(left, right, **options)
    if rounds and switch.LACKS_AVX_512:  # The same values. Such a CPU only emulates bfloat16.
        left, right = lax.reduce_precision(left, 8, 7), lax.reduce_precision(right, 8, 7)
        rounds = False
    if left_axes == right_axes and 0 in left_axes:
        # A kernel's gradient, which autodiff computes transposed and then transposes back.
        swapped = _on_cpu(right, right_axes, left, left_axes, rounds)
        kept = right.ndim - len(right_axes)
        return swapped.transpose(*range(kept, swapped.ndim), *range(kept))
    return _on_cpu(left, left_axes, right, right_axes, rounds)


def may_round(left: jax.Array, right: jax.Array, options: dict[str, Any]) -> bool:
    """A module that names a precision or a type of its own keeps it."""
    is_default = options["precision"] in (None, (lax.Precision.DEFAULT,) * 2)
    return is_default and left.dtype == right.dtype == jnp.float32


def _on_cpu(
    left: jax.Array, left_axes: Any, right: jax.Array, right_axes: Any, rounds: bool
) -> jax.Array:
    rows = jnp.moveaxis(left, left_axes, range(-len(left_axes), 0))
    columns = jnp.moveaxis(right, right_axes, range(len(right_axes)))
    outer, inner = rows.shape[: rows.ndim - len(left_axes)], columns.shape[len(right_axes) :]
    terms = math.prod(columns.shape[: len(right_axes)])
    columns, shape = columns.reshape(terms, math.prod(inner)), (*outer, *inner)
    if tuple(left_axes) == tuple(range(len(left_axes))) and not rounds:
        flipped = left.reshape(terms, math.prod(outer))
        return lax.dot_general(flipped, columns, (((0,), (0,)), ((), ()))).reshape(shape)
    rows = rows.reshape(math.prod(outer), terms)
    if rounds:
        if 0 in left_axes:  # XLA multiplies in bfloat16 only once the transpose is done.
            rows = lax.optimization_barrier(rows.ravel()).reshape(rows.shape)
        rows, columns = rows.astype(jnp.bfloat16), columns.astype(jnp.bfloat16)
    elif len(rows) <= _FEW_ROWS and terms >= _MANY_TERMS:
        # Repacking the kernel is then most of the work. In bands, that takes a third less time.
        bands = math.gcd(terms, 8)
        banded = rows.reshape(len(rows), bands, -1), columns.reshape(bands, -1, columns.shape[1])
        return jnp.einsum("rbt,btc->brc", *banded).sum(0).reshape(shape)
    return jnp.matmul(rows, columns, preferred_element_type=jnp.float32).reshape(shape)


def quotient(left: jax.Array, right: jax.Array) -> jax.Array:
    """`lax.div`. By one number, as in Adam's corrections, it is quicker as a product."""
    is_scaling = left.ndim and not right.ndim and jnp.issubdtype(left.dtype, jnp.floating)
    return left * (1 / right) if is_scaling else lax.div(left, right)
