"""Calls any Linen module in one way: on a batch, told whether it is training."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.core import unfreeze
from flax.errors import ModifyScopeVariableError

from ff_jax.errors import InputError
from ff_jax.nets.modules import Conv, Dense
from ff_jax.part import overrides

# A module's collections other than its weights, such as `batch_stats`.
Statistics = dict[str, Any]

# A size that no other axis is likely to have.
_TRIAL_BATCH = 1009
# The arguments by which modules hear whether they train, each with its value in training.
_FLAGS = {"train": True, "training": True, "is_training": True}
_FLAGS |= {"deterministic": False, "use_running_average": False}


class Signature(NamedTuple):
    output_shape: tuple[int, ...]
    weight_names: tuple[str, ...]


def init(module: nn.Module, key: jax.Array, x: jax.Array) -> tuple[Any, Statistics]:
    with _mode(train=False):
        variables = module.init(_streams(key), _as_taken(module, x))
    variables = nn.unbox(unfreeze(variables))
    return variables.pop("params", {}), variables


def train(
    module: nn.Module, variables: dict[str, Any], x: jax.Array, key: jax.Array
) -> tuple[jax.Array, Statistics]:
    mutable = [name for name in variables if name != "params"]
    with _mode(train=True):
        y, statistics = module.apply(
            variables, _as_taken(module, x), rngs=_streams(key), mutable=mutable
        )
    return y, nn.unbox(unfreeze(statistics))


def predict(module: nn.Module, variables: dict[str, Any], x: jax.Array) -> Any:
    """Runs each example by itself and with the same draws, so that none can depend on its batch."""
    with _mode(train=False):
        if type(module) in (Dense, Conv, nn.Dense, nn.Conv):  # These are known not to.
            return module.apply(variables, _as_taken(module, x))
        apply = functools.partial(module.apply, variables, rngs=_streams(jax.random.key(0)))
        return jax.vmap(lambda one: apply(one[None])[0])(_as_taken(module, x))


@functools.cache
def signature(module: nn.Module, shape: tuple[int, ...], where: str) -> Signature:
    """Tries the module on shapes alone, and refuses one that cannot be a layer."""

    def trial() -> Any:
        key, x = jax.random.key(0), jnp.zeros((_TRIAL_BATCH, *shape))
        with nn.intercept_methods(_refuse_missing_axes):
            weights, before = init(module, key, x)
        if types := {str(each.dtype) for each in jax.tree.leaves(weights)} - {"float32"}:
            raise InputError(f"It has a weight of type {min(types)}. Keep `params` in float32")
        variables = {"params": weights, **before}
        y, after = train(module, variables, x, key)
        _check_output(y)
        if jax.tree.map(jnp.shape, after) != jax.tree.map(jnp.shape, before):
            raise InputError(
                f"Its state ({', '.join(before)}) changes shape with a call. Give it a fixed shape"
            )
        try:
            predicted = predict(module, variables, x)
        except ModifyScopeVariableError:
            raise InputError("It changes its state in prediction. Do so only if `train`") from None
        if predicted.shape != y.shape:
            raise InputError("Its output changes shape with the batch or `train`. Keep one shape")
        return y, weights

    try:
        y, weights = jax.eval_shape(trial)
    except Exception as error:  # A user's module can raise anything.
        reason = str(error).splitlines()[0].partition(" (https://")[0] if str(error) else ""
        raise InputError(
            f"{where}, a {type(module).__name__} on inputs of shape {shape}, fails: "
            f"{reason.rstrip('.') or repr(error)}."
        ) from error
    return Signature(y.shape[1:], tuple(weights))


def _check_output(y: Any) -> None:
    if not (isinstance(y, jax.Array) and 2 <= y.ndim <= 4 and len(y) == _TRIAL_BATCH and y.size):
        raise InputError(
            f"It gives {jax.tree.map(jnp.shape, y)} for a batch of {_TRIAL_BATCH}. Give one array, "
            "with a vector, a sequence or a map for each example"
        )


def _refuse_missing_axes(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
    """Short of an axis, these modules would take the batch for one example's rows or steps."""
    module, needed = context.module, 0
    if isinstance(module, nn.Conv | nn.ConvTranspose | nn.ConvLocal):
        needed = np.size(module.kernel_size) + 1
    elif isinstance(module, nn.MultiHeadDotProductAttention | nn.RNN):
        needed = 2
    shape = jnp.shape(args[0]) if needed and args and context.method_name == "__call__" else ()
    if shape[:1] == (_TRIAL_BATCH,) and len(shape) <= needed:
        raise InputError(
            f"{type(module).__name__} needs {needed} axes for each example, and gets "
            f"{shape[1:]}. Reshape its input"
        )
    return call(*args, **kwargs)


def is_affine(module: nn.Module, shape: tuple[int, ...]) -> bool:
    """Whether it is x @ kernel + bias on flat inputs, and nothing else."""
    if isinstance(module, Dense):
        return not overrides(module, Dense) and module.inner_norm is None
    options = ("dtype", "precision", "dot_general", "dot_general_cls")
    is_dense = isinstance(module, nn.Dense) and not overrides(module, nn.Dense) and len(shape) != 2
    return is_dense and all(getattr(module, name) is None for name in options)


def _streams(key: jax.Array) -> dict[str, jax.Array]:
    """Any other stream draws from `params` in Linen, and from `default` in NNX."""
    return {"params": key, "default": key}


def _as_taken(module: nn.Module, x: jax.Array) -> jax.Array:
    """A bare `nn.Dense` on maps is meant to be fully connected, not to act on each pixel."""
    return x.reshape(len(x), -1) if isinstance(module, nn.Dense) and x.ndim == 4 else x


def _mode(train: bool) -> contextlib.AbstractContextManager[None]:
    """Passes the flags that no code of the user's passes, and those left open as fields."""

    def call_nnx(inner: Any, x: jax.Array, **flags: Any) -> Any:
        (inner.train if train else inner.eval)()
        return inner(x, **flags)

    def fill(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        if context.method_name != "__call__" or len(args) != 1:
            return call(*args, **kwargs)
        fields, parent = vars(context.module), context.module.parent
        has_no_caller = not isinstance(parent, nn.Module) or isinstance(parent, nn.Sequential)
        method = context.orig_method
        if "nnx_class" in fields:  # Flax's bridge hands arguments on.
            method, kwargs = fields["nnx_class"].__call__, {"nnx_method": call_nnx} | kwargs
        for name in _FLAGS.keys() & inspect.signature(method).parameters.keys():
            if fields.get(name) is None and (name in fields or has_no_caller):
                kwargs.setdefault(name, _FLAGS[name] == train)
        return call(*args, **kwargs)

    return nn.intercept_methods(fill)
