"""JAX's transforms work through `predict_step`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_trees_close
from own_parts import Noisy, Residual
from rules.one_step import start, traced

import ff_jax as ff

SMOOTH = {"activations": ("tanh",), "init": "uniform"}
MLP = ff.MLP((7, 4), **SMOOTH)
CONV = ff.ConvNet((6,), channels=(3,), pooling="mean", **SMOOTH)
ONCE = {"trained_iterations": (2, 2), "scored_iterations": (2, 2)}
CONFIGS = {
    "all labels": ff.Config(model=MLP, rule=ff.LocalScores()),
    "perceptron": ff.Config(model=MLP, rule=ff.ForwardForward(ff.FirstPixels(normalize=True))),
    "readout": ff.Config(model=MLP, rule=ff.ForwardForward(readout=ff.Predicts())),
    "recurrent": ff.Config(model=MLP, rule=ff.Recurrent(**ONCE)),
    "energy": ff.Config(model=CONV, rule=ff.LocalScores(ff.SpatialEnergy(2), block_size=2)),
    "backprop": ff.Config(model=CONV.replace(pooling="max"), rule=ff.Backprop()),
    "modules": ff.Config(model=ff.Stack((Noisy(), Residual(3)), ("tanh",)), rule=ff.Backprop()),
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * bool(i)) for i, name in enumerate(CONFIGS)],
)
def test_both_modes_give_the_slope_of_the_scores(name):
    """A cut that is for learning must not hide any of a score's dependence on the input."""
    state, batch, _ = start(CONFIGS[name])
    random = np.random.default_rng(0)
    if "readout" in state.params:  # It starts at zero.
        state.params["readout"] = {"kernel": np.float32(random.normal(size=(11, 3)))}
    x = np.float32(batch.inputs[:4])
    direction, weights = (np.float32(random.normal(size=shape)) for shape in (x.shape, (4, 3)))

    def total(x):
        return jnp.sum(weights * ff.predict_step(state, x).scores)

    @jax.jit
    def slopes(x):
        ahead, behind = jax.vmap(total)(jnp.stack([x + 0.1 * direction, x - 0.1 * direction]))
        forward = jax.jvp(total, (x,), (direction,))[1]
        return (ahead - behind) / 0.2, forward, jnp.vdot(jax.grad(total)(x), direction)

    difference, forward, reverse = map(float, slopes(x))
    assert abs(difference) > 1e-4
    assert_trees_close(forward, reverse, atol=1e-7)
    assert forward == pytest.approx(difference, rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("name", CONFIGS)
def test_they_work_on_the_weights_too(name):
    state, *_ = traced(CONFIGS[name])

    def transformed(state):
        def total(params):
            return ff.predict_step(state._replace(params=params), np.ones((2, 35))).scores.sum()

        ensemble = jax.vmap(total)(jax.tree.map(lambda w: jnp.stack([w] * 5), state.params))
        return ensemble, jax.jvp(total, *[(state.params,)] * 2)[1], jax.grad(total)(state.params)

    shapes = jax.tree.map(jnp.shape, (jax.eval_shape(transformed, state), state.params))
    assert shapes[0] == ((5,), (), shapes[1])
