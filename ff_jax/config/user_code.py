"""Imports the code that a user names, and notices when a user's part changes."""

import ast
import hashlib
import importlib
import importlib.util
import inspect
import sys
import textwrap
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ff_jax import files
from ff_jax.config import fingerprint, source
from ff_jax.errors import InputError
from ff_jax.part import Part, classes_in, is_built_in, type_name


def import_code(name: str) -> ModuleType:
    """Imports a module by its name, or runs a `.py` file as the module `config_STEM`."""
    path = files.local_path(name)
    try:
        if not name.endswith(".py"):
            return importlib.import_module(name)
        spec = importlib.util.spec_from_file_location(f"config_{path.stem}", path)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
    except Exception as error:
        raise failure(name, error) from error


def failure(name: str, error: Exception) -> InputError:
    """Says in one line what went wrong in a user's file, and where."""
    if isinstance(error, InputError):
        return InputError(f"{name}: {error}")
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename).name == Path(name).name]
    where = f"{name}, line {lines[-1]}" if lines else name
    return InputError(f"Cannot load {where}: {type(error).__name__}: {error}")


def fingerprints(config: Part) -> dict[str, str]:
    """A hash of each class or function of the user's own in a config, and of all that it reads."""
    return {name: fingerprint.of(definition) for name, definition in _own(config).items()}


def refuse_namesakes(value: Any) -> None:
    """Saved files know a class only by its name."""
    seen: dict[str, type] = {}
    for cls in classes_in(value):
        if seen.setdefault(type_name(cls), cls) is not cls:
            raise InputError(
                f"Two different classes are both named {type_name(cls)}, so they cannot be saved. "
                "Define the class once, with a field for what differs."
            )


def edited(config: Part, recorded: Mapping[str, str]) -> list[str]:
    """The config's parts whose source differs from the `fingerprints` that any release recorded."""
    return [
        name
        for name, definition in _own(config).items()
        if name in recorded
        and recorded[name] != fingerprint.of(definition)
        and not (inspect.isclass(definition) and recorded[name] == _in_format_1(definition))
    ]


def _own(config: Part) -> dict[str, Any]:
    own = {type_name(each): each for each in classes_in(config) if source.is_own(each)}
    return dict(sorted(own.items()))


def _in_format_1(cls: type) -> str:
    """The fingerprint that format 1 holds. Any change here would refuse those runs."""
    seen: set[Any] = set()
    own = [base for base in cls.__mro__[:-1] if not is_built_in(base)]
    sources = [source for base in own for source in _sources(base, seen)]
    return hashlib.sha256("\n".join(sources).encode()).hexdigest()


def _sources(definition: Any, seen: set[Any]) -> Iterator[str]:
    """A class or function, and the helpers and constants of its module that it uses."""
    if definition in seen:
        return
    seen.add(definition)
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(definition)))
    except (OSError, TypeError, SyntaxError):
        # A notebook keeps the source of a class's methods, but not of the class.
        for member in filter(inspect.isfunction, vars(definition).values()):
            yield from _sources(member, seen)
        return
    yield ast.unparse(tree)  # Comments and layout do not count.
    scope = getattr(sys.modules.get(definition.__module__), "__dict__", {})
    for name in sorted({node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}):
        value = scope.get(name)
        if isinstance(value, int | float | str):
            yield f"{name} = {value!r}"
        elif callable(value) and getattr(value, "__module__", None) == definition.__module__:
            value = inspect.unwrap(value)
            if inspect.isfunction(value) or inspect.isclass(value):
                yield from _sources(value, seen)
