"""Reads from a user's source what it says, and which names it takes from outside."""

import ast
import contextlib
import functools
import importlib.util
import inspect
import symtable
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from ff_jax.part import REGISTRY

_CHANGING = {"add", "append", "clear", "extend", "insert", "pop", "setdefault", "update"}


class Code(NamedTuple):
    syntax: str  # Without comments, docstrings or layout.
    reads: list[tuple[str, ...]]  # Such as ("helpers", "SCALE").
    changes: set[str]  # Names that it assigns to or fills.
    imports: list[str]  # Its statements that import the user's modules.


def is_own(definition: Any) -> bool:
    return is_own_module(getattr(definition, "__module__", None) or "builtins")


def is_own_module(name: str) -> bool:
    """True unless it is installed. A package that defines parts is the user's even then."""
    package = name.partition(".")[0]
    if package in ("ff_jax", "flax", "jax", "optax", "builtins"):
        return False
    if any(part.startswith((f"{package}.", f"{package}:")) for part in REGISTRY):
        return True
    return package not in sys.stdlib_module_names and not _is_installed(package)


@functools.cache
def _is_installed(package: str) -> bool:
    with contextlib.suppress(ValueError):  # A script or a notebook has no spec.
        if spec := importlib.util.find_spec(package):
            place = f"{spec.origin} {spec.submodule_search_locations}"
            return "site-packages" in place or "dist-packages" in place
    return False


# Cached, as a file may be edited while the code that was loaded from it still runs.
@functools.cache
def of(definition: Any) -> Code | None:
    """None if Python has not kept the source."""
    tree = _parse(definition)
    return _code(tree) if tree else None


@functools.cache
def assignments(reader: Any, module_name: str, name: str) -> list[tuple[Code, dict[str, Any]]]:
    """The statements that gave a module's name its value, each with its own module's names.

    `reader` keeps the cache from outliving a reload.
    """
    module, found = sys.modules.get(module_name), []
    for statement in getattr(_parse(module), "body", []):
        if isinstance(statement, ast.ImportFrom) and statement.module not in (None, module_name):
            package = f"{getattr(module, '__package__', '')}." * bool(statement.level)
            origin = f"{package}{statement.module}"
            for alias in statement.names:
                if (alias.asname or alias.name) == name and is_own_module(origin):
                    found += assignments(reader, origin, alias.name)
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = (node for node in ast.walk(statement) if _is_written(node))
            if any(getattr(node, "id", None) == name for node in targets):
                found.append((_code(statement), vars(module)))
    return found


def _parse(definition: Any) -> ast.Module | None:
    try:
        text = inspect.getsource(definition)
        return ast.parse(f"if 1:\n{text}" if text.startswith((" ", "\t")) else text)
    except (OSError, TypeError, SyntaxError):
        return None


def _code(tree: ast.AST) -> Code:
    nodes = list(ast.walk(tree))
    # Out of its enclosing function, `nonlocal` would be a syntax error.
    table = symtable.symtable(ast.unparse(tree).replace("nonlocal ", "global "), "", "exec")
    outside = {name for name in _outside(table) if not name.startswith("__")}
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    paths = {_path(node) for node in nodes if node not in inner and not _is_written(node)}
    changed = [getattr(node, "value", node) for node in nodes if _is_written(node)]
    changed += [n.value for n in nodes if isinstance(n, ast.Attribute) and n.attr in _CHANGING]
    return Code(
        _syntax(tree),
        sorted(path for path in paths if path and path[0] in outside),
        {node.id for node in changed if isinstance(node, ast.Name)},
        [ast.unparse(node) for node in nodes if _imports_own(node)],
    )


def _imports_own(node: ast.AST) -> bool:
    if isinstance(node, ast.ImportFrom):
        return node.level > 0 or is_own_module(node.module or "")
    return isinstance(node, ast.Import) and is_own_module(node.names[0].name)


def _outside(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_referenced() and (symbol.is_global() or symbol.is_imported()):
            yield symbol.get_name()
    for child in table.get_children():
        yield from _outside(child)


def _is_written(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)


def _path(node: ast.AST) -> tuple[str, ...]:
    if isinstance(node, ast.Attribute) and (start := _path(node.value)):
        return (*start, node.attr)
    return (node.id,) if isinstance(node, ast.Name) else ()


def _syntax(node: Any) -> str:
    """Not `ast.dump` or `ast.unparse`, whose text changes between versions of Python."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, list):
        docstrings = [n for n in node if isinstance(n, ast.Expr) and type(n.value) is ast.Constant]
        return ",".join(_syntax(child) for child in node if child not in docstrings)
    if isinstance(node, ast.AST):
        fields = (f"{name}={_syntax(value)}" for name, value in ast.iter_fields(node) if value)
        return f"{type(node).__name__}({' '.join(fields)})"
    return ascii(node)
