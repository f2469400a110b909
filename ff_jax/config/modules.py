"""Saves a Flax module as its class's name and its plain fields, and reads it back.

Reading imports nothing, and can name only modules, types of numbers and functions of `jax.nn`.
"""

import dataclasses
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.core import FrozenDict

from ff_jax.config import values
from ff_jax.errors import InputError
from ff_jax.part import type_name

_FUNCTIONS = {name: value for name, value in vars(jax.nn).items() if callable(value)}
_DTYPES = ("float32", "bfloat16", "float16", "int32", "bool")


def to_tree(value: Any, path: str) -> Any:
    """A sequence that holds more than plain values becomes a section by number."""
    if isinstance(value, nn.Module):
        tree = {"type": _class_name(type(value), path)}
        for field in _fields(type(value)):
            if field.name == "type":
                raise InputError(f"{path}.type cannot be saved, as it names the class. Rename it.")
            child = getattr(value, field.name)
            if child is not field.default or _is_plain(child):
                tree[field.name] = to_tree(child, f"{path}.{field.name}")
        return tree
    if isinstance(value, np.generic) or _is_plain(value):
        return values.plain(value)
    if isinstance(value, tuple | list):
        return {str(i): to_tree(child, f"{path}.{i}") for i, child in enumerate(value)}
    if isinstance(value, Mapping) and all(isinstance(name, str) for name in value):
        return {"items": {name: to_tree(child, f"{path}.{name}") for name, child in value.items()}}
    if isinstance(value, type) and issubclass(value, _module_bases()):
        return {"class": _class_name(value, path)}
    if name := next((name for name, known in _FUNCTIONS.items() if known is value), None):
        return {"function": name}
    if isinstance(value, type | np.dtype) and jnp.dtype(value).name in _DTYPES:
        return {"dtype": jnp.dtype(value).name}
    raise InputError(
        f"{path} is a {type(value).__name__}, which cannot be saved. Give a number, text, a tuple, "
        "a module, a dtype or a function of jax.nn, or set it inside a module of your own."
    )


def from_tree(tree: Any, path: str) -> Any:
    if not isinstance(tree, Mapping):
        return values.plain(values.parse(tree) if isinstance(tree, values.Text) else tree)
    match tree:
        case {"type": name, **fields}:
            return _module(_find(name, f"{path}.type", (nn.Module,)), fields, path)
        case {"items": dict(items)}:
            return FrozenDict({k: from_tree(v, f"{path}.{k}") for k, v in items.items()})
        case {"class": name}:
            return _find(name, path, _module_bases())
        case {"function": str(name)} if name in _FUNCTIONS:
            return _FUNCTIONS[name]
        case {"dtype": name} if name in _DTYPES:
            return getattr(jnp, name)
    if set(tree) != set(numbers := list(map(str, range(len(tree))))):
        raise InputError(f"{path} has {', '.join(tree)}. Give it a type, or entries from 0 up.")
    return tuple(from_tree(tree[i], f"{path}.{i}") for i in numbers)


def layers(tree: Any, path: str) -> tuple[nn.Module, ...]:
    found = from_tree(tree, path)
    found = found if isinstance(found, tuple) else (found,)
    for i, module in enumerate(found):
        if not isinstance(module, nn.Module):
            raise InputError(f"{path}.{i}={module} is no Linen module. Give one, as nn.Dense(64).")
    return found


def loaded() -> dict[str, type]:
    """Every class of module by its name. Flax's own are also known as users import them."""
    classes = list(_subclasses(*_module_bases()))
    own = {f"flax.linen:{c.__name__}": c for c in classes if vars(nn).get(c.__name__) is c}
    return {type_name(cls): cls for cls in classes} | own


def _module(cls: Any, fields: dict[str, Any], path: str) -> nn.Module:
    known = {field.name: field for field in _fields(cls)}
    read = {}
    for name, value in fields.items():
        if name not in known:
            hint = values.suggest(name, known, f"{path}.")
            raise InputError(f"{path}.{name} is not a field of {cls.__name__}. {hint}")
        read[name] = from_tree(value, f"{path}.{name}")
        if values.is_checkable(annotation := known[name].type) and isinstance(value, values.Text):
            read[name] = values.checked(value, annotation, f"{path}.{name}", 1)
    try:
        module: nn.Module = cls(**read)
    except TypeError as error:
        raise InputError(f"{path}.type={cls.__name__} lacks a value: {error}.") from None
    return module


def _fields(cls: Any) -> list[dataclasses.Field[Any]]:
    return [f for f in dataclasses.fields(cls) if f.init and f.name not in ("parent", "name")]


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def _class_name(cls: type, path: str) -> str:
    if cls.__module__.startswith("flax.") and not hasattr(
        sys.modules[cls.__module__], cls.__name__
    ):
        raise InputError(
            f"{path} is a class that a Flax transform made, which cannot be saved. "
            "Apply the transform inside a module of your own."
        )
    return values.name_of(cls)


def _find(name: Any, path: str, bases: tuple[type, ...]) -> Any:
    cls = name.cls if isinstance(name, values.ClassName) else loaded().get(str(name))
    if cls and issubclass(cls, bases):
        return cls
    raise values.unknown_type(path, str(name), "Flax module", ("Dense", "Conv"))


def _module_bases() -> tuple[type, ...]:
    """NNX is never imported here: its latest release fails to import beside the latest JAX."""
    nnx = sys.modules.get("flax.nnx")
    return (nn.Module, nnx.Module) if nnx else (nn.Module,)


def _subclasses(*bases: Any) -> Iterator[type]:
    for base in bases:
        for cls in base.__subclasses__():
            yield cls
            yield from _subclasses(cls)
