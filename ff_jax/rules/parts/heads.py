"""How one layer scores every class by itself."""

import math
from typing import Any

import jax
import jax.numpy as jnp

from ff_jax.errors import InputError
from ff_jax.kernels.pair_sums import pair_sums
from ff_jax.kernels.windows import Window, window_mean
from ff_jax.nets.activations import ACROSS_CHANNELS, activation
from ff_jax.nets.layer import Layer
from ff_jax.nets.normalization import root
from ff_jax.part import Count, Fraction, Part, Positive, overrides
from ff_jax.randomness import dropout
from ff_jax.rules.parts.goodness import Goodness, MeanSquare, PowerSum
from ff_jax.rules.parts.labels import LabelVectors, label_vectors


class Head(Part, abstract=True):
    @property
    def is_learned(self) -> bool:
        """Otherwise its weights stay as drawn, out of the optimiser's reach."""
        return True

    def init(self, classes: int, layer: Layer, key: jax.Array) -> dict[str, jax.Array]:
        """Weights to add to the layer's group. May refuse the layer by `InputError`."""
        return {}

    def __call__(
        self, classes: int, layer: Layer, weights: Any, z: jax.Array, key: jax.Array | None
    ) -> jax.Array:
        """Pre-activations [batch, units] -> logits [batch, classes]. There is a key in training."""
        raise NotImplementedError

    def channel_groups(self, classes: int) -> int:
        """In how many runs of channels the net normalises what the layer passes on."""
        return 1


class AllLabels(Head):
    """Every wrong label is a negative, for one matrix product a layer.

    logits[c] = sharpness * goodness(activate(z + gain * labels[c])), where `labels` is learned.
    """

    goodness: Goodness = MeanSquare()
    sharpness: Positive = 8.0
    gain: Positive = LabelVectors.gain
    initial_std: Positive = LabelVectors.initial_std

    def init(self, classes: int, layer: Layer, key: jax.Array) -> dict[str, jax.Array]:
        return label_vectors(classes, layer.units, self.initial_std, key)

    def __call__(
        self, classes: int, layer: Layer, weights: Any, z: jax.Array, key: jax.Array | None
    ) -> jax.Array:
        goodness, labels = self.goodness, self.gain * weights["labels"]
        is_elementwise = layer.activation not in ACROSS_CHANNELS
        if not (is_elementwise and isinstance(goodness, PowerSum)) or overrides(goodness, PowerSum):
            return self.sharpness * goodness(layer.activate(z[:, None] + labels))
        activate, power = activation(layer.activation), goodness.power
        sums = pair_sums(lambda u: activate(u) ** power, z, labels, training=key is not None)
        return self.sharpness * goodness.of_sum(sums, layer.units)


class Linear(Head):
    """Mono-Forward (arXiv 2501.09238): logits = activate(z) @ head."""

    def init(self, classes: int, layer: Layer, key: jax.Array) -> dict[str, jax.Array]:
        return _linear_map(layer.units, classes, key)

    def __call__(
        self, classes: int, layer: Layer, weights: Any, z: jax.Array, key: jax.Array | None
    ) -> jax.Array:
        return layer.activate(z) @ weights["head"]


class ChannelGroups(Head):
    """Each class owns a run of channels (CwComp, arXiv 2312.12668; DeeperForward).

    logits[c] = sharpness * goodness(activate(z) in class c's channels, at all positions)

    Each group is normalised by itself, or the next layer could read the scores off its input.
    """

    goodness: Goodness = MeanSquare()
    sharpness: Positive = 1.0

    def init(self, classes: int, layer: Layer, key: jax.Array) -> dict[str, jax.Array]:
        channels = layer.shape[2]
        if channels % classes:
            raise InputError(
                f"rule.head.type=ChannelGroups cannot share {channels} channels among {classes} "
                f"classes. Use multiples of {classes} for the channels or width of {layer.name}."
            )
        return {}

    def __call__(
        self, classes: int, layer: Layer, weights: Any, z: jax.Array, key: jax.Array | None
    ) -> jax.Array:
        groups = layer.activate(z).reshape(len(z), -1, classes, layer.shape[2] // classes)
        return self.sharpness * self.goodness(groups.swapaxes(1, 2).reshape(len(z), classes, -1))

    def channel_groups(self, classes: int) -> int:
        return classes


class SpatialEnergy(Head):
    """A linear map of each channel's energy in each cell of a grid (ASGE, arXiv 2509.12394).

    logits = sharpness * energy @ head, where energy = mean(activate(z)^2) over a cell, or its root

    The cells are the smallest of which `grid` a side cover the layer. `dropout` is of the energies.
    """

    grid: Count = 7
    root: bool = True
    frozen: bool = False
    sharpness: Positive = 1.0
    dropout: Fraction | None = None

    @property
    def is_learned(self) -> bool:
        return not self.frozen

    def init(self, classes: int, layer: Layer, key: jax.Array) -> dict[str, jax.Array]:
        (height, width, channels), (rows, columns) = layer.shape, self._cell(layer)
        cells = math.ceil(height / rows) * math.ceil(width / columns)
        return _linear_map(cells * channels, classes, key)

    def __call__(
        self, classes: int, layer: Layer, weights: Any, z: jax.Array, key: jax.Array | None
    ) -> jax.Array:
        maps = layer.activate(z).reshape(len(z), *layer.shape)
        energy = window_mean(maps**2, self._cell(layer)).reshape(len(z), -1)
        features = dropout(root(energy) if self.root else energy, self.dropout, key)
        return self.sharpness * (features @ weights["head"])

    def _cell(self, layer: Layer) -> Window:
        height, width, _ = layer.shape
        return math.ceil(height / self.grid), math.ceil(width / self.grid)


def _linear_map(features: int, classes: int, key: jax.Array) -> dict[str, jax.Array]:
    bound = features**-0.5
    return {"head": jax.random.uniform(key, (features, classes), jnp.float32, -bound, bound)}
