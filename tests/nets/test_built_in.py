"""The built-in layers' options, against the float64 reference."""

import typing

import jax
import numpy as np
import pytest
import reference
import reference_conv
from helpers import assert_trees_close, shrunk
from rules.one_step import DATA, KEY, descending, slow, start, step_gradient

import ff_jax
from ff_jax.nets.activations import Activation

FORMULAS = {name: f for name, (f, _) in reference.ACTIVATIONS.items()} | reference.MORE_ACTIVATIONS


def test_every_activation_of_jax_has_a_name():
    others = {"dot_product_attention", "log1mexp", "logmeanexp", "logsumexp", "one_hot"}
    functions = {name for name, value in vars(jax.nn).items() if callable(value)} - others
    functions = {name for name in functions if "scaled_" not in name}
    assert functions == set(typing.get_args(Activation)) == set(FORMULAS)


def test_each_activation_acts_on_the_channels_at_each_position():
    random = np.random.default_rng(0)
    x, weights = random.normal(0, 2, (5, 3, 2, 2)), {"kernel": random.normal(size=(1, 1, 2, 4))}
    module = ff_jax.Conv(4, 1, use_bias=False)

    @jax.jit
    def each_layer(weights, x):
        layers = {name: ff_jax.Layer(name, module, (3, 2, 2), name) for name in FORMULAS}
        return {name: layer.using(weights)(x) for name, layer in layers.items()}

    z = x @ weights["kernel"][0, 0]
    expected = {name: formula(z).reshape(5, -1) for name, formula in FORMULAS.items()}
    assert_trees_close(each_layer(weights, x), expected)


@pytest.mark.parametrize(
    ("size", "stride", "padding", "sides"),
    [(3, 2, "same", (4, 3)), (2, 3, "valid", (2, 2)), (3, 1, "valid", (5, 3))],
)
def test_strides_and_padding(size, stride, padding, sides):
    shape = {"channels": (4,), "kernel_sizes": (size,), "strides": (stride,), "pools": (1,)}
    model = ff_jax.ConvNet(**shape, padding=padding, activations=("tanh",), init="uniform")
    state, batch, x = start(descending(model, ff_jax.LocalScores(ff_jax.Linear())))
    weights, margin = reference.as_float64(state.params)["layer_0"], size // 2 * (padding == "same")

    def loss():
        h = np.tanh(reference_conv.convolution(weights, x.reshape(23, 7, 5, 1), margin, stride))
        return reference.cross_entropy(h.reshape(23, -1) @ weights["head"], batch.targets)

    gradients, metrics = step_gradient(state, batch)
    assert state.net.blocks["layer_0"].shape == (*sides, 4)
    assert metrics["loss"] == pytest.approx(loss(), rel=1e-5)
    reference_conv.assert_slopes(loss, weights, gradients["layer_0"])


def test_a_shortcut_is_averaged_down_by_a_stride():
    model = ff_jax.ConvNet(channels=(2, 3), strides=(1, 2), pools=(1,), shortcuts=True)
    net = ff_jax.Network(model, ff_jax.load_dataset(ff_jax.Config(), DATA).task)
    random = np.random.default_rng(0)
    h, x = random.normal(size=(6, 4, 3, 3)), random.normal(size=(6, 7, 5, 2))
    passed_on = jax.jit(net.blocks["layer_1"].pass_on)(h.reshape(6, -1), x.reshape(6, -1))
    expected = h + reference_conv.pool(x, 2, 2, "mean")[..., [0, 1, 0]]
    assert_trees_close(passed_on, expected.reshape(6, -1))


@pytest.mark.parametrize("norm", ["batch", slow("layer")])
def test_inner_norms_in_training_and_in_prediction(norm):
    model = ff_jax.ConvNet((5,), ("tanh",), norm, channels=(4,), pools=(1,), init="uniform")
    state, batch, x = start(descending(model, ff_jax.Backprop()))
    params = reference.as_float64(state.params)

    def climb(normed):
        z = reference_conv.convolution(params["layer_0"], x.reshape(23, 7, 5, 1), 1)
        h = np.tanh(scaled(normed(z, "layer_0"), **params["layer_0"]["norm"])).reshape(23, -1)
        z = h @ params["layer_1"]["kernel"] + params["layer_1"]["bias"]
        h = np.tanh(scaled(normed(z, "layer_1"), **params["layer_1"]["norm"]))
        return h @ params["output"]["kernel"] + params["output"]["bias"]

    def scaled(z, scale, bias):
        return z * scale + bias

    def in_training(z, name):
        if norm == "layer":
            return reference.standardize(z, -1, 1e-6)
        axes = tuple(range(z.ndim - 1))
        running[name] = {"mean": 0.1 * z.mean(axes), "var": 0.9 + 0.1 * z.var(axes)}
        return reference.standardize(z, axes, 1e-5)

    def in_prediction(z, name):
        return (z - running[name]["mean"]) / np.sqrt(running[name]["var"] + 1e-5)

    def loss():
        return reference.cross_entropy(climb(in_training), batch.targets)

    running, (gradients, metrics) = {}, step_gradient(state, batch)
    for name in ("layer_0", "layer_1"):
        reference_conv.assert_slopes(loss, params[name], gradients[name])
    assert metrics["loss"] == pytest.approx(loss(), rel=1e-5)
    stepped = ff_jax.step(state, batch, KEY)[0]._replace(params=state.params)
    statistics = {name: {"batch_stats": {"norm": each}} for name, each in running.items()}
    assert_trees_close(stepped.statistics, statistics)
    expected = reference.softmax(climb(in_prediction if norm == "batch" else in_training))
    assert_trees_close(ff_jax.predict_step(stepped, batch.inputs).scores, expected)


def test_an_image_of_one_pixel_is_not_taken_for_flat_units():
    layer = ff_jax.Layer("layer_0", ff_jax.Dense(2, use_bias=False), (1, 1, 3))
    z = layer.using({"kernel": np.ones((3, 2))}).linear(np.ones((5, 1, 1, 3)))
    np.testing.assert_array_equal(z, np.full((5, 2), 3))


@pytest.mark.parametrize(
    ("init", "kernel_std", "bias_std"),
    [("uniform", 1 / 28 / 3**0.5, 1 / 28 / 3**0.5), ("normal", 1 / 28, 0), ("unit_normal", 1, 1)],
)
def test_initial_weights(init, kernel_std, bias_std):
    config = ff_jax.resolve("ff", {"model.init": init, "model.widths": (2000,)})
    layer = ff_jax.init_state(config, ff_jax.load_dataset(config)).params["layer_0"]
    np.testing.assert_allclose(layer["kernel"].std(), kernel_std, rtol=0.01)
    np.testing.assert_allclose(layer["bias"].std(), bias_std, rtol=0.05)


@pytest.mark.slow
def test_dropout_keeps_the_mean_and_acts_in_training_only():
    state, batch, _ = start(shrunk("backprop", **{"model.dropout": 0.25}))
    dropped = state.learner.net.drop(np.ones((2, 100, 100)), KEY, 1)
    assert np.mean(dropped == 0) == pytest.approx(0.25, abs=0.02)
    assert np.mean(dropped) == pytest.approx(1, abs=0.03)
    plain = start(shrunk("backprop"))[0]
    assert ff_jax.step(state, batch, KEY)[1]["loss"] != ff_jax.step(plain, batch, KEY)[1]["loss"]
    assert_trees_close(*(ff_jax.predict_step(s, batch.inputs).scores for s in (state, plain)))
