"""Sums over units for every pair of an example and a label, without storing each pair's units.

On a CPU, XLA stores all the terms of a long sum before it adds them. It fuses and vectorises a sum
of slices, in half the time or less.
"""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from ff_jax.kernels import switch

Elementwise = Callable[..., jax.Array]
Pair = tuple[jax.Array, jax.Array]

_MOST_SLICES = 32
# Whole vector registers, and over 32: XLA would fuse a shorter sum with the slices, unvectorised.
_LANES, _SHORTEST_SLICE = 16, 48


def pair_sums(term: Elementwise, z: jax.Array, labels: jax.Array, training: bool) -> jax.Array:
    """sum(term(z[i] + labels[c])): z [batch, units], labels [classes, units] -> [batch, classes]"""
    if not switch.tuned_for_cpu():
        return term(z[:, None] + labels).sum(2)
    # A gradient written by hand rules out `jvp`, so prediction does without.
    return (_with_gradient if training else _in_slices)(term, z, labels)


def _in_slices(term: Elementwise, z: jax.Array, labels: jax.Array) -> jax.Array:
    return _sum_along(2, lambda z, labels: term(z + labels), z[:, None], labels[None])


def _forward(term: Elementwise, z: jax.Array, labels: jax.Array) -> tuple[jax.Array, Pair]:
    return _in_slices(term, z, labels), (z, labels)


def _backward(term: Elementwise, saved: Pair, cotangent: jax.Array) -> Pair:
    def pulled_back(z: jax.Array, labels: jax.Array, cotangent: jax.Array) -> jax.Array:
        terms, pull_back = jax.vjp(term, z + labels)
        return pull_back(jnp.broadcast_to(cotangent, terms.shape))[0]

    z, labels = saved
    operands = z[:, None], labels[None], cotangent[..., None]
    return _sum_along(1, pulled_back, *operands), _sum_along(0, pulled_back, *operands)


def _sum_along(axis: int, function: Elementwise, *operands: jax.Array) -> jax.Array:
    """function(*operands).sum(axis), for operands that broadcast together."""
    size = max(operand.shape[axis] for operand in operands)
    length = math.ceil(size / _MOST_SLICES)
    if length > 1:
        length = max(_SHORTEST_SLICE, length + -length % _LANES)

    def terms(start: int, stop: int) -> jax.Array:
        cut = functools.partial(lax.slice_in_dim, start_index=start, limit_index=stop, axis=axis)
        return function(*(cut(each) if each.shape[axis] == size else each for each in operands))

    whole = size - size % length
    rest = terms(whole, size).sum(axis)
    slices = [terms(start, start + length) for start in range(0, whole, length)]
    return rest + functools.reduce(jnp.add, slices).sum(axis) if slices else rest


_with_gradient = jax.custom_vjp(_in_slices, nondiff_argnums=(0,))
_with_gradient.defvjp(_forward, _backward)
