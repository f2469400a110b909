"""An override that can have no effect is refused by name, and no other is."""

import json
import re
from pathlib import Path

import flax.linen as nn
import numpy as np
import pytest
from helpers import StopAfter, arrays, flowers, write_table

import ff_jax
from ff_jax.config import sections
from ff_jax.config.values import Text
from ff_jax.runs import idle, job

DATA = {
    "images": arrays(),
    "whole": arrays()[0],
    "rows": (np.arange(90.0).reshape(30, 3) % 7, np.arange(30) % 2),
    "real": (np.arange(90.0).reshape(30, 3) % 7, np.linspace(0, 1, 30)),
    "table": None,
}
CONFIGS = {
    "one": ff_jax.Config(model=ff_jax.MLP((6,)), rule=ff_jax.LocalScores()),
    "two": ff_jax.Config(model=ff_jax.MLP((6, 9)), rule=ff_jax.LocalScores()),
    "maps": ff_jax.Config(model=ff_jax.ConvNet(channels=(3, 3)), rule=ff_jax.LocalScores()),
    "stack": ff_jax.Config(model=ff_jax.Stack((nn.Dense(6),)), rule=ff_jax.LocalScores()),
}


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


def check(base, data, flags):
    pairs = (flag.split("=", 1) for flag in flags.split())
    overrides = {path: Text(value) for path, value in pairs}
    overrides["data.source"] = write_table("flowers.csv", flowers())
    (prepared,) = job.prepare([ff_jax.resolve(CONFIGS.get(base, base), overrides)], DATA[data])
    idle.refuse_overrides([prepared])
    return prepared.config


@pytest.mark.parametrize(
    ("base", "data", "flags"),
    [
        ("one", "rows", "augment.flip=true"),
        ("one", "table", "augment.shift=-1,1"),
        ("one", "table", "augment.warp=Warp"),
        ("one", "images", "augment.wrap=false"),
        ("one", "images", "augment.min_side=3"),
        ("backprop", "images", "augment.flip=true"),
        ("ff_fast", "images", "augment.min_side=0 augment.warp.elastic=0.2"),
        ("one", "images", "data.label_column=0"),
        ("one", "rows", "data.ignore_columns=mass"),
        ("one", "images", "data.test_share=0.3"),
        ("one", "rows", "group_optimizers.layer_0=SGD optimizer.learning_rate=0.1"),
        ("one", "rows", "batch_size=1 reduction=sum"),
        ("symba", "rows", "rule.negatives.sharpness=3"),
        ("backprop", "rows", "model.widths=() model.activations=tanh"),
        ("one", "rows", "model.dropout=0.1"),
        ("one", "rows", "min_epoch_examples=5"),
        ("one", "rows", "optimizer.schedule.warmup=0.1"),
        ("one", "rows", "group_optimizers.layer_0.learning_rate=0.1"),
        ("one", "images", "augment.warp=None augment.warp.elastic=0.2"),
        ("one", "images", "augment.warp.elastic=0 augment.warp.grid=3"),
        ("symba", "rows", "rule.peer.strength=0 rule.peer.decay=0.5"),
        slow("conv", "images", "model.pools=2,1,2,2"),
        slow("one", "rows", "model.normalization=rms"),
        slow("one", "rows", "model.shortcuts=true"),
        slow("one", "rows", "rule.block_size=2"),
        slow("one", "rows", "rule.score_layers=0"),
        slow("one", "rows", "rule.head.type=SpatialEnergy rule.head.grid=3"),
        slow("ff", "images", "model.normalization=layer"),
        slow("backprop", "real", "rule.smoothing=0.1"),
        slow("maps", "images", "model.pools=1 model.pooling=mean"),
        slow("two", "rows", "model.shortcuts=true"),
        ("maps", "images", "model.kernel_sizes=1 model.padding=valid"),
        slow("stack", "rows", "model.init=uniform"),
        slow("stack", "rows", "model.pools=2"),
    ],
)
def test_an_idle_override_is_refused_by_name(base, data, flags):
    path = re.escape(flags.split()[-1].partition("=")[0])
    with pytest.raises(ff_jax.InputError, match=rf"^{path}(=.*)? has no effect, as "):
        check(base, data, flags)


@pytest.mark.parametrize(
    ("base", "data", "flags"),
    [
        ("one", "images", "augment.shift=0,1 augment.wrap=false"),
        ("backprop", "images", "augment.min_side=5 augment.flip=true"),
        ("ff_fast", "images", "augment.min_side=0 augment.warp.mnist_only=false"),
        ("one", "table", "data.label_column=label data.ignore_columns=mass data.test_share=0.3"),
        ("one", "whole", "data.test_share=0.3"),
        ("two", "rows", "group_optimizers.layer_0=SGD optimizer.learning_rate=0.1"),
        ("two", "rows", "model.dropout=0.1"),
        ("backprop", "rows", "min_epoch_examples=5"),
        slow("conv", "images", "rule.type=Backprop model.pools=2,1,2,2"),
        ("one", "rows", "rule.readout=Predicts model.normalization=rms"),
        slow("one", "rows", "rule.type=Backprop model.dropout=0.1"),
        ("two", "rows", "rule.block_size=2 rule.score_layers=0,1"),
        slow("maps", "images", "model.pooling=rms rule.head=SpatialEnergy rule.head.grid=3"),
        slow("stack", "rows", "rule.type=Backprop model.init=uniform"),
        # Without it, the preset would name layers that are gone.
        slow("conv:fashion", "images", "model.channels=3 model.pools=1 rule.score_layers=last"),
        # The value that is there already.
        ("backprop", "rows", "augment.shift=-2,1 augment.wrap=true"),
        # Turning off what is idle already.
        ("backprop", "rows", "augment.shift=0,0 augment.min_side=0"),
        ("ff_fast", "rows", "augment.warp=None model.normalization=None model.dropout=0"),
    ],
)
def test_other_overrides_are_taken(base, data, flags):
    assert check(base, data, flags) != ff_jax.resolve(CONFIGS.get(base, base))


def test_ordinary_overrides_trace_nothing_more(monkeypatch):
    traced = []
    monkeypatch.setattr(idle, "_program", lambda *given: traced.append(given))
    check("one", "rows", "epochs=3 model.widths=5 optimizer.learning_rate=0.1 rule.head.gain=2")
    check("two", "rows", "model.dropout=0.1 model.normalization=rms rule.block_size=2")
    assert not traced


def test_nothing_is_written_and_a_whole_section_counts_too():
    overrides = {"augment": ff_jax.Augment(flip=True)}
    with pytest.raises(ff_jax.InputError, match="augment has no effect, as the inputs are not"):
        ff_jax.train("xor", overrides=overrides)
    with pytest.raises(ff_jax.InputError, match="augment has no effect in any run"):
        ff_jax.train_many([ff_jax.resolve("xor", overrides | {"seed": s}) for s in (0, 1)], "sweep")
    assert not list(Path().iterdir())


def test_a_sweep_takes_an_override_that_any_run_reads():
    shifted = CONFIGS["one"].replace(augment=ff_jax.Augment(shift=(0, 1), wrap=False))
    configs = [ff_jax.resolve(each, {"augment.wrap": False}) for each in (CONFIGS["one"], shifted)]
    with pytest.raises(ff_jax.Interrupted):
        ff_jax.train_many(configs, "sweep", data=DATA["images"], monitor=StopAfter(0))


@pytest.mark.slow
def test_a_saved_config_is_never_refused_and_its_run_goes_on():
    overrides = {"augment.flip": True, "epochs": 2}
    Path("config.json").write_text(json.dumps(sections.to_tree(ff_jax.resolve("xor", overrides))))
    result = ff_jax.train("config.json", "run").result
    assert ff_jax.train("xor", "run", overrides=overrides).result == result
