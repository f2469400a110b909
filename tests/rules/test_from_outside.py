"""Parts and rules that are written outside the package."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import reference
from helpers import arrays, assert_trees_close, shrunk
from own_parts import Oja, SelfContrast
from rules.one_step import DATA, KEY, descending, slow, start, step_gradient, traced, wrong_labels

import ff_jax as ff
from ff_jax.part import REGISTRY

NET = ff.MLP((7,), ("tanh",), init="uniform")


class Nested(ff.Head):
    def init(self, classes, layer, key):
        return {"head": {"kernel": 0.1 * jax.random.normal(key, (layer.units, classes))}}

    def __call__(self, classes, layer, weights, z, key):
        return layer.activate(z) @ weights["head"]["kernel"]


class Gates(ff.LabelInput):
    def init(self, task, width, key):
        return {"gates": jax.random.normal(key, (task.outputs, width))}

    def __call__(self, task, layer, inputs, codes):
        return layer.linear(inputs) * (codes @ layer.weights["gates"])


class Sign(ff.Optimizer):
    def direction(self):
        return optax.scale_by_sign()


class Fill(ff.Transform):
    value: float = 255.0

    def __call__(self, image, key):
        return jnp.full(image.shape, self.value)


def test_a_head_with_a_leaf_named_kernel_and_an_optimiser_and_a_transform():
    """One whole run, at a width that the loop might like to pad."""
    config = ff.Config(
        model=NET.replace(widths=(37,)),
        rule=ff.LocalScores(Nested()),
        optimizer=Sign(0.25),
        augment=ff.Augment(transforms={"fill": Fill(200.0)}),
        epochs=1,
    )
    state, batch, _ = start(config)
    weights = reference.as_float64(state.params)["layer_0"]
    x = np.asarray(state.net.task.scale(np.full((23, 35), 200)), np.float64).reshape(23, 35)
    h = np.tanh(x @ weights["kernel"] + weights["bias"])
    errors = reference.softmax(h @ weights["head"]["kernel"]) - np.eye(3)[batch.targets]
    delta = errors @ weights["head"]["kernel"].T * (1 - h**2)
    gradient = {"kernel": x.T @ delta, "bias": delta.sum(0), "head": {"kernel": h.T @ errors}}
    expected = jax.tree.map(lambda w, g: w - 0.25 * np.sign(g), weights, gradient)
    assert_trees_close(ff.train(config, data=DATA).model.params["layer_0"], expected)


class Clashing(Nested):
    def init(self, classes, layer, key):
        return super().init(classes, layer, key)["head"]


def test_a_heads_weight_cannot_take_the_place_of_the_layers():
    with pytest.raises(ff.InputError, match="both name a weight kernel"):
        traced(ff.Config(rule=ff.LocalScores(Clashing())))


def test_a_label_input():
    state, batch, x = start(descending(NET, ff.ForwardForward(Gates(), contrast=ff.SymBa(3.0))))
    weights = reference.as_float64(state.params)["layer_0"]
    z = x @ weights["kernel"] + weights["bias"]
    goodness = (np.tanh(z[:, None] * weights["gates"]) ** 2).mean(2)
    good, bad = (goodness[range(23), each] for each in (batch.targets, wrong_labels(state, batch)))
    gradients, metrics = step_gradient(state, batch)
    assert metrics["loss"] == pytest.approx(reference.softplus(3 * (bad - good)).mean(), rel=1e-5)
    assert np.abs(gradients["layer_0"]["gates"]).min() > 0
    assert_trees_close(ff.predict_step(state, batch.inputs).scores, goodness)


@pytest.mark.slow
def test_a_pair_maker_that_changes_the_positive_too():
    rule = ff.ForwardForward(None, SelfContrast(), contrast=ff.Threshold(0.5), readout="predicts")
    state, batch, x = start(descending(ff.MLP((7, 4)), rule))
    layers = reference.as_float64(state.params)
    del layers["readout"]
    pair = reference.unit_rms(x + x), reference.unit_rms(x + np.roll(x, 1, axis=0))
    _, expected = reference.forward_forward(layers, *pair, 0.5)
    gradients, _ = step_gradient(state, batch)
    assert_trees_close({name: gradients[name] for name in layers}, expected, atol=1e-6)


def test_a_rule_that_gives_updates():
    state, batch, x = start(descending(ff.MLP((7, 4)), Oja(readout=ff.Predicts())))
    params, (gradients, metrics) = reference.as_float64(state.params), step_gradient(state, batch)
    for name, below, h in reference.climb(params, x):
        growth = below.T @ h / 23 - params[name]["kernel"] * (h**2).mean(0)
        assert_trees_close(gradients[name], {"kernel": -growth, "bias": np.zeros(h.shape[1])})
    features = np.hstack([reference.unit_rms(h) for *_, h in reference.climb(params, x)])
    errors = 1 / 3 - np.eye(3)[batch.targets]
    assert_trees_close(gradients["readout"]["kernel"], features.T @ errors / 23)
    assert metrics["loss"] == pytest.approx(np.log(3))


@pytest.mark.slow
def test_a_rule_that_gives_updates_learns():
    config = ff.Config(model=ff.MLP((16,)), rule=Oja(readout=ff.Predicts()), batch_size=20)
    run = ff.train(config.replace(optimizer=ff.Adam(0.01)), data=arrays(200, 100))
    assert run.result["test_error_percent"] < 10


class Transposed(Oja):
    def gradients(self, net, params, running, batch, key):
        return ff.Gradients({"layer_0": {"kernel": params["layer_0"]["kernel"].T}})


class OneScore(ff.Head):
    def __call__(self, classes, layer, weights, z, key):
        return z[:, :1]


class Idle(ff.Rule):
    init = Oja.init


class PerExample(Idle):
    def loss(self, net, params, running, batch, key):
        return ff.Losses({"layer_0": net.climb(params, batch.inputs)["layer_0"].h.mean(1)})


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (Transposed(), r"gradients for layer_0 are .*\(7, 35\)"),
        (ff.LocalScores(OneScore()), r"rule.head gives \(\d+, 1\)"),
        (Idle(), "Give it `loss` or `gradients`"),
        (PerExample(), "Give its mean over the batch"),
    ],
)
def test_what_a_step_cannot_use_is_refused(rule, words):
    with pytest.raises(ff.InputError, match=words):
        traced(ff.Config(model=NET, rule=rule))


@pytest.fixture
def fork():
    """Defines classes as if in a file of the package, and forgets them afterwards."""
    known = dict(REGISTRY)
    yield lambda base, **body: type("Fork", (base,), {"__module__": "ff_jax.rules.fork", **body})
    REGISTRY.clear()
    REGISTRY.update(known)


def test_a_subclass_inside_the_package_does_not_hide_its_base(fork):
    rule = fork(ff.ForwardForward)
    assert type(ff.resolve("ff").rule) is ff.ForwardForward
    assert type(ff.resolve("ff", {"rule.type": "Fork"}).rule) is rule


class Halved(ff.MeanSquare):
    def __call__(self, activities):
        return super().__call__(activities) / 2


@pytest.mark.parametrize("is_inside", [True, slow(False)])
def test_all_label_contrast_uses_a_goodness_that_has_been_changed(fork, is_inside):
    goodness = (
        fork(ff.MeanSquare, __call__=lambda _, h: (h**2).mean(-1) / 2) if is_inside else Halved
    )
    halved, batch, _ = start(shrunk("ff_fast", **{"rule.head.goodness": goodness()}))
    softer, _, _ = start(shrunk("ff_fast", **{"rule.head.sharpness": 4}))
    assert_trees_close(step_gradient(halved, batch)[0], step_gradient(softer, batch)[0], atol=1e-6)


def test_what_a_rule_may_ask_of_the_net():
    model = ff.ConvNet((5,), channels=(4,), dropout=0.5)
    net = ff.Network(model, ff.load_dataset(ff.Config(), DATA).task)
    assert {name: block.units for name, block in net.blocks.items()} == {
        "layer_0": 140,
        "layer_1": 5,
    }

    @jax.jit
    def climb(x):
        first, second = net.layers(net.init(KEY)).values()
        h = first(x)
        return h, first.pool(h), second(net.drop(first.pool(h), KEY, 1))

    h, pooled, top = climb(np.random.default_rng(0).normal(size=(2, 6, 35)))
    assert (h.shape, pooled.shape, top.shape) == ((2, 6, 140), (2, 6, 48), (2, 6, 5))
    assert net.blocks["layer_0"].shape == (7, 5, 4)
    assert np.min(h) == 0


@pytest.mark.parametrize("field", [{"normalization": "layer"}, {"shortcuts": True}])
def test_a_field_of_the_net_is_refused_on_a_rule(field):
    with pytest.raises(ff.InputError, match=f"Set model.{min(field)}"):
        ff.LocalScores(**field)
