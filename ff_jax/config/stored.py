"""Brings a config that any release stored to today's fields."""

from ff_jax.config.sections import Tree


def current(tree: Tree) -> Tree:
    return tree
