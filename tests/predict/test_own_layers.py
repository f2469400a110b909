"""Nets of a user's own Flax modules are saved, loaded and reported like any other."""

import shutil
from pathlib import Path

import flax.linen as nn
import numpy as np
import pytest
from helpers import ROOT, arrays, command
from own_layers import Residual, RowLSTM

import ff_jax
from ff_jax.plots import weights

DATA = arrays(60, 31)


def train(rule, *layers):
    np.savez(
        "set.npz", x_train=DATA[0][0], y_train=DATA[0][1], x_test=DATA[1][0], y_test=DATA[1][1]
    )
    model, data = ff_jax.Stack(layers=layers), ff_jax.Data("set.npz")
    return ff_jax.train(ff_jax.Config(data=data, model=model, rule=rule, epochs=2), "run")


@pytest.mark.slow
def test_batch_statistics_are_saved_and_used():
    run = train(ff_jax.LocalScores(), Residual(), nn.Dense(5))
    model = ff_jax.load(shutil.copy("run/model.npz", "alone.npz"))
    assert np.abs(model.statistics["layer_0"]["batch_stats"]["BatchNorm_0"]["mean"]).min() > 0
    assert model.weights_sha256 == run.result["weights_sha256"]
    assert model.error(*DATA[1]) == pytest.approx(run.result["test_error_percent"])
    np.testing.assert_allclose(model.scores(DATA[1][0][:1]), model.scores(DATA[1][0])[:1], 1e-5)
    assert "layer_0/Conv_0/kernel" in ff_jax.write_report("run").read_text()


@pytest.mark.slow
def test_an_lstm_predicts_in_a_new_process_once_it_is_imported():
    run = train(ff_jax.Backprop(), RowLSTM())
    arguments = "--model=run", "--input=set.npz"
    options = {"module": "predict", "env": {"PYTHONPATH": f"{Path(__file__).parent}:{ROOT}"}}
    assert "--import" in command(*arguments, status=2, **options)
    output = command(*arguments, "--import=own_layers", **options)
    assert f"Error: {run.result['test_error_percent']:.2f}%" in output
    page = ff_jax.write_report("run").read_text()
    assert ("Confusion matrix" in page, "First-layer filters" in page) == (True, False)


@pytest.mark.parametrize(
    ("shapes", "drawn"),
    [
        ({"bias": (4,), "kernel": (35, 4)}, "kernel"),
        ({"A/kernel": (3, 3, 4, 4), "B/kernel": (3, 3, 1, 4)}, "B/kernel"),
        ({"kernel": (5, 4)}, None),
        ({"kernel": (3, 1, 4)}, None),
        ({"position": (35, 4)}, None),
    ],
)
def test_only_a_kernel_that_fits_the_input_is_drawn(shapes, drawn):
    task = ff_jax.load_dataset(ff_jax.Config(), DATA).task
    found = weights.input_kernel({name: np.ones(shape) for name, shape in shapes.items()}, task)
    assert (found and found[0]) == drawn
