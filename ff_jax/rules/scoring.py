"""Which layers take part in a prediction."""

from collections.abc import Mapping
from typing import Literal

import jax
import jax.numpy as jnp

from ff_jax.errors import InputError
from ff_jax.models.mlp import Network
from ff_jax.part import Natural

# Layer numbers from 0, or a word that holds at any depth.
Layers = Literal["all", "above_first", "last"] | tuple[Natural, ...]


def check_layers_and_classes(net: Network, rule: object) -> None:
    name = type(rule).__name__
    if not net.model.widths:
        raise InputError(f"model.widths=() leaves {name} no layer. Try (500,).")
    if net.task.classes is None:
        raise InputError(
            f"rule.type={name} needs class labels, but the targets are real. "
            "Use Backprop, or set data.targets=classes."
        )


def chosen(net: Network, layers: Layers) -> list[str]:
    names = list(net.blocks)
    if isinstance(layers, str):
        return {"all": names, "above_first": names[1:] or names, "last": names[-1:]}[layers]
    if not layers or max(layers) >= len(names):
        raise InputError(
            f"rule.score_layers={layers} does not fit model.widths={net.model.widths}. "
            f"Choose layers from 0 to {len(names) - 1}."
        )
    return [names[i] for i in sorted(set(layers))]


def total(net: Network, layers: Layers, layer_scores: Mapping[str, jax.Array]) -> jax.Array:
    return jnp.stack([layer_scores[name] for name in chosen(net, layers)]).sum(0)
