"""Warps, flips and jitter."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rules.one_step import KEY
from scipy import ndimage

import ff_jax


def test_a_warp_resamples_as_scipy_does():
    image = np.random.default_rng(0).integers(0, 256, (12, 9, 2), np.uint8)
    warp = ff_jax.Warp(affine=0.2)
    sources = np.asarray(warp.sources(12, 9, KEY))
    for channel in range(2):
        plane = image[..., channel].astype(float)
        expected = ndimage.map_coordinates(plane, sources, order=1, mode="grid-constant")
        np.testing.assert_allclose(warp(image, KEY)[..., channel], expected, atol=1e-2)
    np.testing.assert_allclose(ff_jax.Warp(0.0, 0.0, 0.0)(image, KEY), image, atol=1e-2)


@pytest.mark.slow
def test_a_warp_moves_the_centre_uniformly_up_to_its_shift():
    centre = jax.vmap(lambda key: ff_jax.Warp(elastic=0.0).sources(9, 9, key)[:, 4, 4] - 4)
    moves = centre(jax.random.split(KEY, 4000))
    np.testing.assert_allclose(
        np.quantile(moves, [0, 0.25, 0.75, 1]), [-1.5, -0.75, 0.75, 1.5], atol=0.06
    )


def test_half_the_images_are_mirrored():
    images = np.tile(np.arange(6.0).reshape(1, 2, 3, 1), (1000, 1, 1, 1))
    flipped = np.asarray(ff_jax.Augment(flip=True)(images, jax.random.split(KEY, 1000)))
    is_mirrored = (flipped == images[:, :, ::-1]).all((1, 2, 3))
    assert (flipped[~is_mirrored] == images[0]).all()
    assert 430 < is_mirrored.sum() < 570


def moves_of(original, moved, wrap):
    """Every (down, right) that explains a jittered image."""
    margin = 0 if wrap else 3
    framed = np.pad(original, [(margin, margin)] * 2 + [(0, 0)] * (original.ndim - 2))
    window = tuple(slice(margin, margin + size) for size in original.shape[:2])
    moves = [(down, right) for down in range(-3, 4) for right in range(-3, 4)]
    return [move for move in moves if (np.roll(framed, move, (0, 1))[window] == moved).all()]


@given(st.integers(0, 2**31 - 1), st.booleans(), st.sampled_from([(8, 9), (9, 8, 3)]))
def test_jitter_is_a_roll_of_each_image(seed, wrap, shape):
    originals = np.random.default_rng(seed).integers(1, 256, (5, *shape), np.uint8)
    moved = np.asarray(ff_jax.jitter(originals, jax.random.key(seed), (-2, 1), wrap))
    assert moved.dtype == np.uint8
    for pair in zip(originals, moved, strict=True):
        (move,) = moves_of(*pair, wrap)
        assert -2 <= min(move) <= max(move) <= 1


def test_jitter_draws_all_sixteen_shifts_evenly():
    dots = np.zeros((16_000, 4, 4), np.uint8)
    dots[:, 2, 2] = 1
    counts = np.asarray(ff_jax.jitter(dots, KEY)).sum(0, dtype=int)
    assert np.abs(counts - 1000).max() < 120  # Four standard deviations.
