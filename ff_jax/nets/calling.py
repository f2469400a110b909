"""Calls any Linen module in one way: on a batch, told whether it is training."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.core import unfreeze
from flax.errors import InvalidRngError

from ff_jax.errors import InputError
from ff_jax.nets.modules import Dense
from ff_jax.part import overrides

# A module's collections other than its weights, such as `batch_stats`.
Statistics = dict[str, Any]


class Signature(NamedTuple):
    output_shape: tuple[int, ...]
    weight_names: tuple[str, ...]
    always_draws: bool  # Whether it asks for random numbers even in prediction.


def init(module: nn.Module, key: jax.Array, shape: tuple[int, ...]) -> tuple[Any, Statistics]:
    with _mode(module, train=False) as flags:
        variables = module.init(key, _as_taken(module, jnp.zeros((1, *shape))), **flags)
    variables = nn.unbox(unfreeze(variables))
    return variables.pop("params", {}), variables


def train(
    module: nn.Module, variables: dict[str, Any], x: jax.Array, key: jax.Array
) -> tuple[jax.Array, Statistics]:
    """Flax gives the key of `params` to any stream that has none, so one serves all."""
    mutable = [name for name in variables if name != "params"]
    with _mode(module, train=True) as flags:
        y, statistics = module.apply(
            variables, _as_taken(module, x), rngs={"params": key}, mutable=mutable, **flags
        )
    return y, nn.unbox(unfreeze(statistics))


def predict(module: nn.Module, variables: dict[str, Any], x: jax.Array, draws: bool) -> Any:
    with _mode(module, train=False) as flags:
        if not draws:
            return module.apply(variables, _as_taken(module, x), **flags)
        # Each example gets the same draws, wherever it is in its batch.
        apply = functools.partial(module.apply, variables, rngs=jax.random.key(0), **flags)
        return jax.vmap(lambda one: apply(one[None])[0])(_as_taken(module, x))


@functools.cache
def signature(module: nn.Module, shape: tuple[int, ...], where: str) -> Signature:
    """Tries the module on shapes alone, and refuses one that cannot be a layer."""

    def trial(draws: bool) -> Any:
        key, x = jax.random.key(0), jnp.zeros((2, *shape))
        weights, statistics = init(module, key, shape)
        variables = {"params": weights, **statistics}
        return predict(module, variables, x, draws), train(module, variables, x, key)[0], weights

    culprit = f"{where}, a {type(module).__name__} on inputs of shape {shape},"
    try:
        try:
            (y, trained, weights), draws = jax.eval_shape(lambda: trial(False)), False
        except InvalidRngError:
            (y, trained, weights), draws = jax.eval_shape(lambda: trial(True)), True
    except Exception as error:  # A user's module can raise anything.
        reason = str(error).splitlines()[0].partition(" (https://")[0] if str(error) else ""
        raise InputError(f"{culprit} fails: {reason.rstrip('.') or repr(error)}.") from error
    is_batch = isinstance(y, jax.ShapeDtypeStruct) and y.shape[:1] == (2,)
    if not (is_batch and 2 <= y.ndim <= 4 and y.size and jnp.shape(trained) == y.shape):
        raise InputError(
            f"{culprit} gives {jax.tree.map(jnp.shape, y)} for a batch of 2. It must give one "
            "array, with a vector, a sequence or a map for each example."
        )
    return Signature(y.shape[1:], tuple(weights), draws)


def is_affine(module: nn.Module, shape: tuple[int, ...]) -> bool:
    """Whether it is x @ kernel + bias on flat inputs, and nothing else."""
    if isinstance(module, Dense):
        return not overrides(module, Dense) and module.inner_norm is None
    options = ("dtype", "precision", "dot_general", "dot_general_cls")
    is_dense = isinstance(module, nn.Dense) and not overrides(module, nn.Dense) and len(shape) != 2
    return is_dense and all(getattr(module, name) is None for name in options)


def _as_taken(module: nn.Module, x: jax.Array) -> jax.Array:
    """A bare `nn.Dense` on maps is meant to be fully connected, not to act on each pixel."""
    return x.reshape(len(x), -1) if isinstance(module, nn.Dense) and x.ndim == 4 else x


@contextlib.contextmanager
def _mode(module: nn.Module, train: bool) -> Iterator[dict[str, Any]]:
    """Yields the module's keyword arguments, and sets Flax's own flags where they are left open."""

    def fill(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        if context.method_name == "__call__" and len(args) == 1:
            for flag in ("use_running_average", "deterministic"):
                if vars(context.module).get(flag, False) is None and _names(context.module, flag):
                    kwargs = {flag: not train} | kwargs
        return call(*args, **kwargs)

    with nn.intercept_methods(fill):
        yield {"train": train} if _names(module, "train") else {}


def _names(module: nn.Module, argument: str) -> bool:
    cls = vars(module).get("nnx_class", type(module))  # Flax's bridge hands arguments on.
    return argument in inspect.signature(cls.__call__).parameters
