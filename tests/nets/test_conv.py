"""Convolutional layers under every rule, against the float64 reference."""

import itertools

import jax
import numpy as np
import pytest
import reference_conv as reference
from helpers import arrays, assert_trees_close, command, images, shrunk, write_images
from reference import as_float64
from rules.one_step import slow

import ff_jax as ff

COLOUR = images(23, shape=(7, 5, 3)), images(17, seed=1, shape=(7, 5, 3))
# No window divides the image, and a dense layer follows.
NET = ff.ConvNet(
    channels=(6, 3), kernel_sizes=(3, 5), pools=(2, 3), widths=(9,), activations=("tanh",)
)
POOLS = (*NET.pools, 1)


def start(rule, pooling, **changes):
    model = NET.replace(pooling=pooling, init="uniform", **changes)
    config = ff.Config(model=model, rule=rule, optimizer=ff.SGD(1.0))
    dataset = ff.load_dataset(config, COLOUR)
    state = ff.init_state(config, dataset)
    stepped, metrics = ff.step(state, dataset.train, jax.random.key(0))
    gradients = jax.tree.map(np.subtract, state.params, stepped.params)
    x = np.asarray(dataset.task.scale(dataset.train.inputs), np.float64)
    return state, as_float64(state.params), gradients, metrics, x, dataset.train


@pytest.mark.parametrize(
    ("head", "pooling"),
    [
        slow(ff.ChannelGroups(sharpness=3.0), "max"),
        slow(ff.ChannelGroups(ff.MeanActivity()), "mean"),
        (ff.SpatialEnergy(grid=3), "max"),
        slow(ff.SpatialEnergy(grid=2, root=False, frozen=True, sharpness=2.0), "rms"),
    ],
)
def test_each_layer_descends_its_own_heads_loss(head, pooling):
    state, params, gradients, metrics, x, batch = start(ff.LocalScores(head), pooling)
    predicted = ff.predict_step(state, batch.inputs).layer_scores
    by_groups = isinstance(head, ff.ChannelGroups)
    for (name, weights), pool in zip(params.items(), POOLS, strict=True):

        def logits(name=name, weights=weights, x=x):
            h = reference.layer(weights, x)
            if by_groups:
                power = 1 if isinstance(head.goodness, ff.MeanActivity) else 2
                return head.sharpness * reference.group_scores(h, 3, power)
            linear_map = np.asarray((state.running[name] if head.frozen else weights)["head"])
            return head.sharpness * reference.energy_scores(h, linear_map, head.grid, head.root)

        def loss(logits=logits):
            return reference.cross_entropy(logits(), batch.targets)

        assert_trees_close(predicted[name], logits(), atol=1e-4)
        assert metrics[f"{name}/loss"] == pytest.approx(loss(), rel=1e-4)
        reference.assert_slopes(loss, weights, gradients[name])
        pooled = reference.pool(reference.layer(weights, x), pool, pool, pooling)
        x = reference.standardize(pooled, groups=3 if by_groups else 1)


@pytest.mark.slow
@pytest.mark.parametrize("pooling", ["max", "mean", "rms"])
def test_backprop_reaches_through_every_layer(pooling):
    _, params, gradients, metrics, x, batch = start(ff.Backprop(), pooling, normalization="layer")

    def loss():
        h = x
        for i, (pool, how) in enumerate(zip(POOLS, (pooling, pooling, "max"), strict=True)):
            h = reference.pool(reference.layer(params[f"layer_{i}"], h), pool, pool, how)
            h = reference.standardize(h)
        logits = h[:, 0, 0] @ params["output"]["kernel"] + params["output"]["bias"]
        return reference.cross_entropy(logits, batch.targets)

    assert metrics["loss"] == pytest.approx(loss(), rel=1e-5)
    for name, weights in params.items():
        reference.assert_slopes(loss, weights, gradients[name])


@pytest.mark.slow
@pytest.mark.parametrize("rule", [ff.LocalScores(ff.Linear()), ff.Backprop()])
def test_shortcuts_and_smoothed_labels(rule):
    rule, between = rule.replace(smoothing=0.2), {"normalization": "layer", "shortcuts": True}
    state, params, gradients, metrics, x, batch = start(rule, "max", **between)

    def logits():
        below, found = x, {}
        for i, pool in enumerate(POOLS):
            weights = params[f"layer_{i}"]
            h = reference.layer(weights, below)
            if rule.local:
                found[f"layer_{i}"] = h.reshape(len(h), -1) @ weights["head"]
            passed_on = reference.shortcut(h, below) if i else h
            below = reference.standardize(reference.pool(passed_on, pool, pool, "max"))
        output = params.get("output")
        return found or {"output": below[:, 0, 0] @ output["kernel"] + output["bias"]}

    for group in params:
        name = group if rule.local else "output"

        def loss(name=name):
            return reference.cross_entropy(logits()[name], batch.targets, 0.2)

        assert metrics[f"{name}/loss"] == pytest.approx(loss(), rel=1e-4)
        reference.assert_slopes(loss, params[group], gradients[group])
    predicted = ff.predict_step(state, batch.inputs).scores
    np.testing.assert_array_equal(predicted.argmax(1), sum(logits().values()).argmax(1))


@pytest.mark.slow
def test_a_label_in_the_first_pixels_is_convolved_with_the_image():
    rule = ff.ForwardForward(label=ff.FirstPixels(on=2.0, off=-1.0))
    state, params, _, _, x, batch = start(rule, "max")
    scores = ff.predict_step(state, batch.inputs).layer_scores["layer_0"]
    for label, code in enumerate(3 * np.eye(3) - 1):
        x[:, 0, 0] = code
        goodness = (reference.layer(params["layer_0"], x) ** 2).mean((1, 2, 3))
        assert_trees_close(scores[:, label], goodness)


@pytest.mark.slow
def test_a_frozen_head_escapes_weight_decay():
    config = shrunk("conv", **{"rule.head.frozen": True, "epochs": 2})
    before = ff.init_state(config, ff.load_dataset(config, COLOUR))
    after = ff.train(config, data=COLOUR).model
    jax.tree.map(np.testing.assert_array_equal, after.running, before.running)
    assert not np.allclose(after.params["layer_0"]["kernel"], before.params["layer_0"]["kernel"])


@pytest.mark.slow
def test_layers_are_chosen_on_validation_data_alone():
    changes = {"rule.score_layers": "validated", "data.validation": 300, "epochs": 1}
    config = shrunk("conv", **changes, **{"optimizer.learning_rate": 1e-3})
    train, (pixels, labels) = arrays(train=500, test=100)
    run = ff.train(config, data=(train, (pixels, labels)))
    inputs, targets = ff.load_dataset(config, (train, (pixels, labels))).splits["validation"]
    layers = np.stack(list(run.model.layer_scores(inputs).values()))
    errors = [
        100 * np.mean(layers[first:end].sum(0).argmax(1) != targets)
        for first, end in itertools.combinations(range(len(layers) + 1), 2)
    ]
    assert min(errors) < errors[len(layers) - 1]  # The sum of all layers is not the best.
    assert run.result["validation_error_percent"] == pytest.approx(min(errors))
    assert run.result["test_error_percent"] == pytest.approx(run.model.error(pixels, labels))
    relabelled = ff.train(config, data=(train, (pixels, (labels + 1) % 3)))
    assert relabelled.result["weights_sha256"] == run.result["weights_sha256"]


@pytest.mark.slow
def test_the_cifar_preset_trains_predicts_and_reports_on_colour_images(tmp_path):
    write_images("colour", *images(150, shape=(32, 32, 3)))
    config = ff.resolve("conv_best:cifar10")
    channels = (8,) * len(config.model.channels)
    changes = {"data.source": "colour", "data.validation": 20, "model.channels": channels}
    run = ff.train(config, overrides=changes | {"epochs": 12, "batch_size": 25})
    assert run.result["test_error_percent"] < 30
    command(f"--model={run.workdir}", "--input=colour", "--output=out.csv", module="predict")
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 151
    assert "First-layer filters" in ff.write_report(run.workdir).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model.kernel_sizes": 2}, "must all be odd"),
        ({"model.pools": (2, 2)}, "one per layer"),
        ({"model.channels": ()}, "no convolution"),
        ({"data.source": "xor"}, "needs images"),
        ({"rule.head.type": "ChannelGroups"}, "multiples of 10"),
        ({"rule.score_layers": "validated"}, "data.validation=6000"),
        ({"model.channels": (10**5,) * 4}, "GiB"),
        ({"model.strides": (2, 2)}, "one per layer"),
        ({"model.padding": "valid", "model.kernel_sizes": 7}, "side 7 does not fit"),
        ({"model.padding": "valid", "model.shortcuts": True}, "cannot fit layer_1's input"),
        ({"rule.shortcuts": True}, "Set model.shortcuts"),
    ],
)
def test_a_net_that_cannot_work_is_refused(changes, words):
    with pytest.raises(ff.InputError, match=words):
        ff.train("conv", overrides=changes)
