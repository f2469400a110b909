"""Turns parts into nested dictionaries, and checked dictionaries back into parts."""

import dataclasses
import types
import typing
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
from ml_collections import ConfigDict

from ff_jax.config import modules, user_code, values
from ff_jax.config.schema import Config
from ff_jax.config.values import suggest
from ff_jax.errors import InputError
from ff_jax.part import REGISTRY, Part, field_types, is_built_in, type_name
from ff_jax.rules.rule import Rule

Tree = dict[str, Any]

_MODULES = tuple[nn.Module, ...]


def to_config(config: Config) -> ConfigDict:
    """Returns a locked ConfigDict of every field, for a config file's `get_config`."""
    user_code.refuse_namesakes(config)
    return ConfigDict(to_tree(config), type_safe=False).lock()


def pick(variant: str, **variants: Config) -> ConfigDict:
    """`to_config` of the variant that `--config=FILE.py:variant` names."""
    if variant not in variants:
        raise InputError(f"{variant} is no variant of this config. {suggest(variant, variants)}")
    return to_config(variants[variant])


def to_tree(value: Any, declared: Any = Config, path: str = "") -> Any:
    """A section gets a `type` unless it is just the class that its field declares."""
    prefix = f"{path}." if path else ""
    if isinstance(value, Part):
        cls = type(value)
        fields = {n: to_tree(getattr(value, n), t, prefix + n) for n, t in field_types(cls).items()}
        return fields if cls is declared else {"type": values.name_of(cls), **fields}
    if isinstance(value, dict | ConfigDict):
        return {name: to_tree(child, None, prefix + name) for name, child in value.items()}
    entries = value if isinstance(value, tuple | list) else [value]
    if declared == _MODULES or any(isinstance(entry, nn.Module) for entry in entries):
        return modules.to_tree(value, path)
    return value


def from_tree(tree: Tree) -> Config:
    config: Config = _read_section(tree, Config, "", None)
    return config


def flatten(tree: Tree, prefix: str = "") -> dict[str, Any]:
    """Every plain value by its dotted path."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        is_section = isinstance(value, dict)
        flat |= flatten(value, f"{prefix}{name}.") if is_section else {prefix + name: value}
    return flat


def at(tree: Any, path: str, absent: Any = None) -> Any:
    """The value or the section at a dotted path."""
    for name in path.split("."):
        if not isinstance(tree, dict) or name not in tree:
            return absent
        tree = tree[name]
    return tree


def holds_part(annotation: Any) -> bool:
    return _is_part(annotation) or any(map(_is_part, typing.get_args(annotation)))


def _read(value: Any, annotation: Any, path: str, default: Any) -> Any:
    if annotation == _MODULES:
        return modules.layers(value, path)
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    options = arguments if origin in (typing.Union, types.UnionType) else (annotation,)
    if _is_part(options[0]):
        if types.NoneType in options and _is_off(value):
            return None
        return _read_section(value, options[0], path, default)
    if origin is dict and _is_part(arguments[1]):
        if not isinstance(value, Mapping):
            raise InputError(f"{path}={value} is not a section by name. Set {path}.NAME.type.")
        return {
            name: _read_section(child, arguments[1], f"{path}.{name}", None)
            for name, child in value.items()
            if not _is_off(child)
        }
    if isinstance(value, dict) and value:
        raise InputError(f"{path}.{next(iter(value))} is not a field. Set {path} itself.")
    return values.checked(value, annotation, path, default)


def _read_section(section: Any, base: type[Part], path: str, default: Any) -> Any:
    fields = dict(section) if isinstance(section, Mapping) else {"type": section}
    prefix = f"{path}." if path else ""
    usual = type_name(type(default) if isinstance(default, Part) else base)
    if fields and "type" not in fields and usual not in REGISTRY:
        raise InputError(
            f"{prefix}{next(iter(fields))} has no effect, as {path} has no type. "
            f"Set {prefix}type to one of {', '.join(_kinds_of(base))}."
        )
    cls = _find_part(fields.pop("type", usual), base, f"{prefix}type")
    annotations = field_types(cls)
    defaults = {field.name: field.default for field in dataclasses.fields(cls)}  # type: ignore[arg-type]
    if unknown := [name for name in fields if name not in annotations]:
        if issubclass(cls, Rule):
            cls.refuse_net_fields(unknown)
        raise InputError(
            f"{prefix}{unknown[0]} is not a field of {cls.__name__}. "
            + suggest(unknown[0], annotations, prefix)
        )
    read = {
        name: _read(value, annotations[name], prefix + name, defaults[name])
        for name, value in fields.items()
    }
    try:
        part = cls(**read)
    except TypeError as error:
        raise InputError(f"{prefix}type={cls.__name__} lacks a value: {error}.") from None
    try:
        part.check()
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
    return part


def _kinds_of(base: type[Part]) -> dict[str, type[Part]]:
    return {name: cls for name, cls in REGISTRY.items() if issubclass(cls, base)}


def _find_part(name: Any, base: type[Part], path: str) -> type[Part]:
    if isinstance(name, values.ClassName) and issubclass(name.cls, base):
        return name.cls
    name, choices = str(name), _kinds_of(base)
    for known, cls in choices.items():
        if name == known or (is_built_in(cls) and name.replace("_", "").lower() == known.lower()):
            return cls
    raise values.unknown_type(path, name, base.__name__, choices)


def _is_part(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Part)


def _is_off(section: Any) -> bool:
    only_type = isinstance(section, dict) and section.keys() == {"type"}
    return values.means_none(section["type"] if only_type else section)
