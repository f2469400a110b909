"""How one layer scores every class by itself."""

from typing import Any

import jax
import jax.numpy as jnp

from ff_jax.models.dense import Dense
from ff_jax.part import Part, Positive
from ff_jax.rules.goodness import Goodness, MeanSquare


class Head(Part):
    def init(self, classes: int, width: int, key: jax.Array) -> dict[str, jax.Array]:
        """Weights to add to the layer's group."""
        raise NotImplementedError

    def __call__(self, layer: Dense, weights: Any, z: jax.Array) -> jax.Array:
        """Pre-activations [batch, width] -> logits [batch, classes]."""
        raise NotImplementedError


class AllLabels(Head):
    """Every wrong label is a negative, for one matrix product a layer.

    logits[c] = sharpness * goodness(activate(z + gain * labels[c])), where `labels` is learned.
    """

    goodness: Goodness = MeanSquare()
    sharpness: Positive = 8.0
    gain: Positive = 3.2
    initial_std: Positive = 0.3

    def init(self, classes: int, width: int, key: jax.Array) -> dict[str, jax.Array]:
        return {"labels": self.initial_std * jax.random.normal(key, (classes, width))}

    def __call__(self, layer: Dense, weights: Any, z: jax.Array) -> jax.Array:
        labelled = layer.activate(z[:, None] + self.gain * weights["labels"])
        return self.sharpness * self.goodness(labelled)


class Linear(Head):
    """Mono-Forward (arXiv 2501.09238): logits = activate(z) @ head."""

    def init(self, classes: int, width: int, key: jax.Array) -> dict[str, jax.Array]:
        bound = width**-0.5
        return {"head": jax.random.uniform(key, (width, classes), jnp.float32, -bound, bound)}

    def __call__(self, layer: Dense, weights: Any, z: jax.Array) -> jax.Array:
        return layer.activate(z) @ weights["head"]
