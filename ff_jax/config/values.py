"""Checks one plain field against its annotation."""

import ast
import contextlib
import difflib
import math
import os
import types
import typing
from collections.abc import Iterable
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from ff_jax.errors import InputError
from ff_jax.part import is_built_in, type_name

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_KINDS = {
    int: "an integer",
    float: "a finite number",
    bool: "true or false",
    str: "text",
    types.NoneType: "None",
}


class Text(str):
    """A value as typed on a command line. The field that it lands in decides how it is read."""


class ClassName(str):
    """The name of a user's class, and which it is: a notebook or a function can define several."""

    cls: type


def name_of(cls: type) -> str:
    if is_built_in(cls) or cls.__module__.startswith("flax."):
        return type_name(cls)
    name = ClassName(type_name(cls))
    name.cls = cls
    return name


def checked(value: Any, annotation: Any, path: str, example: Any) -> Any:
    """Returns `value` as the annotated type, or raises an error that shows `example`."""
    readings = [plain(value)]
    if isinstance(value, Text):
        readings = [str(value)] if annotation is str else [parse(value), str(value)]
    # One width stands for a tuple of one, so `--vary model.widths=125,500` works.
    for candidate in (*readings[:1], tuple(readings[:1]), *readings[1:], tuple(readings[-1:])):
        with contextlib.suppress(msgspec.ValidationError):
            result = msgspec.convert(candidate, annotation)
            if _is_finite(result):
                return result
    shown = str(value)[:80] or "''"
    raise InputError(f"{path}={shown} is not {_describe(annotation)}. Try, say, {example!r}.")


def is_checkable(annotation: Any) -> bool:
    return annotation in (int, float, bool, str) or typing.get_origin(annotation) is Literal


def suggest(word: str, choices: Iterable[str], prefix: str = "") -> str:
    choices = list(choices)
    if close := difflib.get_close_matches(word, choices, n=1):
        return f"Did you mean {prefix}{close[0]}?"
    return f"Choose from {', '.join(choices)}." if choices else "This part has no fields."


def unknown_type(path: str, name: str, kind: str, choices: Iterable[str]) -> InputError:
    module, is_own, _ = name.partition(":")
    if not is_own:
        return InputError(f"{path}={name} is not a kind of {kind}. {suggest(name, choices)}")
    if module.startswith("config_"):  # See `user_code.import_code`.
        module = f"{module.removeprefix('config_')}.py (its path)"
    return InputError(
        f"{path}={name} is no {kind} that is loaded. If you trust it, add --import={module}, or in "
        "Python import the code that defines it first."
    )


def means_none(value: Any) -> bool:
    return value is None or (isinstance(value, Text) and parse(value) is None)


def plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(plain, value))
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def parse(text: str) -> Any:
    """Reads a Python literal in which bare words are strings. Anything else stays text."""

    def read(node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            return _WORDS.get(node.id.lower(), node.id)
        if isinstance(node, ast.Tuple | ast.List):
            return tuple(map(read, node.elts))
        return ast.literal_eval(node)

    try:
        return read(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, TypeError):
        return str(text)


def _is_finite(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_finite, value))
    return not isinstance(value, float) or math.isfinite(value)


def _describe(annotation: Any) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return getattr(arguments[1], "description", None) or _describe(arguments[0])
    if origin is Literal:
        return f"one of {', '.join(map(str, arguments))}"
    if origin in (typing.Union, types.UnionType):
        return ", or ".join(map(_describe, arguments))
    if origin is tuple:
        length = "" if arguments[-1] is ... else f" of {len(arguments)}"
        return f"a tuple{length} in which each entry is {_describe(arguments[0])}"
    return _KINDS.get(annotation, str(annotation))
