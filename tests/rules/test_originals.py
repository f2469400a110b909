"""Both original systems against the float64 reference."""

import functools

import jax
import numpy as np
import pytest
import reference
from helpers import arrays, assert_trees_close
from rules.one_step import slow

import ff_jax
from ff_jax.randomness import Purpose, stream

DATA = arrays(train=23)
KEY = jax.random.key(7)
PERCEPTRON = {"rule.contrast.threshold": 1.5, "augment.shift": (0, 0), "batch_size": 5}


def scaled(pixels):
    return (pixels.reshape(len(pixels), -1) / 255 - 0.1307) / 0.3081


def labelled(x, labels):
    everything = scaled(DATA[0][0])
    return reference.write_label(x, labels, 3, on=everything.max(), off=everything.min())


def perceptron_reference(params, batch, key):
    task = ff_jax.load_dataset("ff", DATA).task
    wrong = ff_jax.UniformLabel()(task, batch, None, key).targets
    x = scaled(batch.inputs)
    return reference.forward_forward(params, labelled(x, batch.targets), labelled(x, wrong), 1.5)


def gradient_of_a_step(config, data=DATA):
    """One step of SGD at rate 1 subtracts the gradient."""
    config = config.replace(optimizer=ff_jax.SGD(1.0), reduction="mean")
    dataset = ff_jax.load_dataset(config, data)
    state = ff_jax.init_state(config, dataset)
    stepped, metrics = ff_jax.step(state, dataset.train, KEY)
    gradient = jax.tree.map(np.subtract, state.params, stepped.params)
    assert all(np.abs(leaf).max() > 1e-4 for leaf in jax.tree.leaves(gradient))
    return reference.as_float64(state.params), dataset.train, metrics["loss"], gradient


@pytest.mark.parametrize("widths", [slow((7,)), (7, 4, 6)])
def test_forward_forward_gradient(widths):
    config = ff_jax.resolve("ff", PERCEPTRON | {"model.widths": widths})
    params, batch, loss, gradient = gradient_of_a_step(config)
    assert_trees_close((loss, gradient), perceptron_reference(params, batch, KEY), atol=1e-6)


@pytest.mark.parametrize(
    ("activations", "objective"),
    [
        (("relu", "tanh", "identity"), "cross_entropy"),
        slow(("leaky_relu", "sigmoid"), "cross_entropy"),
        slow(("sigmoid", "leaky_relu", "elu"), "squared_error"),
        slow(("elu", "tanh"), "squared_error"),
        (("sigmoid",), "squared_error"),
    ],
)
def test_backprop_gradient(activations, objective):
    config = ff_jax.Config(
        data=ff_jax.Data(mean=0.1307, std=0.3081),
        model=ff_jax.MLP((7, 4)[: len(activations) - 1], activations[:-1]),
        rule=ff_jax.Backprop(objective, activations[-1]),
    )
    params, batch, loss, gradient = gradient_of_a_step(config)
    targets = np.eye(3)[batch.targets]
    expected = reference.backprop(params, scaled(batch.inputs), targets, activations, objective)
    assert_trees_close((loss, gradient), expected, atol=1e-6)


def test_backprop_gradient_with_several_real_outputs():
    random = np.random.default_rng(0)
    split = random.normal(size=(9, 4)), random.normal(size=(9, 2))
    config = ff_jax.resolve("xor", {"model.widths": (5,), "model.init": "unit_normal"})
    params, _, loss, gradient = gradient_of_a_step(config, (split, split))
    standardised = (split[1] - split[1].mean(0)) / split[1].std(0)
    expected = reference.backprop(
        params, split[0], standardised, ("elu", "identity"), "squared_error"
    )
    assert_trees_close((loss, gradient), expected)


def backprop_reference(params, batch, key):
    targets = np.eye(3)[batch.targets]
    activations = ("relu", "identity")
    return reference.backprop(params, scaled(batch.inputs), targets, activations, "cross_entropy")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, perceptron_reference),
        slow({"rule": ff_jax.Backprop(), "model.normalization": None}, backprop_reference),
    ],
)
def test_two_epochs_of_adam_with_a_short_last_batch(changes, expected):
    shared = {"model.widths": (37,), "epochs": 2, "seed": 3, "optimizer.learning_rate": 0.01}
    config = ff_jax.resolve(ff_jax.resolve("ff", PERCEPTRON | shared), changes)
    dataset = ff_jax.load_dataset(config, DATA)
    params = reference.as_float64(ff_jax.init_state(config, dataset).params)
    adam, losses = reference.Adam(0.01), np.zeros(2)
    for epoch in range(2):
        order = np.argsort(jax.random.bits(stream(3, Purpose.ORDER, epoch), (23,)))
        for step, indices in enumerate(np.split(order, [5, 10, 15, 20])):
            key = jax.random.fold_in(stream(3, Purpose.RULE, epoch), step)
            loss, gradient = expected(params, dataset.train.take(indices), key)
            adam.update(
                params, jax.tree.map(functools.partial(np.multiply, len(indices)), gradient)
            )
            losses[epoch] += loss * len(indices) / 23

    run = ff_jax.train(config, data=DATA)

    assert_trees_close(run.model.params, params)
    np.testing.assert_allclose([row["loss"] for row in run.metrics], losses, rtol=1e-5)


@pytest.mark.slow
def test_scores_and_logged_figures_are_those_of_one_pass_per_label():
    data = DATA[0], arrays(test=301)[1]  # The evaluation batch does not divide 301.
    config = ff_jax.resolve("ff", PERCEPTRON | {"model.widths": (7, 4), "epochs": 1})
    run = ff_jax.train(config, data=data)
    params, (pixels, labels) = reference.as_float64(run.model.params), data[1]
    goodness = np.transpose(
        [
            [(h**2).mean(1) for *_, h in reference.climb(params, labelled(scaled(pixels), label))]
            for label in range(3)
        ],
        (1, 2, 0),
    )
    right = np.eye(3, dtype=bool)[labels]
    expected = {
        "test_error_percent": 100 * np.mean(goodness.sum(0).argmax(1) != labels),
        "layer_1/error_percent": 100 * np.mean(goodness[1].argmax(1) != labels),
        "layer_0/goodness_right": goodness[0][right].mean(),
        "layer_0/goodness_wrong": goodness[0][~right].mean(),
    }
    assert_trees_close(run.model.scores(pixels), goodness.sum(0))
    assert_trees_close({name: run.result[name] for name in expected}, expected)


def test_the_original_xor_net_follows_summed_gradient_descent():
    config = ff_jax.resolve("xor:original", {"epochs": 300})
    dataset = ff_jax.load_dataset(config)
    params = reference.as_float64(ff_jax.init_state(config, dataset).params)
    shapes = {"layer_0": {"kernel": (2, 2), "bias": (2,)}, "output": {"kernel": (2, 1)}}
    assert jax.tree.map(np.shape, params) == shapes
    x, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]]), np.array([[0], [1], [1], [0.0]])
    for _ in range(300):
        _, gradient = reference.backprop(params, x, y, ("elu", "elu"), "squared_error")
        params = jax.tree.map(lambda p, g: p - 0.01 * 4 * g, params, gradient)

    assert_trees_close(ff_jax.train(config).model.params, params)
