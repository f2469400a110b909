"""A run that has learned nothing says so."""

import dataclasses

import numpy as np
import pytest
from helpers import StopAfter, small

import ff_jax
from ff_jax.runs import diagnosis, job


def warning(labels, row, config="backprop", inputs=None, **overrides):
    if inputs is None:
        inputs = np.random.default_rng(0).normal(size=(len(labels), 3))
    data = (inputs, labels), (inputs, labels)
    resolved = ff_jax.resolve(config, {"data.validation": 0, "model.widths": (8, 7)} | overrides)
    (prepared,) = job.prepare([resolved], data)
    return diagnosis.warning(prepared, row) or ""


@pytest.mark.parametrize(
    ("counts", "error", "chance"),
    [
        ([1000] * 10, 89.6, "90.00%"),
        ([1000] * 10, 89.2, None),
        ([960, 40], 4.0, "4.00%"),
        ([960, 40], 3.0, None),
        ([2, 2], 50.0, "50.00%"),
        ([2, 2], 25.0, None),
    ],
)
def test_chance_is_the_error_of_the_commonest_class(counts, error, chance):
    said = warning(np.repeat(np.arange(len(counts)), counts), {"test_error_percent": error})
    assert f"against {chance}" in said if chance else not said


def test_chance_is_a_random_guess_where_the_commonest_class_does_worse():
    inputs = np.random.default_rng(0).normal(size=(200, 3))
    data = [(inputs[i::2], np.repeat([i, 1 - i], [60, 40])) for i in (0, 1)]
    (prepared,) = job.prepare([ff_jax.resolve("xor")], data)
    said = diagnosis.warning(prepared, {"test_error_percent": 49.0})
    assert "guessing at random (49.00% against 50.00%)" in said


def test_chance_for_real_targets_is_the_error_of_the_mean():
    targets = np.resize([8.5, 12.5], 100)
    assert "the mean (3.95 against 4)" in warning(targets, {"test_mean_squared_error": 3.95})
    assert not warning(targets, {"test_mean_squared_error": 3.5})


def test_a_dead_layer_is_named_even_if_the_error_is_low():
    row = {"test_error_percent": 1, "layer_0/dead_percent": 70, "layer_1/dead_percent": 100}
    said = warning(np.arange(100) % 2, row)
    assert said.startswith("Warning: 100% of the units of layer_1 never fire. Likely cause: steps")


def test_on_photographs_hintons_inputs_are_not_centred_and_his_label_is_faint():
    photographs = np.random.default_rng(0).integers(60, 200, (100, 32, 32, 3), np.uint8)
    row = {"test_error_percent": 90, "layer_0/dead_percent": 99.5}
    said = warning(np.arange(100) % 10, row, "hinton", photographs)
    assert "data.mean=None" in said
    assert "rule.label.on=20" in said


def test_a_healthy_run_has_no_warning(unbroken):
    assert not [note for note in unbroken.notes if "Warning" in note]


def test_a_run_and_a_sweep_say_it_and_keep_it(source):
    idle, alone, swept = small(source, optimizer__learning_rate=1e-9), StopAfter(), StopAfter()
    run = ff_jax.train(idle, "run", monitor=alone)
    assert "at chance" in alone.notes[-1]
    assert run.notes[-1] == alone.notes[-1]
    ff_jax.train(idle, "run", monitor=alone)
    assert alone.notes[-1] == run.notes[-1]
    ff_jax.train_many([idle.replace(name="idle"), small(source)], "sweep", monitor=swept, at_once=1)
    assert [note for note in swept.notes if "Warning" in note] == [f"idle: {run.notes[-1]}"]


def test_the_data_is_described_once_before_training(source, monkeypatch):
    load, lines = job.load_dataset, ("Parts.", "Classes.")
    monkeypatch.setattr(
        job, "load_dataset", lambda *given: dataclasses.replace(load(*given), description=lines)
    )
    configs, alone, swept = (
        [small(source, seed=seed) for seed in (0, 1)],
        StopAfter(0),
        StopAfter(0),
    )
    with pytest.raises(ff_jax.Interrupted):
        ff_jax.train(configs[0], "run", monitor=alone)
    with pytest.raises(ff_jax.Interrupted):
        ff_jax.train_many(configs, "sweep", monitor=swept)
    for notes in (alone.notes, swept.notes):
        assert (tuple(notes[1:3]), notes.count("Parts.")) == (lines, 1)
