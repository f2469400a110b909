"""The `model` section of a config."""

import dataclasses
from typing import Annotated, Any, Literal

import flax.linen as nn
from msgspec import Meta

from ff_jax.errors import InputError
from ff_jax.nets.activations import Activation
from ff_jax.nets.layer import Layer, Pooling
from ff_jax.nets.modules import Conv, Dense, Init, InnerNorm, Padding
from ff_jax.nets.normalization import Normalization
from ff_jax.part import Count, Fraction, Part

Counts = Annotated[
    tuple[Count, ...], Meta(max_length=256, description="a tuple of up to 256 positive integers")
]
Side = Annotated[int, Meta(ge=1, le=64, description="an integer from 1 to 64")]


class Architecture(Part, abstract=True):
    """Hidden layers, and what passes between them. A per-layer tuple may hold one entry for all.

    A `normalization` of "auto" is the one that the rule usually has.
    """

    _: dataclasses.KW_ONLY
    init: Init = "normal"
    normalization: Normalization | Literal["auto"] | None = "auto"
    shortcuts: bool = False
    input_dropout: Fraction | None = None
    dropout: Fraction | None = None

    def outline(self) -> list[dict[str, Any]]:
        """Each `Layer`'s module, activation and pooling, from the bottom up."""
        raise NotImplementedError

    def sized(self, shape: tuple[int, ...]) -> dict[str, Layer]:
        """The layers for inputs of that shape, by group name."""
        layers: dict[str, Layer] = {}
        how = None if self.normalization == "auto" else self.normalization
        for i, fields in enumerate(self.outline()):
            name, has_shortcut = f"layer_{i}", self.shortcuts and i > 0
            layer = Layer(
                name, input_shape=shape, normalization=how, has_shortcut=has_shortcut, **fields
            )
            if has_shortcut:
                layer.shortcut()  # Refuses one that cannot fit, before any training.
            layers[name], shape = layer, layer.pooled_shape
        return layers

    def _each(self, name: str, *sized_by: str) -> tuple[Any, ...]:
        entries, count = getattr(self, name), sum(len(getattr(self, field)) for field in sized_by)
        if len(entries) not in (1, count):
            raise InputError(
                f"{name}={entries} does not fit the {count} layer(s) of {' and '.join(sized_by)}. "
                "Give one for all layers, or one per layer."
            )
        return tuple(entries * count if len(entries) == 1 else entries)

    def check(self) -> None:
        self.outline()


class Stack(Architecture):
    """Any Linen modules. Each gives a layer's pre-activations: use `identity` if it has its own."""

    layers: tuple[nn.Module, ...] = ()
    activations: tuple[Activation, ...] = ("relu",)
    pools: tuple[Side, ...] = (1,)
    pooling: Pooling = "max"

    def outline(self) -> list[dict[str, Any]]:
        activations, pools = self._each("activations", "layers"), self._each("pools", "layers")
        return [
            {"module": module, "activation": name, "pool_size": pool, "pooling": self.pooling}
            for module, name, pool in zip(self.layers, activations, pools, strict=True)
        ]


class MLP(Architecture):
    """Dense layers of `widths`."""

    widths: Counts = (500,)
    activations: tuple[Activation, ...] = ("relu",)
    inner_norm: InnerNorm | None = None

    def outline(self) -> list[dict[str, Any]]:
        modules = [Dense(n, initial=self.init, inner_norm=self.inner_norm) for n in self.widths]
        return Stack(tuple(modules), self._each("activations", "widths")).outline()


class ConvNet(Architecture):
    """Convolutional layers of `channels`, each pooled by its entry in `pools`, then `widths`."""

    widths: Counts = ()
    activations: tuple[Activation, ...] = ("relu",)
    inner_norm: InnerNorm | None = None
    channels: Counts = (32, 64)
    kernel_sizes: tuple[Side, ...] = (3,)
    strides: tuple[Side, ...] = (1,)
    padding: Padding = "same"
    pools: tuple[Side, ...] = (2,)
    pooling: Pooling = "max"

    def outline(self) -> list[dict[str, Any]]:
        if not self.channels:
            raise InputError("channels=() leaves no convolution. Try (32, 64), or model.type=MLP.")
        if self.padding == "same" and not all(size % 2 for size in self.kernel_sizes):
            raise InputError(
                f"kernel_sizes={self.kernel_sizes} must all be odd to keep the image's size. "
                "Try (3,), or model.padding=valid."
            )
        sizes, strides = self._each("kernel_sizes", "channels"), self._each("strides", "channels")
        shared: dict[str, Any] = {"initial": self.init, "inner_norm": self.inner_norm}
        convolutions = zip(self.channels, sizes, strides, strict=True)
        modules = (
            *(Conv(*each, self.padding, **shared) for each in convolutions),
            *(Dense(width, **shared) for width in self.widths),
        )
        pools = self._each("pools", "channels") + (1,) * len(self.widths)
        activations = self._each("activations", "channels", "widths")
        return Stack(modules, activations, pools, self.pooling).outline()
