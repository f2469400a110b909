"""The later Forward-Forward methods and their parts, against the float64 reference."""

import jax
import numpy as np
import pytest
import reference
from helpers import assert_trees_close, shrunk
from rules.one_step import KEY, slow, start, step_gradient, wrong_labels

import ff_jax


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


@pytest.mark.parametrize("preset", ["ff_best", slow("mono_forward")])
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


@pytest.mark.slow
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


@pytest.mark.slow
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


def test_dead_units_are_counted():
    state, batch, _ = start(shrunk("ff_fast"))
    state.params["layer_0"]["bias"] = np.where(np.arange(40) < 10, -1e3, 1.0)
    metrics = ff_jax.training.evaluation.evaluate(state, {"test": batch})
    assert metrics["layer_0/dead_percent"] == 25
