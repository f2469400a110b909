"""Swaps the products and convolutions of a traced function for quicker forms of the same values.

It runs after differentiation and reaches inside any module, so layers and rules stay plain JAX.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax.extend import core

from ff_jax.kernels import convolution, passes, products, switch


def call[T](function: Callable[[], T], bfloat16: bool) -> T:
    """function(), with operands rounded to bfloat16 if asked."""
    forms: dict[Any, Any] = {
        core.primitives.dot_general_p: products.product,
        core.primitives.conv_general_dilated_p: convolution.convolution,
    }
    return _call(function, {k: functools.partial(v, bfloat16=bfloat16) for k, v in forms.items()})


def call_elementwise[T](function: Callable[[], T]) -> T:
    """The same for an optimiser's arithmetic, whose divisors are never so small as to overflow."""
    return _call(function, {core.primitives.div_p: products.quotient})


def _call[T](function: Callable[[], T], forms: dict[Any, Any]) -> T:
    def rewritten(value: Any) -> Any:
        if type(value) is tuple:  # The branches of a condition.
            return tuple(map(rewritten, value))
        if not isinstance(value, core.Jaxpr):
            return value
        return value.replace(eqns=list(map(replaced, passes.without_pads(value.eqns))))

    def replaced(equation: core.JaxprEqn) -> core.JaxprEqn:
        if form := forms.get(equation.primitive):
            return passes.call_of(functools.partial(form, **equation.params), equation)
        if next(iter(core.jaxprs_in_params(equation.params)), None):
            return equation.replace(params={k: rewritten(v) for k, v in equation.params.items()})
        return equation

    jaxpr, shapes = jax.make_jaxpr(function, return_shape=True)()
    if not switch.plain.value:
        jaxpr = passes.without_repeats(jaxpr)
    result: T = jax.tree.unflatten(
        jax.tree.structure(shapes), core.jaxpr_as_fun(rewritten(jaxpr))()
    )
    return result
