"""Says what sets each run of a sweep apart."""

import collections
import hashlib
from collections.abc import Sequence
from typing import Any

from ff_jax.config.compare import identity
from ff_jax.runs.folder import safe_name

# A config's values by dotted path.
Fields = dict[str, Any]

_LONGEST_NAME = 160


def varied(runs: Sequence[Fields]) -> list[str]:
    """The paths whose value differs between runs that have them, with the seed last."""
    seen: dict[str, set[Any]] = collections.defaultdict(set)
    for fields in runs:
        for path, value in fields.items():
            seen[path].add(value)
    for path in seen:
        if path.endswith(".type") and path.removesuffix(".type") in seen:
            seen[path].add(None)  # The section is off in some runs.
    return sorted((path for path in seen if len(seen[path]) > 1), key=lambda path: path == "seed")


def distinctions(runs: Sequence[Fields], always: Sequence[str] = ()) -> list[Fields]:
    """For each run, its `name` if there are several, and how it differs from its namesakes."""
    by_name = collections.defaultdict(list)
    for fields in runs:
        by_name[fields.get("name")].append(fields)
    first = ["name"] if len(by_name) > 1 else []
    paths = {name: [*first, *(always or varied(group))] for name, group in by_name.items()}
    return [
        {path: _value(fields, path) for path in paths[fields.get("name")] if _applies(fields, path)}
        for fields in runs
    ]


def label(distinction: Fields) -> str:
    return " ".join(
        str(value) if path == "name" else f"{path}={value}" for path, value in distinction.items()
    )


def folder_names(runs: Sequence[Fields], name_by: Sequence[str]) -> list[str]:
    """Equal runs get equal names, and no others do, even where letter case is ignored."""
    names = []
    for fields, distinction in zip(runs, distinctions(runs, name_by), strict=True):
        words = [v if k == "name" else f"{k}={_compact(v)}" for k, v in distinction.items()]
        names.append(safe_name(",".join(words) or fields["name"]))
    bearers = collections.defaultdict(set)
    for name, fields in zip(names, runs, strict=True):
        bearers[name.lower()].add(identity(fields))
    return [
        name
        if len(bearers[name.lower()]) == 1 and len(name.encode()) <= _LONGEST_NAME
        else f"{name[: _LONGEST_NAME // 3]}-{_short_hash(fields)}"
        for name, fields in zip(names, runs, strict=True)
    ]


def _applies(fields: Fields, path: str) -> bool:
    return path in fields or f"{path}.type" in fields or path.removesuffix(".type") in fields


def _value(fields: Fields, path: str) -> Any:
    return fields.get(path, fields.get(f"{path}.type"))


def _compact(value: Any) -> str:
    return "x".join(map(_compact, value)) if isinstance(value, tuple) else str(value)


def _short_hash(fields: Fields) -> str:
    return hashlib.sha256(identity(fields).encode()).hexdigest()[:10]
