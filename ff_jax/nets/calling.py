"""Calls any Linen module in one way: on a batch, told whether it is training."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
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


class Signature(NamedTuple):
    output_shape: tuple[int, ...]
    weight_names: tuple[str, ...]


def init(module: nn.Module, key: jax.Array, x: jax.Array) -> tuple[Any, Statistics]:
    with _mode(module, train=False) as flags:
        variables = module.init(_streams(key), _as_taken(module, x), **flags)
    variables = nn.unbox(unfreeze(variables))
    return variables.pop("params", {}), variables


def train(
    module: nn.Module, variables: dict[str, Any], x: jax.Array, key: jax.Array
) -> tuple[jax.Array, Statistics]:
    mutable = [name for name in variables if name != "params"]
    with _mode(module, train=True) as flags:
        y, statistics = module.apply(
            variables, _as_taken(module, x), rngs=_streams(key), mutable=mutable, **flags
        )
    return y, nn.unbox(unfreeze(statistics))


def predict(module: nn.Module, variables: dict[str, Any], x: jax.Array) -> Any:
    """Runs each example by itself and with the same draws, so that none can depend on its batch."""
    with _mode(module, train=False) as flags:
        if type(module) in (Dense, Conv, nn.Dense, nn.Conv):  # These are known not to.
            return module.apply(variables, _as_taken(module, x), **flags)
        rngs = _streams(jax.random.key(0))
        apply = functools.partial(module.apply, variables, rngs=rngs, **flags)
        return jax.vmap(lambda one: apply(one[None])[0])(_as_taken(module, x))


@functools.cache
def signature(module: nn.Module, shape: tuple[int, ...], where: str) -> Signature:
    """Tries the module on shapes alone, and refuses one that cannot be a layer."""

    def trial() -> Any:
        key, x = jax.random.key(0), jnp.zeros((_TRIAL_BATCH, *shape))
        with nn.intercept_methods(_refuse_missing_axes):
            weights, before = init(module, key, x)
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


@contextlib.contextmanager
def _mode(module: nn.Module, train: bool) -> Iterator[dict[str, Any]]:
    """Yields the module's keyword arguments, and sets Flax's own flags where they are left open."""

    def call_nnx(inner: Any, x: jax.Array, **flags: Any) -> Any:
        (inner.train if train else inner.eval)()
        return inner(x, **flags)

    def fill(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        if context.method_name == "__call__" and len(args) == 1:
            for flag in ("use_running_average", "deterministic"):
                if vars(context.module).get(flag, False) is None and _names(context.module, flag):
                    kwargs = {flag: not train} | kwargs
            if isinstance(context.module.parent, nn.Sequential) and _names(context.module, "train"):
                kwargs = {"train": train} | kwargs
            if "nnx_class" in vars(context.module):
                kwargs = {"nnx_method": call_nnx} | kwargs
        return call(*args, **kwargs)

    with nn.intercept_methods(fill):
        yield {"train": train} if _names(module, "train") else {}


def _names(module: nn.Module, argument: str) -> bool:
    cls = vars(module).get("nnx_class", type(module))  # Flax's bridge hands arguments on.
    return argument in inspect.signature(cls.__call__).parameters
