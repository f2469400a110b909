"""Hashes a user's class or function with all that it reads, alike in any process or Python.

Code counts by its syntax tree, and data by its value. An object of an installed library has no
value that outlasts an upgrade, so it counts by its name and by the statement that made it.
"""

import contextlib
import dataclasses
import enum
import functools
import hashlib
import inspect
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from ff_jax.config import source
from ff_jax.config.source import is_own

_OPAQUE = "<opaque>"
_ARRAYS = (np.ndarray, np.generic, jax.Array)


def of(definition: Any) -> str:
    return hashlib.sha256(_describe(definition, ()).encode(errors="backslashreplace")).hexdigest()


def _describe(value: Any, within: tuple[Any, ...]) -> str:
    """`within` holds the values that led to this one."""
    if any(value is outer for outer in within):
        return "<cycle>"
    within = (*within, value)
    describe = functools.partial(_describe, within=within)
    if isinstance(value, _ARRAYS):
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        array = np.asarray(jax.random.key_data(value) if is_key else value)  # type: ignore[arg-type]
        if array.dtype.hasobject:
            return describe(array.tolist())
        return f"{array.dtype}{array.shape}{hashlib.sha256(array.tobytes()).hexdigest()}"
    if isinstance(value, enum.Enum):
        return describe([value.name, value.value])
    if isinstance(value, int | float | complex | str | bytes | range | slice | None):
        return ascii(value)
    if isinstance(value, dict | types.MappingProxyType):
        return describe(list(value.items()))
    if isinstance(value, types.SimpleNamespace):
        return describe(vars(value))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(describe, value))}]"
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(describe, value)))}}}"
    if isinstance(value, functools.partial):
        return describe([value.func, value.args, value.keywords])
    if inspect.ismethod(value):
        return describe([value.__self__, value.__func__])
    if inspect.isclass(value) and is_own(value):
        return "\n".join(_code(base, within) for base in value.__mro__ if is_own(base))
    if callable(value) and "__wrapped__" in dir(value) and is_own(value):
        # Such as `jit`, or `custom_vjp`, which also holds the user's gradient.
        attached = (getattr(value, name, None) for name in ("__wrapped__", "fwd", "bwd", "jvp"))
        return _OPAQUE + describe([each for each in attached if each is not None])
    if inspect.isfunction(value) and is_own(value):
        return _code(value, within)
    if is_own(type(value)) and dataclasses.is_dataclass(value):
        fields = (field.name for field in dataclasses.fields(value) if field.repr)
        return describe([type(value), {name: getattr(value, name, None) for name in fields}])
    if is_own(type(value)):
        public = {k: v for k, v in getattr(value, "__dict__", {}).items() if k[0] != "_"}
        return _OPAQUE + describe([type(value), public])
    return _OPAQUE + str(getattr(value, "__name__", ""))


def _code(definition: Any, within: tuple[Any, ...]) -> str:
    """A class or function, and what it reads from its module or from an enclosing function."""
    members = vars(definition) if inspect.isclass(definition) else {"": definition}
    functions = [f for f in map(inspect.unwrap, members.values()) if inspect.isfunction(f)]
    if not (code := source.of(definition)):
        if not inspect.isclass(definition):
            return _OPAQUE
        # A notebook keeps the source of a class's methods, but not of the class.
        methods = [each for each in functions if is_own(each) and source.of(each)]
        constants = {name: each for name, each in members.items() if not name.startswith("_")}
        return _describe([methods, constants], within)
    module = sys.modules.get(definition.__module__)
    scope = dict(getattr(definition, "__globals__", getattr(module, "__dict__", {})))
    for function in filter(is_own, functions):
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):  # noqa: B905
            with contextlib.suppress(ValueError):  # The cell is still empty.
                scope[name] = cell.cell_contents
    return "\n".join(_with_reads(code, scope, definition, within))


def _with_reads(
    code: source.Code, scope: Mapping[str, Any], reader: Any, within: tuple[Any, ...]
) -> Iterator[str]:
    yield code.syntax
    for statement in code.imports:  # Tracing would run them anyway.
        with contextlib.suppress(ImportError):
            exec(statement, scope := dict(scope))
    for name, *attributes in code.reads:
        if name not in scope:
            continue
        home, value, is_state = scope, scope[name], name in code.changes
        for attribute in attributes:
            if is_state or not _leads_on(value, attribute):
                break
            home, name, value = getattr(value, "__dict__", {}), attribute, getattr(value, attribute)
        # What a cache or a counter holds depends on what has run so far.
        yield f"{name} = {(text := _OPAQUE if is_state else _describe(value, within))}"
        if _OPAQUE in text and not inspect.ismodule(value):
            for made, where in source.assignments(reader, home.get("__name__", ""), name):
                if not any(made is outer for outer in within):
                    yield from _with_reads(made, where, reader, (*within, made))


def _leads_on(value: Any, attribute: str) -> bool:
    """Whether only that attribute counts, as of `helpers.SCALE` or `arguments.scale`."""
    if inspect.ismodule(value):
        return source.is_own_module(value.__name__) and hasattr(value, attribute)
    is_whole = isinstance(value, (*_ARRAYS, type))
    return not is_whole and not callable(getattr(value, attribute, callable))
