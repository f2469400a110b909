"""`block_size`, against plain autodiff of a net written out here."""

import jax
import jax.numpy as jnp
import optax
import pytest
from helpers import assert_trees_close
from rules.one_step import descending, slow, start, step_gradient, wrong_labels

import ff_jax as ff

NET = ff.MLP((7, 4, 6), ("tanh",), normalization="rms")
CUTS = {1: (0, 1), 2: (1,), "all": (), 9: ()}  # The layers above which no gradient passes.


def unit_rms(x):
    return x / jnp.sqrt((x**2).mean(1, keepdims=True))


def activities(params, x, cuts, extra=0, shortcuts=False):
    for i, weights in enumerate(params.values()):
        h = jnp.tanh(x @ weights["kernel"] + weights["bias"] + (0 if i else extra))
        yield h
        if shortcuts and i:
            h = unit_rms(h) + x[:, jnp.arange(h.shape[1]) % x.shape[1]]
        x = jax.lax.stop_gradient(unit_rms(h)) if i in cuts else unit_rms(h)


@pytest.mark.parametrize("size", [2, slow("all")])
def test_forward_forward(size):
    rule = ff.ForwardForward(ff.LabelVectors(), contrast=ff.SymBa(3.0), block_size=size)
    state, batch, x = start(descending(NET, rule))
    wrong = wrong_labels(state, batch)

    def loss(params):
        good, bad = (
            activities(params, x, CUTS[size], 3.2 * params["layer_0"]["labels"][labels])
            for labels in (batch.targets, wrong)
        )
        margins = [(b**2).mean(1) - (g**2).mean(1) for g, b in zip(good, bad, strict=True)]
        return sum(jax.nn.softplus(3 * margin).mean() for margin in margins)

    expected = jax.jit(jax.grad(loss))(state.params)
    assert_trees_close(step_gradient(state, batch)[0], expected, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("size", CUTS)
def test_local_scores_with_shortcuts(size):
    rule = ff.LocalScores(ff.Linear(), block_size=size)
    state, batch, x = start(descending(NET.replace(shortcuts=True), rule))

    def loss(params):
        layers = zip(
            activities(params, x, CUTS[size], shortcuts=True), params.values(), strict=True
        )
        errors = optax.softmax_cross_entropy_with_integer_labels
        return sum(errors(h @ weights["head"], batch.targets).mean() for h, weights in layers)

    expected = jax.jit(jax.grad(loss))(state.params)
    assert_trees_close(step_gradient(state, batch)[0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("preset", "size", "words"),
    [("recurrent", 2, "Use 1"), ("ff", 0, "block_size=0"), ("backprop", 2, "not a field")],
)
def test_a_size_that_cannot_hold_is_refused(preset, size, words):
    with pytest.raises(ff.InputError, match=words):
        ff.resolve(preset, {"rule.block_size": size})
