"""The later Forward-Forward methods and their parts, against the float64 reference."""

import jax
import numpy as np
import pytest
import reference
from helpers import arrays, assert_trees_close, shrunk
from scipy import ndimage

import ff_jax
from ff_jax.kernels.pair_sums import pair_sums

DATA = arrays(train=23)
KEY = jax.random.key(5)


def start(config):
    dataset = ff_jax.load_dataset(config, DATA)
    state = ff_jax.init_state(config, dataset)
    x = np.asarray(dataset.task.scale(dataset.train.inputs), np.float64).reshape(23, -1)
    return state, dataset.train, x


def step_gradient(state, batch):
    stepped, metrics = ff_jax.step(state, batch, KEY)
    return jax.tree.map(np.subtract, state.params, stepped.params), metrics


def wrong_labels(state, batch):
    return np.asarray(ff_jax.UniformLabel()(state.learner.net.task, batch, None, KEY).targets)


def test_four_steps_of_hintons_recipe():
    config = shrunk("hinton", **{"rule.negatives.type": "UniformLabel", "epochs": 4})
    state, batch, x = start(config)
    params = reference.as_float64(state.params)
    velocity = jax.tree.map(np.zeros_like, params)
    means = dict.fromkeys(state.running, 0.5)
    positive, negative = (
        reference.write_label(x, labels, 3, on=1, off=0)
        for labels in (batch.targets, wrong_labels(state, batch))
    )
    neutral = reference.write_label(x, 0, 3, on=1 / 3, off=1 / 3)
    for gain in (1, 1, 3 / 4, 1 / 4):
        state, _ = ff_jax.step(state, batch, KEY)
        ascent, means = reference.hinton_signals(
            params, means, positive, negative, neutral, batch.targets
        )
        velocity = jax.tree.map(lambda v, g: 0.9 * v + 0.1 * g, velocity, ascent)
        for group, weights in params.items():
            rate, decay = (0.1, 0.003) if group == "readout" else (0.01, 0.001)
            for name, array in weights.items():
                array += gain * rate * (velocity[group][name] - decay * array * (name == "kernel"))

    assert np.abs(params["readout"]["kernel"]).max() > 1e-3
    assert_trees_close((state.params, state.running), (params, means), atol=2e-7)


@pytest.mark.parametrize("preset", ["ff_best", "mono_forward"])
def test_local_scores_follow_finite_differences_of_each_layers_own_loss(preset):
    changes = {"model.widths": (40, 9, 12), "model.input_dropout": None}
    state, batch, x = start(shrunk(preset, **changes, optimizer=ff_jax.SGD(1.0)))
    gradients, metrics = step_gradient(state, batch)
    params, random = reference.as_float64(state.params), np.random.default_rng(0)
    for name, loss in reference.local_losses(params, x, batch.targets):
        assert metrics[f"{name}/loss"] == pytest.approx(loss, rel=1e-5)
        for key, array in params[name].items():
            direction = random.normal(size=array.shape)
            moved = params | {name: params[name] | {key: array + 1e-8 * direction}}
            slope = (dict(reference.local_losses(moved, x, batch.targets))[name] - loss) / 1e-8
            assert np.sum(gradients[name][key] * direction) == pytest.approx(slope, rel=1e-3)


def test_the_recurrent_gradient_and_scores():
    changes = {"model.widths": (7, 4, 6), "optimizer": ff_jax.SGD(1.0), "rule": ff_jax.Recurrent()}
    state, batch, x = start(ff_jax.resolve(ff_jax.Config(), changes))
    params = reference.as_float64(state.params)
    expected = jax.tree.map(np.zeros_like, params)
    for sign, labels in ((-1, batch.targets), (1, wrong_labels(state, batch))):
        for layers in reference.recurrent_states(params, x, np.eye(3)[labels], 8):
            for name, (below, above, fresh, h) in layers.items():
                pull = sign * reference.sigmoid(sign * ((h**2).mean(1) - 1))
                delta = pull[:, None] * 2 * h * 0.7 * (fresh > 0) / h.size / 8
                expected[name]["kernel"] += below.T @ delta
                expected[name]["top_down"]["kernel"] += above.T @ delta
                expected[name]["bias"] += delta.sum(0)
    assert_trees_close(step_gradient(state, batch)[0], expected, atol=1e-6)

    scores = np.zeros((23, 3))
    for label in range(3):
        for layers in list(reference.recurrent_states(params, x, np.eye(3)[[label] * 23], 5))[2:]:
            scores[:, label] += sum((h**2).mean(1) for *_, h in layers.values()) / 3
    assert_trees_close(ff_jax.predict_step(state, batch.inputs).scores, scores)


def test_symba_on_learned_label_vectors():
    rule = ff_jax.ForwardForward(label=ff_jax.LabelVectors(), contrast=ff_jax.SymBa(3.0))
    state, batch, x = start(ff_jax.Config(rule=rule, model=ff_jax.MLP((7,))))
    layer = reference.as_float64(state.params)["layer_0"]
    good, bad = (
        (np.maximum(x @ layer["kernel"] + 3.2 * layer["labels"][labels], 0) ** 2).mean(1)
        for labels in (batch.targets, wrong_labels(state, batch))
    )
    expected = np.logaddexp(0, 3 * (bad - good)).mean()
    assert ff_jax.step(state, batch, KEY)[1]["loss"] == pytest.approx(expected, rel=1e-5)


def test_hard_labels_follow_the_softmax_of_the_wrong_scores():
    task = start(ff_jax.Config())[0].learner.net.task
    batch, scores = ff_jax.Batch(None, np.zeros(8000, int)), np.log([[50.0, 1, 3]] * 8000)
    drawn = ff_jax.HardLabel()(task, batch, lambda: scores, KEY).targets
    np.testing.assert_allclose(np.bincount(drawn) / 8000, [0, 0.25, 0.75], atol=0.02)


def test_a_hybrid_is_two_images_under_a_blurred_mask():
    task = start(ff_jax.Config())[0].learner.net.task
    inputs = np.random.default_rng(0).normal(size=(4, 12, 9, 2)).astype(np.float32)
    mask = np.asarray(jax.random.bernoulli(KEY, 0.5, (4, 12, 9)), np.float64)
    for axis in [1, 2] * 6:
        mask = ndimage.correlate1d(mask, [0.25, 0.5, 0.25], axis, mode="nearest")
    hybrid = ff_jax.HybridImage()(task, ff_jax.Batch(inputs, None), None, KEY).inputs
    expected = np.where(mask[..., None] > 0.5, inputs, inputs[[3, 0, 1, 2]])
    np.testing.assert_array_equal(hybrid, expected)


def test_a_warp_resamples_as_scipy_does():
    image = np.random.default_rng(0).integers(0, 256, (12, 9, 2), np.uint8)
    warp = ff_jax.Warp(affine=0.2)
    sources = np.asarray(warp.sources(12, 9, KEY))
    for channel in range(2):
        plane = image[..., channel].astype(float)
        expected = ndimage.map_coordinates(plane, sources, order=1, mode="grid-constant")
        np.testing.assert_allclose(warp(image, KEY)[..., channel], expected, atol=1e-2)
    np.testing.assert_allclose(ff_jax.Warp(0.0, 0.0, 0.0)(image, KEY), image, atol=1e-2)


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


def test_dropout_keeps_the_mean_and_acts_in_training_only():
    state, batch, _ = start(shrunk("backprop", **{"model.dropout": 0.25}))
    dropped = state.learner.net.drop(np.ones((2, 100, 100)), KEY, 1)
    assert np.mean(dropped == 0) == pytest.approx(0.25, abs=0.02)
    assert np.mean(dropped) == pytest.approx(1, abs=0.03)
    plain = start(shrunk("backprop"))[0]
    assert ff_jax.step(state, batch, KEY)[1]["loss"] != ff_jax.step(plain, batch, KEY)[1]["loss"]
    assert_trees_close(*(ff_jax.predict_step(s, batch.inputs).scores for s in (state, plain)))


def test_dead_units_are_counted():
    state, batch, _ = start(shrunk("ff_fast"))
    state.params["layer_0"]["bias"] = np.where(np.arange(40) < 10, -1e3, 1.0)
    metrics = ff_jax.training.evaluation.evaluate(state, {"test": batch})
    assert metrics["layer_0/dead_percent"] == 25


@pytest.mark.parametrize("shape", [(1, 1, 1), (96, 3, 48), (101, 50, 7), (2, 2, 1601)])
def test_sums_in_slices_have_the_values_and_gradients_of_the_whole(shape):
    batch, classes, units = shape
    random = np.random.default_rng(0)
    z, labels = random.normal(size=(batch, units)), random.normal(size=(classes, units))
    cotangent = random.normal(size=(batch, classes))

    @jax.jit
    def in_slices(z, labels, cotangent):
        sums, pull_back = jax.vjp(lambda *pair: pair_sums(jax.numpy.sin, *pair), z, labels)
        return sums, *pull_back(cotangent)

    pairs = z[:, None] + labels
    slopes = np.cos(pairs) * cotangent[..., None]
    expected = np.sin(pairs).sum(2), slopes.sum(1), slopes.sum(0)
    assert_trees_close(in_slices(z, labels, cotangent), expected, atol=3e-5)


class Halved(ff_jax.MeanSquare):
    def __call__(self, activities):
        return super().__call__(activities) / 2


def test_all_label_contrast_uses_a_goodness_that_a_user_has_changed():
    halved, batch, _ = start(shrunk("ff_fast", **{"rule.head.goodness": Halved()}))
    softer, _, _ = start(shrunk("ff_fast", **{"rule.head.sharpness": 4}))
    assert_trees_close(step_gradient(halved, batch)[0], step_gradient(softer, batch)[0], atol=1e-6)
