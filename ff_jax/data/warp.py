"""A random change to one image, and the smooth distortion that suits handwriting."""

from typing import Annotated

import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates
from msgspec import Meta

from ff_jax.part import NonNegative, Part


class Transform(Part, abstract=True):
    def __call__(self, image: jax.Array, key: jax.Array) -> jax.Array:
        """[height, width, channels] as stored, such as bytes -> the same shape and units."""
        raise NotImplementedError


class Warp(Transform):
    """Resamples bilinearly under an affine map about the centre, plus an elastic field.

    The map is the identity plus N(0, affine^2), and moves by up to `shift` pixels. The field is a
    `grid` by `grid` array of N(0, elastic^2) pixels, smoothly enlarged. Zeros lie outside.
    It harms data such as spectrograms, so the presets set `mnist_only`.
    """

    affine: NonNegative = 0.09
    shift: NonNegative = 1.5
    elastic: NonNegative = 0.8
    grid: Annotated[int, Meta(ge=2, le=64, description="an integer from 2 to 64")] = 5
    mnist_only: bool = False  # Whether it is off for any source but the bundled MNIST.

    def __call__(self, image: jax.Array, key: jax.Array) -> jax.Array:
        """[height, width, channels] -> the same in float32."""
        sources = self.sources(image.shape[0], image.shape[1], key)

        def resample(channel: jax.Array) -> jax.Array:
            return map_coordinates(channel, list(sources), order=1)

        return jax.vmap(resample, in_axes=2, out_axes=2)(image.astype(jnp.float32))

    def sources(self, height: int, width: int, key: jax.Array) -> jax.Array:
        """The row and the column that each pixel is read from: [2, height, width]."""
        draws = jax.random.normal(key, (2, 3 + self.grid**2), jnp.float32)
        matrix = jnp.eye(2) + self.affine * draws[:, :2]
        move = self.shift * jax.lax.erf(draws[:, 2] / 2**0.5)  # Uniform from -shift to shift.
        coarse = self.elastic * draws[:, 3:].reshape(2, self.grid, self.grid)
        centre = (jnp.array([height, width]) - 1) / 2
        rows, columns = jnp.arange(height)[:, None] - centre[0], jnp.arange(width) - centre[1]
        affine = matrix[:, :1, None] * rows + matrix[:, 1:, None] * columns
        field = jax.image.resize(coarse, (2, height, width), "cubic")
        return affine + (centre + move)[:, None, None] + field
