"""Brings a config that any release stored to today's fields."""

import dataclasses
from typing import Any

from ff_jax.config import sections
from ff_jax.config.schema import Config
from ff_jax.config.sections import Tree
from ff_jax.part import REGISTRY, field_types, type_name
from ff_jax.rules.parts.objectives import CrossEntropy, SquaredError
from ff_jax.rules.parts.readout import Assists, Predicts
from ff_jax.rules.rule import NET_FIELDS

_NOW_PARTS: dict[str, dict[str, type]] = {
    "readout": {"predicts": Predicts, "assists": Assists},
    "objective": {"cross_entropy": CrossEntropy, "squared_error": SquaredError},
}


def current(tree: Tree) -> Tree:
    """Fields that are newer than the tree get their defaults, so that equal runs compare equal."""
    model, rule = tree.get("model"), tree.get("rule")
    if not (isinstance(model, dict) and isinstance(rule, dict)):
        return tree
    if "normalization" not in model and (cls := REGISTRY.get(str(rule.get("type")))):
        model, rule = _from_version_1(model, rule, cls)
    return _filled(tree | {"model": model, "rule": rule}, Config)


def _from_version_1(model: Tree, rule: Tree, cls: Any) -> tuple[Tree, Tree]:
    fields = field_types(cls)
    moved = {name: rule[name] for name in NET_FIELDS if name in rule and name not in fields}
    rule = {name: value for name, value in rule.items() if name not in moved}
    for name, parts in _NOW_PARTS.items():
        if (part := parts.get(str(rule.get(name)))) and sections.holds_part(fields.get(name)):
            rule[name] = {"type": type_name(part)}
    return model | moved, rule


def _filled(tree: Tree, declared: Any) -> Tree:
    cls: Any = REGISTRY.get(str(tree["type"])) if "type" in tree else declared
    if cls not in REGISTRY.values():
        return tree
    filled, annotations = dict(tree), field_types(cls)
    for field in (field for field in dataclasses.fields(cls) if field.name in annotations):
        annotation = annotations[field.name]
        if isinstance(tree.get(field.name), dict):
            filled[field.name] = _filled(tree[field.name], annotation)
        elif field.name not in tree and field.default is not dataclasses.MISSING:
            filled[field.name] = sections.to_tree(field.default, annotation)
    return filled
