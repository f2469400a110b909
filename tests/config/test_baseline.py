"""Swapping the rule keeps the net, and drops only what was for the old rule."""

import pytest
from helpers import StopAfter, arrays, shrunk

import ff_jax
from ff_jax.config.resolve import preset_names
from ff_jax.config.values import Text

BACKPROP = {"rule.type": Text("Backprop"), "epochs": Text("1")}
VARIANTS = [
    *("conv:fashion", "conv_best:fashion", "conv_best:cifar10", "ff_fast:sprint", "xor:original"),
    *("ff_best:plain", "ff_best:shift", "ff_best:fashion", "hinton:paper", "hinton:jitter"),
]


@pytest.mark.parametrize("preset", [*preset_names(), *VARIANTS])
def test_backprop_gets_the_presets_own_net(preset):
    baseline = ff_jax.resolve(preset, BACKPROP)
    assert baseline.model == ff_jax.resolve(preset).model
    assert baseline.model.normalization != "auto"
    assert (baseline.stages, baseline.stage_epochs, baseline.group_optimizers) == ((), (), {})


@pytest.mark.slow
@pytest.mark.parametrize("preset", preset_names())
def test_backprop_trains_it_and_says_what_it_dropped(preset):
    config, monitor = ff_jax.resolve(shrunk(preset), BACKPROP), StopAfter()
    run = ff_jax.train(config, data=arrays(), monitor=monitor)
    assert run.result["output/loss"] > 0
    assert set(config.notes) <= set(monitor.notes) & set(run.notes)


def test_what_is_dropped_is_named():
    assert ff_jax.resolve("unsupervised", BACKPROP).notes == (
        "Backprop has no group readout, so group_optimizers.readout is dropped.",
        "stages=(('layer_*',), ('readout',)) is dropped, as it does not fit Backprop's groups: "
        "layer_0, layer_1, layer_2, output train together.",
    )
    assert ff_jax.resolve("ff", BACKPROP).notes == ()
    assert ff_jax.resolve(ff_jax.Config(), BACKPROP).notes == (
        "model.normalization is unset, so it is Backprop's usual None.",
    )


def test_what_still_fits_or_is_asked_for_stays():
    kept = ff_jax.resolve("unsupervised", {"rule": ff_jax.LocalScores(readout=ff_jax.Predicts())})
    assert (len(kept.stages), list(kept.group_optimizers), kept.notes) == (2, ["readout"], ())
    asked = ff_jax.resolve("hinton", BACKPROP | {"group_optimizers.readout.learning_rate": 1.0})
    assert asked.group_optimizers["readout"].learning_rate == 1.0


@pytest.mark.parametrize(("field", "value"), [("normalization", "layer"), ("shortcuts", True)])
def test_a_field_of_the_net_on_the_rule_gets_its_new_name(field, value):
    with pytest.raises(ff_jax.InputError, match=rf"Set model\.{field}"):
        ff_jax.resolve("conv", BACKPROP | {f"rule.{field}": value})
    with pytest.raises(ff_jax.InputError, match=rf"Set model\.{field}"):
        ff_jax.LocalScores(**{field: value})
