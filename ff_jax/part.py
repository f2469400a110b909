"""The base of everything that a config can name."""

import dataclasses
import functools
import typing
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

import jax
from msgspec import Meta

Count = Annotated[int, Meta(ge=1, lt=2**31, description="a positive integer below 2^31")]
Natural = Annotated[int, Meta(ge=0, lt=2**31, description="an integer from 0 to 2^31 - 1")]
Positive = Annotated[float, Meta(gt=0, description="a finite number above 0")]
NonNegative = Annotated[float, Meta(ge=0, description="a finite number, 0 or more")]
Fraction = Annotated[float, Meta(ge=0, lt=1, description="a number from 0 to below 1")]

# Every part defined so far, by `type_name`. Saved files look their parts up here, never by import.
REGISTRY: dict[str, type["Part"]] = {}


@typing.dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Part:
    """A frozen dataclass that is also a pytree. Subclass it and annotate the fields.

    Fields annotated with floats, arrays or other parts are traced, so runs that differ only in
    them share one compilation. All other fields are static, and may steer Python control flow.
    A config cannot name a class that is declared with `abstract=True`.
    """

    def __init_subclass__(cls, abstract: bool = False) -> None:
        dataclasses.dataclass(frozen=True)(cls)
        jax.tree_util.register_pytree_node(cls, _flatten, functools.partial(_unflatten, cls))
        if not abstract:
            REGISTRY[type_name(cls)] = cls

    if typing.TYPE_CHECKING:  # mypy takes a frozen dataclass's class, too, for unhashable.
        __hash__: typing.ClassVar[Any]

    def check(self) -> None:
        """Raises `InputError` if the fields do not fit together. Runs when a config is read."""

    def replace(self, **changes: Any) -> Self:
        """Returns a copy with some fields changed."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith("ff_jax.")


def type_name(cls: type) -> str:
    """The name by which a config section asks for a part."""
    return cls.__name__ if is_built_in(cls) else f"{cls.__module__}:{cls.__qualname__}"


@functools.cache
def field_types(cls: type) -> dict[str, Any]:
    """A field with `compare=False` is no setting, and is neither read nor saved."""
    hints = typing.get_type_hints(cls, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls) if field.compare}


def overrides(instance: object, base: type, method: str = "__call__") -> bool:
    """A fast path is only for the code that it was written against."""
    return getattr(type(instance), method) is not getattr(base, method)


def walk(value: Any) -> Iterator[Any]:
    """Yields a value and all that its fields hold, through parts and Flax modules."""
    yield value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, field.name) for field in dataclasses.fields(value) if field.compare]
    if isinstance(value, Mapping | tuple | list):
        for child in value.values() if isinstance(value, Mapping) else value:
            yield from walk(child)


def classes_in(config: Part) -> set[type]:
    """Those of its parts and modules, and any that a module is given."""
    values = list(walk(config))
    given = {value for value in values if isinstance(value, type)}
    return given | {type(value) for value in values if dataclasses.is_dataclass(type(value))}


def _is_traced(annotation: Any) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, (float, Part, jax.Array)):
        return True
    return any(_is_traced(argument) for argument in typing.get_args(annotation))


@functools.cache
def _traced_and_static(cls: type) -> tuple[list[str], list[str]]:
    traced = [name for name, annotation in field_types(cls).items() if _is_traced(annotation)]
    return traced, [name for name in field_types(cls) if name not in traced]


def _flatten(part: Part) -> tuple[list[Any], tuple[Any, ...]]:
    traced, static = _traced_and_static(type(part))
    return [getattr(part, name) for name in traced], tuple(getattr(part, name) for name in static)


def _unflatten(cls: type[Part], static_values: tuple[Any, ...], children: Any) -> Part:
    traced, static = _traced_and_static(cls)
    part = object.__new__(cls)
    vars(part).update(zip([*traced, *static], [*children, *static_values], strict=True))
    return part
