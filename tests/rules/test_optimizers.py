"""Schedules and weight decay."""

import jax
import numpy as np
import pytest

import ff_jax


def test_the_cosine_schedule():
    factors = [ff_jax.Cosine(warmup=0.2)(np.float32(e), 10) for e in (0, 1, 2, 6, 10)]
    np.testing.assert_allclose(factors, [0, 0.5, 1, 0.5, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("epochs", "expected"), [(1, [1]), (3, [1, 1, 1 / 3]), (4, [1, 1, 3 / 4, 1 / 4])]
)
def test_late_decay_stays_at_zero_past_the_last_epoch(epochs, expected):
    factors = ff_jax.LateDecay()(np.arange(epochs + 3, dtype=np.float32) + 0.5, epochs)
    np.testing.assert_allclose(factors, [*expected, 0, 0, 0], atol=1e-6)


def test_weight_decay_spares_scales_and_biases_of_any_shape():
    params = {"query": {"kernel": np.ones((4, 2, 3)), "bias": np.ones((2, 3))}, "scale": np.ones(4)}
    params = jax.tree.map(np.float32, params)
    sgd = ff_jax.SGD(0.5, weight_decay=0.25).build(1, 1)
    update, _ = sgd.update(jax.tree.map(np.zeros_like, params), sgd.init(params), params)
    assert jax.tree.map(np.mean, update) == {"query": {"kernel": -0.125, "bias": 0}, "scale": 0}
