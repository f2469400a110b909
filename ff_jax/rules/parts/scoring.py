"""Class scores: their targets, and which layers take part in a prediction."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ff_jax.errors import InputError
from ff_jax.nets.network import Network
from ff_jax.part import Natural
from ff_jax.rules.results import MeanOver, Prediction

# Layer numbers from 0, or a word that holds at any depth.
Layers = Literal["all", "above_first", "last"] | tuple[Natural, ...]


def check_layers_and_classes(net: Network, rule: Any) -> None:
    name = type(rule).__name__
    if not net.blocks:
        raise InputError(f"{name} has no layer to train. Add one to model.widths or model.layers.")
    if net.task.classes is None:
        raise InputError(
            f"rule.type={name} needs class labels, but the targets are real. "
            "Use Backprop, or set data.targets=classes."
        )
    rule.scored(net)


def smoothed(net: Network, labels: jax.Array, smoothing: float | None) -> jax.Array:
    """One-hot targets [batch, classes], with the share `smoothing` spread over all classes."""
    codes = jax.nn.one_hot(labels, net.task.outputs)
    return codes if smoothing is None else optax.smooth_labels(codes, smoothing)


def chosen(net: Network, layers: Layers) -> list[str]:
    names = list(net.blocks)
    if isinstance(layers, str):
        return {"all": names, "above_first": names[1:] or names, "last": names[-1:]}[layers]
    if not layers or max(layers) >= len(names):
        raise InputError(
            f"rule.score_layers={layers} does not fit the model's {len(names)} layer(s). "
            f"Choose layers from 0 to {len(names) - 1}."
        )
    return [names[i] for i in sorted(set(layers))]


def total(layers: Sequence[str], layer_scores: Mapping[str, jax.Array]) -> jax.Array:
    return jnp.stack([layer_scores[name] for name in layers]).sum(0)


def stacked(net: Network, layer_scores: Mapping[str, jax.Array]) -> jax.Array:
    """[batch, classes, layers]"""
    return jnp.stack([layer_scores[name] for name in net.blocks], axis=-1)


def best_range(net: Network, mean_over: MeanOver) -> jax.Array:
    """A mask [layers] of the adjacent layers whose summed scores err least. Depth wins a tie."""
    layers = np.arange(len(net.blocks))
    ranges = [(first, last) for last in layers[::-1] for first in range(last + 1)]
    masks = jnp.asarray([(first <= layers) & (layers <= last) for first, last in ranges])

    def is_wrong(prediction: Prediction, targets: jax.Array) -> jax.Array:
        scores = stacked(net, prediction.layer_scores) @ masks.T.astype(jnp.float32)
        return scores.argmax(1) != targets[:, None]

    return masks[mean_over(is_wrong).argmin()]
