"""A Flax module as a layer of a net."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp

from ff_jax.errors import InputError
from ff_jax.kernels.shared_product import Affine
from ff_jax.kernels.windows import Window, window_max, window_mean
from ff_jax.nets import calling
from ff_jax.nets.activations import Activation, activation
from ff_jax.nets.normalization import Normalization, normalize, root

Pooling = Literal["max", "mean", "rms"]
Grid = tuple[int, int, int]  # Height, width and channels.


@dataclasses.dataclass(frozen=True, eq=False)
class Layer:
    """activate(module(x)). The module sees natural shapes, and a rule sees flat units.

    So every rule takes every module. Any axes before the units are one batch to the module.
    """

    name: str
    module: nn.Module
    input_shape: tuple[int, ...]
    activation: Activation = "identity"
    pool_size: int = 1
    pooling: Pooling = "max"
    normalization: Normalization | None = None
    has_shortcut: bool = False
    # `Network.layers` sets the rest. There is a key in training only, which updates `statistics`.
    channel_groups: int = 1
    weights: Any = None
    statistics: calling.Statistics = dataclasses.field(default_factory=dict)
    key: jax.Array | None = None
    drop: Callable[[jax.Array], jax.Array] = lambda x: x

    def __call__(self, x: jax.Array) -> jax.Array:
        """[..., inputs] -> [..., units]"""
        return self.activate(self.linear(x))

    def linear(self, x: jax.Array) -> jax.Array:
        """The pre-activations, for flat inputs or a batch of images."""
        batch = x.shape[:1] if x.ndim == 4 and x.shape[1:] == self.input_shape else x.shape[:-1]
        x = x.reshape(-1, *self.input_shape)
        own = {name: self.weights[name] for name in self._signature.weight_names}
        variables = {"params": own, **self.statistics}
        if self.key is None:
            z = calling.predict(self.module, variables, x)
        else:
            z, statistics = calling.train(self.module, variables, x, self.key)
            self.statistics.update(jax.lax.stop_gradient(statistics))
        if self.activation == "glu":  # Here, so that z has a value for each unit, as h has.
            z = jax.nn.glu(z)
        return z.astype(jnp.float32).reshape(*batch, self.units)

    def activate(self, z: jax.Array) -> jax.Array:
        if self.activation == "glu":
            return z
        return activation(self.activation)(_as_maps(z, self.output_shape)).reshape(z.shape)

    def pass_on(self, h: jax.Array, x: jax.Array | None = None) -> jax.Array:
        """What the next layer takes: h after any shortcut from x, pooling, normalising, dropout."""
        return self.drop(self.features(self._add_input(h, x) if self.has_shortcut else h))

    def features(self, h: jax.Array) -> jax.Array:
        """h pooled, then normalised over each group of channels."""
        pooled, (*sides, channels), groups = self.pool(h), self.pooled_shape, self.channel_groups
        grouped = (channels,) if groups == 1 else (groups, channels // groups)
        maps, axes = _as_maps(pooled, (*sides, *grouped)), (*range(1, len(sides) + 1), -1)
        return normalize(maps, self.normalization, axes).reshape(pooled.shape)

    def pool(self, h: jax.Array) -> jax.Array:
        if self._window == (1, 1):
            return h
        maps = _as_maps(h, self.shape)
        if self.pooling == "max":
            pooled = window_max(maps, self._window)
        elif self.pooling == "mean":
            pooled = window_mean(maps, self._window)
        else:
            pooled = root(window_mean(maps**2, self._window))
        return pooled.reshape(*h.shape[:-1], -1)

    def shortcut(self) -> tuple[Grid, Window]:
        """The input's layout, and the window that averages it down to the output's."""
        height, width, _ = self.shape
        grid = _grid((math.prod(self.input_shape),) if height == width == 1 else self.input_shape)
        rows, columns = math.ceil(grid[0] / height), math.ceil(grid[1] / width)
        if (math.ceil(grid[0] / rows), math.ceil(grid[1] / columns)) != (height, width):
            raise InputError(
                f"model.shortcuts cannot fit {self.name}'s input of shape {self.input_shape} to "
                f"its output of shape {self.output_shape}. Keep the size, or divide it by a stride."
            )
        return grid, (rows, columns)

    def init(self, key: jax.Array) -> tuple[dict[str, Any], calling.Statistics]:
        return calling.init(self.module, key, jnp.zeros((1, *self.input_shape)))

    def using(self, weights: Any) -> "Layer":
        return dataclasses.replace(self, weights=weights)

    @property
    def output_shape(self) -> tuple[int, ...]:
        """(units,), (steps, channels) or (height, width, channels)."""
        *sides, channels = self._signature.output_shape
        if self.activation == "glu" and channels % 2:
            raise InputError(f"glu cannot halve {self.name}'s {channels} channels. Add one.")
        return *sides, channels // 2 if self.activation == "glu" else channels

    @property
    def pooled_shape(self) -> tuple[int, ...]:
        *sides, channels = self.output_shape
        return *(math.ceil(side / self.pool_size) for side in sides), channels

    @property
    def shape(self) -> Grid:
        """How the units are laid out. A sequence is one column, and a vector one position."""
        return _grid(self.output_shape)

    @property
    def units(self) -> int:
        return math.prod(self.output_shape)

    @property
    def affine(self) -> Affine | None:
        """The kernel and the bias, if `linear` is no more than they say."""
        if not calling.is_affine(self.module, self.input_shape) or self.activation == "glu":
            return None
        return self.weights["kernel"], self.weights.get("bias", 0.0)

    @property
    def _signature(self) -> calling.Signature:
        return calling.signature(self.module, self.input_shape, self.name)

    @property
    def _window(self) -> Window:
        return min(self.pool_size, self.shape[0]), min(self.pool_size, self.shape[1])

    def _add_input(self, h: jax.Array, x: jax.Array | None) -> jax.Array:
        """h, normalised, plus x averaged down to its size, with channels repeated or cut to fit."""
        if x is None:
            raise InputError("model.shortcuts needs the layer's input. Call layer.pass_on(h, x).")
        x = jnp.broadcast_to(x, (*h.shape[:-1], x.shape[-1]))
        grid, window = self.shortcut()
        below, channels = _as_maps(x, grid), self.shape[2]
        below = below if window == (1, 1) else window_mean(below, window)
        repeated = jnp.concatenate([below] * math.ceil(channels / below.shape[3]), axis=3)
        maps = normalize(_as_maps(h, self.shape), self.normalization, (1, 2, 3))
        return (maps + repeated[..., :channels]).reshape(h.shape)


def _grid(shape: tuple[int, ...]) -> Grid:
    height, width, *_ = *shape[:-1], 1, 1
    return height, width, shape[-1]


def _as_maps(flat: jax.Array, grid: tuple[int, ...]) -> jax.Array:
    """XLA vectorises a fused loop only if all of it works on maps."""
    return flat.reshape(-1, *grid)
