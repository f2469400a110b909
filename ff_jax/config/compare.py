"""Tells whether two configs describe the same run."""

import json
from collections.abc import Mapping
from typing import Any

from ff_jax.config.sections import Tree, flatten
from ff_jax.config.values import plain
from ff_jax.data.section import SOURCE_FIELDS

# These cannot change the weights. Data is compared by its checksum, not by its path.
_INCIDENTAL = ("name", "log", *(f"data.{name}" for name in SOURCE_FIELDS))


def fields(tree: Tree) -> dict[str, Any]:
    """Every value by its dotted path, in the same form whether or not it has been saved."""
    return {path: plain(value) for path, value in flatten(tree).items()}


def decisive_fields(tree: Tree) -> dict[str, Any]:
    return {
        path: value
        for path, value in fields(tree).items()
        if path not in _INCIDENTAL and path.partition(".")[0] not in _INCIDENTAL
    }


def differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, str]:
    """A phrase for each value that changed. A changed `type` stands for its whole section."""
    changed = [path for path in {**then, **now} if then.get(path) != now.get(path)]
    replaced = tuple(path.removesuffix("type") for path in changed if path.endswith(".type"))
    return {
        path: f"{path} was {then.get(path)}, now {now.get(path)}"
        for path in changed
        if not any(path.startswith(section) and path != f"{section}type" for section in replaced)
    }


def changes_but_epochs(then: Tree, now: Tree) -> str:
    trees = then | {"epochs": None}, now | {"epochs": None}
    return "; ".join(differences(*map(decisive_fields, trees)).values())


def identity(values: Mapping[str, Any]) -> str:
    return json.dumps(values, sort_keys=True)
