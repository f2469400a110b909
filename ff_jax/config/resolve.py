"""From whatever a user calls a config, with overrides, to a checked `Config`."""

import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from ff_jax import files
from ff_jax.config import groups, modules, sections, stored, user_code, values
from ff_jax.config.schema import Config
from ff_jax.config.sections import Tree
from ff_jax.data.section import SOURCE_FIELDS
from ff_jax.data.sources import absolute
from ff_jax.errors import InputError
from ff_jax.part import REGISTRY

# A preset's name, the path of a `.py` or `.json` file (`:argument` may follow), or the values.
type ConfigLike = str | os.PathLike[str] | Config | ConfigDict | dict[str, Any]
# Values by dotted path, such as {"optimizer.learning_rate": 1e-3}.
Overrides = Mapping[str, Any]

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the checkout's `configs` folder inside the package.
PRESETS = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parent / "configs"


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.py"))


def resolve(config: ConfigLike, overrides: Overrides | None = None) -> Config:
    """Reads a config, applies the overrides, and checks every field."""
    tree, overrides = read_tree(config), overrides or {}
    before = sections.to_tree(tree)  # A copy.
    # Setting a `type` resets its section, so outer sections and their types go first.
    for path in sorted(overrides, key=lambda path: path.removesuffix(".type").count(".")):
        _override(tree, path, overrides[path])
    _refuse_fields_of_none(overrides)
    earlier = config if isinstance(config, Config) else Config()
    notes = (*earlier.notes, *groups.fit_to_rule(tree, overrides))
    resolved = sections.from_tree(tree)
    changed = dict(earlier.changed) | _changes(before, resolved, overrides)
    resolved = resolved.replace(changed=tuple(changed.items()), notes=notes)
    paths = {name: getattr(resolved.data, name) for name in SOURCE_FIELDS}
    absolutes = {name: path and absolute(path) for name, path in paths.items()}
    return resolved.replace(data=resolved.data.replace(**absolutes))


def read_tree(config: ConfigLike) -> Tree:
    """Returns the unchecked values as a new nested dictionary."""
    if isinstance(config, str | os.PathLike):
        return _read_file(os.fspath(config))
    if not isinstance(config, Config | ConfigDict | dict):
        raise InputError(
            f"A config is a name, a path or a ConfigDict, not {type(config).__name__}."
        )
    user_code.refuse_namesakes(config)
    tree: Tree = sections.to_tree(config)
    return tree


def read_json(path: Path) -> Tree:
    """Reads a saved file as data. No module that it names is imported."""
    try:
        tree = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Mend or restore it.") from None
    if not isinstance(tree, dict):
        raise InputError(f"{path} does not hold a JSON object. Mend or restore it.")
    return tree


def _changes(before: Tree, resolved: Config, overrides: Overrides) -> dict[str, Any]:
    """The earlier value of each field or section that an override changed."""
    if not overrides:
        return {}
    # A config file may spell a value otherwise, or leave it to its default.
    with contextlib.suppress(InputError):
        before = sections.to_tree(sections.from_tree(before))
    after, paths = sections.to_tree(resolved), [path.removesuffix(".type") for path in overrides]
    earlier = {path: values.plain(sections.at(before, path)) for path in paths}
    return {path: value for path, value in earlier.items() if value != sections.at(after, path)}


def _refuse_fields_of_none(overrides: Overrides) -> None:
    for off in (path for path, value in overrides.items() if values.means_none(value)):
        section = off.removesuffix(".type")
        if within := [path for path in overrides if path != off and path.startswith(f"{section}.")]:
            raise InputError(f"{within[0]} has no effect, as {off}=None. Leave out one of them.")


def _override(tree: Tree, path: str, value: Any) -> None:
    *parents, name = path.split(".")
    user_code.refuse_namesakes(value)
    value = sections.to_tree(value, None, path)
    _import_parts({name: value})
    if name == "type" and parents:
        name, value = parents.pop(), {"type": value}
    for parent in parents:
        section = tree.get(parent)
        if not isinstance(section, dict):
            tree[parent] = {"type": section} if isinstance(section, str) else {}
        tree = tree[parent]
    tree[name] = value


def _import_parts(tree: Tree) -> None:
    """Imports the module of each `type: module:Class`. Only for values that the user wrote."""
    for path, value in sections.flatten(tree).items():
        is_named = path.rpartition(".")[2] == "type" and ":" in str(value)
        if is_named and value not in REGISTRY and value not in modules.loaded():
            user_code.import_code(value.partition(":")[0])


def _read_file(specifier: str) -> Tree:
    files.local_path(specifier)  # The colon of a URL starts no argument.
    name, _, argument = specifier.rpartition(":")
    if not name or Path(specifier).exists() or specifier.endswith((".py", ".json")):
        name, argument = specifier, ""
    path = PRESETS / f"{name}.py" if name in preset_names() else files.local_path(name)
    if not path.is_file() or path.suffix not in (".py", ".json"):
        problem = "is not a .py or .json file" if path.exists() else "does not exist"
        raise InputError(
            f"config={specifier} {problem}, and is no preset. "
            f"The presets are {', '.join(preset_names())}."
        )
    if path.suffix == ".json":
        if argument:
            raise InputError(f"config={specifier}: a JSON file takes no argument. Leave it out.")
        return stored.current(read_json(path))
    module = user_code.import_code(str(path))
    try:
        returned = module.get_config(*[argument] if argument else [])
    except Exception as error:
        raise user_code.failure(str(path), error) from error
    tree = read_tree(returned)
    _import_parts(tree)
    if tree.get("name", Config.name) == Config.name:
        tree["name"] = f"{path.stem}-{argument}" if argument else path.stem
    return tree
