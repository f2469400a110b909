"""Where positives and negatives come from, and how they are contrasted."""

import jax
import numpy as np
from helpers import assert_trees_close
from rules.one_step import DATA, KEY
from scipy import ndimage

import ff_jax


def test_hard_labels_follow_the_softmax_of_the_wrong_scores():
    task = ff_jax.load_dataset(ff_jax.Config(), DATA).task
    batch, scores = ff_jax.Batch(None, np.zeros(8000, int)), np.log([[50.0, 1, 3]] * 8000)
    drawn = ff_jax.HardLabel()(task, batch, lambda: scores, KEY).targets
    np.testing.assert_allclose(np.bincount(drawn) / 8000, [0, 0.25, 0.75], atol=0.02)


def test_a_hybrid_is_two_images_under_a_blurred_mask():
    task = ff_jax.load_dataset(ff_jax.Config(), DATA).task
    inputs = np.random.default_rng(0).normal(size=(4, 12, 9, 2)).astype(np.float32)
    mask = np.asarray(jax.random.bernoulli(KEY, 0.5, (4, 12, 9)), np.float64)
    for axis in [1, 2] * 6:
        mask = ndimage.correlate1d(mask, [0.25, 0.5, 0.25], axis, mode="nearest")
    hybrid = ff_jax.HybridImage()(task, ff_jax.Batch(inputs, None), None, KEY).inputs
    expected = np.where(mask[..., None] > 0.5, inputs, inputs[[3, 0, 1, 2]])
    np.testing.assert_array_equal(hybrid, expected)


def test_the_threshold_loss_does_not_overflow():
    loss, gradients = jax.value_and_grad(ff_jax.Threshold(10.0), (0, 1))(-1e9, 1e9)
    assert_trees_close((loss, gradients), (2e9, (-1, 1)))
