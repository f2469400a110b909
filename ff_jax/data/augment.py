"""Random changes to training images: one image's function, under `vmap`."""

import dataclasses
import functools
from typing import Self

import jax
import jax.numpy as jnp

from ff_jax import randomness
from ff_jax.data.dataset import Task
from ff_jax.data.warp import Transform, Warp
from ff_jax.errors import InputError
from ff_jax.part import Natural, Part


class Augment(Part):
    """Flips, warps and shifts each image, then applies `transforms` in the order of their names.

    `shift` is the inclusive range of a move down and right, in whole pixels. With `wrap`, what
    leaves one edge comes back at the other; without, zeros come in. `flip` mirrors half the images.
    """

    shift: tuple[int, int] = (0, 0)
    wrap: bool = True
    flip: bool = False
    warp: Warp | None = None
    min_side: Natural = 0  # Smaller images are left alone, as are inputs that are not images.
    transforms: dict[str, Transform] = dataclasses.field(default_factory=dict, hash=False)

    def __call__(self, images: jax.Array, keys: jax.Array) -> jax.Array:
        """[n, height, width, channels] and a key per image -> the same shape, in the same units."""
        return jax.vmap(self._change)(images, keys) if self.is_on else images

    def _change(self, image: jax.Array, key: jax.Array) -> jax.Array:
        if self.flip:
            key, own = jax.random.split(key)
            image = jnp.where(jax.random.bernoulli(own), image[:, ::-1], image)
        if self.warp:
            key, own = jax.random.split(key)
            image = self.warp(image, own)
        if any(self.shift):
            image = _shift(image, key, self.shift, self.wrap)
        for i, name in enumerate(sorted(self.transforms)):
            shape, image = image.shape, self.transforms[name](image, jax.random.fold_in(key, i))
            if image.shape != shape:
                raise InputError(
                    f"augment.transforms.{name} turns {shape} into {image.shape}. Keep the shape."
                )
        return image

    @property
    def is_on(self) -> bool:
        return bool(any(self.shift) or self.flip or self.warp or self.transforms)

    def applies_to(self, task: Task) -> bool:
        return task.has_images and min(task.input_shape[:2]) >= self.min_side

    def suited_to(self, task: Task, source: str) -> Self:
        """What is left of it for that data."""
        if not self.applies_to(task):
            return self.replace(shift=(0, 0), flip=False, warp=None, transforms={})
        is_unsuited = self.warp and self.warp.mnist_only and source != "mnist"
        return self.replace(warp=None) if is_unsuited else self

    def check(self) -> None:
        if self.shift[0] > self.shift[1]:
            raise InputError(f"shift={self.shift} is not (low, high). Try {self.shift[::-1]}.")

    def check_fit(self, task: Task) -> None:
        if task.has_images and max(map(abs, self.shift)) >= min(task.input_shape[:2]):
            raise InputError(
                f"augment.shift={self.shift} is as large as the images, of shape "
                f"{task.input_shape}. Use a smaller one, or (0, 0) for none."
            )


def _shift(image: jax.Array, key: jax.Array, shift: tuple[int, int], wrap: bool) -> jax.Array:
    low, high = shift
    moves = low + randomness.integers(key, (2,), high - low + 1)
    for axis in (0, 1):
        size = image.shape[axis]
        sources = jnp.arange(size) - moves[axis]
        # An index of `size` reads as zero. The barrier stops XLA from redoing this per pixel.
        sources = sources % size if wrap else jnp.where(sources < 0, size, sources)
        sources = jax.lax.optimization_barrier(sources)
        image = jnp.take(image, sources, axis, mode="clip" if wrap else "fill", fill_value=0)
    return image


@functools.partial(jax.jit, static_argnames=("shift", "wrap"))
def jitter(
    images: jax.Array, key: jax.Array, shift: tuple[int, int] = (-2, 1), wrap: bool = True
) -> jax.Array:
    """Shifts each of `images` [n, height, width(, channels)] by its own draw from `shift`."""
    augment = Augment(shift, wrap)
    augment.check()
    return augment(images, jax.random.split(key, len(images)))
