"""Passes over a traced function that leave out work. The plain form is the function as traced."""

from collections.abc import Hashable, Iterator
from typing import Any

import jax
import numpy as np
from jax.extend import core

from ff_jax.kernels import switch


def without_repeats(jaxpr: core.Jaxpr) -> core.Jaxpr:
    """Computes equal values once, such as a prediction that hard negatives and a readout share.

    XLA would, but it first lifts their constants out of the loop, where they no longer look equal.
    """
    first, same, kept = dict[Hashable, Any](), dict[int, Any](), []
    for equation in jaxpr.eqns:
        equation = equation.replace(invars=[same.get(id(each), each) for each in equation.invars])
        earlier = first.setdefault(_identity(equation), equation)
        if earlier is equation or equation.effects:
            kept.append(equation)
        else:
            same.update(zip(map(id, equation.outvars), earlier.outvars, strict=True))
    return jaxpr.replace(eqns=kept, outvars=[same.get(id(each), each) for each in jaxpr.outvars])


def _identity(equation: core.JaxprEqn) -> Hashable:
    operands = [
        (each.aval, np.asarray(each.val).tobytes()) if isinstance(each, core.Literal) else id(each)
        for each in equation.invars
    ]
    unused = [isinstance(each, core.DropVar) for each in equation.outvars]
    return equation.primitive, *equation.params.items(), *operands, *unused


def without_pads(equations: list[core.JaxprEqn]) -> Iterator[core.JaxprEqn]:
    """Autodiff pads the gradient of a matrix's first rows to add it. This adds it in place."""
    unpadded = {id(each.outvars[0]): each.invars[0] for each in equations if _appends_zeros(each)}
    for equation in equations:
        if equation.primitive is core.primitives.add_jaxvals_p and switch.tuned_for_cpu():
            whole, padded = sorted(equation.invars, key=lambda each: id(each) in unpadded)
            if id(padded) in unpadded:
                operands = [whole, unpadded[id(padded)]]
                equation = call_of(_add_to_first_rows, equation.replace(invars=operands))
        yield equation


def _appends_zeros(equation: core.JaxprEqn) -> bool:
    if equation.primitive is not core.primitives.pad_p:
        return False
    match equation.params["padding_config"], equation.invars[1]:
        case [(0, after, 0), (0, 0, 0)], core.Literal(val=fill):
            return bool(after > 0 and fill == 0)
    return False


def _add_to_first_rows(whole: jax.Array, rows: jax.Array) -> jax.Array:
    added = jax.lax.dynamic_update_slice(whole, whole[: len(rows)] + rows, (0, 0))
    return jax.lax.optimization_barrier(added)  # Fused with a reshape, it would copy the whole.


def call_of(form: Any, original: core.JaxprEqn) -> core.JaxprEqn:
    """One call of `form`, in the place of `original`."""
    jitted = jax.jit(lambda *operands: form(*operands), inline=False)
    (equation,) = jax.make_jaxpr(jitted)(*(operand.aval for operand in original.invars)).eqns
    return equation.replace(invars=original.invars, outvars=original.outvars)
