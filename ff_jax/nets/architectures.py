"""The `model` section of a config."""

import math
from typing import Annotated, Any

from msgspec import Meta

from ff_jax.errors import InputError
from ff_jax.nets.activations import Activation
from ff_jax.nets.block import Block, Init
from ff_jax.nets.conv import Conv, Pooling
from ff_jax.nets.dense import Dense
from ff_jax.part import Count, Fraction, Part

Counts = Annotated[
    tuple[Count, ...], Meta(max_length=256, description="a tuple of up to 256 positive integers")
]
Side = Annotated[int, Meta(ge=1, le=64, description="an integer from 1 to 64")]


class Architecture(Part):
    """A stack of hidden layers. A per-layer tuple may also hold one entry for all."""

    widths: Counts = (500,)
    activations: tuple[Activation, ...] = ("relu",)
    init: Init = "normal"
    input_dropout: Fraction | None = None
    dropout: Fraction | None = None  # Of what each hidden layer passes on.

    def blocks(self, input_shape: tuple[int, ...]) -> list[Block]:
        """The hidden layers, from the bottom up. May refuse the inputs by `InputError`."""
        raise NotImplementedError

    def _dense(self, input_shape: tuple[int, ...], below: int = 0) -> list[Block]:
        sizes = (math.prod(input_shape), *self.widths)
        return [
            Dense(sizes[i], width, **self._options(below + i))
            for i, width in enumerate(self.widths)
        ]

    def _options(self, layer: int) -> dict[str, Any]:
        return {"activation": _entry(self.activations, layer), "initial": self.init}

    def _check_fit(self, name: str, *sized_by: str) -> None:
        entries = getattr(self, name)
        if len(entries) not in (1, sum(len(getattr(self, field)) for field in sized_by)):
            layers = " and ".join(f"{field}={getattr(self, field)}" for field in sized_by)
            raise InputError(
                f"{name}={entries} does not fit {layers}. "
                "Give one for all layers, or one per layer."
            )


class MLP(Architecture):
    """Dense layers of `widths`."""

    def check(self) -> None:
        self._check_fit("activations", "widths")

    def blocks(self, input_shape: tuple[int, ...]) -> list[Block]:
        return self._dense(input_shape)


class ConvNet(Architecture):
    """Convolutional layers of `channels`, each pooled by its entry in `pools`, then `widths`."""

    widths: Counts = ()
    channels: Counts = (32, 64)
    kernel_sizes: tuple[Side, ...] = (3,)
    pools: tuple[Side, ...] = (2,)
    pooling: Pooling = "max"

    def check(self) -> None:
        if not self.channels:
            raise InputError("channels=() leaves no convolution. Try (32, 64), or model.type=MLP.")
        if not all(size % 2 for size in self.kernel_sizes):
            raise InputError(f"kernel_sizes={self.kernel_sizes} must all be odd. Try (3,).")
        self._check_fit("activations", "channels", "widths")
        self._check_fit("kernel_sizes", "channels")
        self._check_fit("pools", "channels")

    def blocks(self, input_shape: tuple[int, ...]) -> list[Block]:
        if len(input_shape) != 3:
            raise InputError(
                f"model.type=ConvNet needs images, but the inputs have shape {input_shape}. "
                "Give a table of pixels its data.image_shape, or use model.type=MLP."
            )
        shape, blocks = input_shape, list[Block]()
        for i, channels in enumerate(self.channels):
            sizes = _entry(self.kernel_sizes, i), _entry(self.pools, i)
            blocks.append(Conv(shape, channels, *sizes, self.pooling, **self._options(i)))
            shape = blocks[-1].pooled_shape
        return blocks + self._dense(shape, below=len(blocks))


def _entry(entries: tuple[Any, ...], layer: int) -> Any:
    return entries[layer % len(entries)]
