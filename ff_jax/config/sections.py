"""Turns parts into nested dictionaries, and checked dictionaries back into parts."""

import dataclasses
import difflib
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any

from ml_collections import ConfigDict

from ff_jax.config import values
from ff_jax.config.schema import Config
from ff_jax.errors import InputError
from ff_jax.part import REGISTRY, Part, field_types, is_built_in, type_name

Tree = dict[str, Any]


def to_config(config: Config) -> ConfigDict:
    """Returns a locked ConfigDict of every field, for a config file's `get_config`."""
    return ConfigDict(to_tree(config), type_safe=False).lock()


def pick(variant: str, **variants: Config) -> ConfigDict:
    """`to_config` of the variant that `--config=FILE.py:variant` names."""
    if variant not in variants:
        raise InputError(f"{variant} is no variant of this config. {suggest(variant, variants)}")
    return to_config(variants[variant])


def to_tree(value: Any, declared: Any = Config) -> Any:
    """A section gets a `type` unless it is just the class that its field declares."""
    if isinstance(value, Part):
        cls = type(value)
        fields = {name: to_tree(getattr(value, name), t) for name, t in field_types(cls).items()}
        return fields if cls is declared else {"type": type_name(cls), **fields}
    if isinstance(value, dict | ConfigDict):
        return {name: to_tree(child, None) for name, child in value.items()}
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


def suggest(word: str, choices: Iterable[str], prefix: str = "") -> str:
    choices = list(choices)
    if close := difflib.get_close_matches(word, choices, n=1):
        return f"Did you mean {prefix}{close[0]}?"
    return f"Choose from {', '.join(choices)}." if choices else "This part has no fields."


def _read(value: Any, annotation: Any, path: str, default: Any) -> Any:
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
    cls = _find_part(str(fields.pop("type", usual)), base, f"{prefix}type")
    annotations = field_types(cls)
    defaults = {field.name: field.default for field in dataclasses.fields(cls)}  # type: ignore[arg-type]
    if unknown := [name for name in fields if name not in annotations]:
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


def _find_part(name: str, base: type[Part], path: str) -> type[Part]:
    choices = {
        known: cls
        for known, cls in REGISTRY.items()
        if issubclass(cls, base) and not _is_abstract(cls)
    }
    for known, cls in choices.items():
        if name == known or (is_built_in(cls) and name.replace("_", "").lower() == known.lower()):
            return cls
    if ":" in name and name not in REGISTRY:
        module = name.partition(":")[0]
        raise InputError(
            f"{path}={name} is not loaded. If you trust it, add --import={module}, or in Python "
            "import the code that defines it first."
        )
    raise InputError(f"{path}={name} is not a kind of {base.__name__}. {suggest(name, choices)}")


def _is_abstract(cls: type[Part]) -> bool:
    return any(is_built_in(subclass) for subclass in cls.__subclasses__())


def _is_part(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Part)


def _is_off(section: Any) -> bool:
    only_type = isinstance(section, dict) and section.keys() == {"type"}
    return values.means_none(section["type"] if only_type else section)
