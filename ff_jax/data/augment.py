"""Random changes to training images: one image's function, under `vmap`."""

import functools

import jax
import jax.numpy as jnp

from ff_jax import randomness
from ff_jax.data.dataset import Task
from ff_jax.data.warp import Warp
from ff_jax.errors import InputError
from ff_jax.part import Natural, Part


class Augment(Part):
    """Flips, warps, then shifts each image.

    `shift` is the inclusive range of a move down and right, in whole pixels. With `wrap`, what
    leaves one edge comes back at the other; without, zeros come in. `flip` mirrors half the images.
    """

    shift: tuple[int, int] = (0, 0)
    wrap: bool = True
    flip: bool = False
    warp: Warp | None = None
    min_side: Natural = 0  # Smaller images are left alone, as are inputs that are not images.

    def check(self) -> None:
        if self.shift[0] > self.shift[1]:
            raise InputError(f"shift={self.shift} is not (low, high). Try {self.shift[::-1]}.")

    @property
    def is_on(self) -> bool:
        return any(self.shift) or self.flip or self.warp is not None

    def suits(self, task: Task) -> bool:
        return task.has_images and min(task.input_shape[:2]) >= self.min_side

    def check_fit(self, task: Task) -> None:
        if task.has_images and max(map(abs, self.shift)) >= min(task.input_shape[:2]):
            raise InputError(
                f"augment.shift={self.shift} is as large as the images, of shape "
                f"{task.input_shape}. Use a smaller one, or (0, 0) for none."
            )

    def __call__(self, images: jax.Array, keys: jax.Array) -> jax.Array:
        """[n, height, width, channels] and a key per image -> the same shape, in the same units."""
        return jax.vmap(self._change)(images, keys) if self.is_on else images

    def _change(self, image: jax.Array, key: jax.Array) -> jax.Array:
        if self.flip:
            key, coin = jax.random.split(key)
            image = jnp.where(jax.random.bernoulli(coin), image[:, ::-1], image)
        if self.warp:
            key, warp_key = jax.random.split(key)
            image = self.warp(image, warp_key)
        return self._shift(image, key) if any(self.shift) else image

    def _shift(self, image: jax.Array, key: jax.Array) -> jax.Array:
        low, high = self.shift
        moves = low + randomness.integers(key, (2,), high - low + 1)
        for axis in (0, 1):
            size = image.shape[axis]
            sources = jnp.arange(size) - moves[axis]
            # An index of `size` reads as zero. The barrier stops XLA from redoing this per pixel.
            sources = sources % size if self.wrap else jnp.where(sources < 0, size, sources)
            sources = jax.lax.optimization_barrier(sources)
            image = jnp.take(
                image, sources, axis, mode="clip" if self.wrap else "fill", fill_value=0
            )
        return image


@functools.partial(jax.jit, static_argnames=("shift", "wrap"))
def jitter(
    images: jax.Array, key: jax.Array, shift: tuple[int, int] = (-2, 1), wrap: bool = True
) -> jax.Array:
    """Shifts each of `images` [n, height, width(, channels)] by its own draw from `shift`."""
    augment = Augment(shift, wrap)
    augment.check()
    return augment(images, jax.random.split(key, len(images)))
