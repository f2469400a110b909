"""A `Stack` of the user's modules, as it is saved and read back."""

import json
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import pytest
from helpers import StopAfter, arrays, command, read_json, untimed
from own_parts import Noisy, Residual

import ff_jax
from ff_jax.config import sections, user_code


class Holder(nn.Module):
    held: Any = None


class Typed(nn.Module):
    type: str = "a"


def scaled_by(factor):
    class Scaled(nn.Module):
        def __call__(self, x):
            return factor * x

    return Scaled()


def hinge_at(margin):
    class Hinge(ff_jax.Contrast):
        def __call__(self, positive, negative):
            return nn.relu(margin - positive + negative)

    return Hinge()


def stacked(*layers, **fields):
    return ff_jax.Config(model=ff_jax.Stack(layers), **fields)


def test_modules_survive_json_as_a_class_and_plain_fields():
    inner = nn.Sequential((nn.Dense(3, dtype=jnp.bfloat16), nn.gelu))
    config = stacked(Holder((1, "a", None)), Holder(inner), Holder(nn.Dense), Residual(3))
    tree = json.loads(json.dumps(sections.to_tree(config)))
    assert tree["model"]["layers"]["0"] == {"type": f"{__name__}:Holder", "held": [1, "a", None]}
    assert ff_jax.resolve(tree) == ff_jax.resolve(ff_jax.to_config(config)) == config
    assert set(user_code.fingerprints(config)) == {f"{__name__}:Holder", "own_parts:Residual"}


@pytest.mark.parametrize(
    ("module", "path"),
    [
        (Holder(lambda x: x), "1.held"),
        (Holder((1, jnp.ones(2))), "1.held.1"),
        (Holder({1: 2}), "1.held"),
        (Holder(Holder(object())), "1.held.held"),
        (nn.Dense(3, kernel_init=nn.initializers.he_normal()), "1.kernel_init"),
        (nn.remat(nn.Dense)(3), "1"),
        (Typed(), "1.type"),
    ],
)
def test_a_field_that_cannot_be_saved_is_refused_by_name(module, path):
    with pytest.raises(ff_jax.InputError, match=rf"^model\.layers\.{path} .*cannot be saved"):
        ff_jax.train(stacked(nn.Dense(3), module), data=arrays())
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("module", "flag"), [("absent", "absent,"), ("config_net", "net.py")])
def test_a_module_that_is_not_loaded_gets_the_flag_that_loads_it(module, flag):
    with pytest.raises(ff_jax.InputError, match=f"--import={flag}"):
        ff_jax.resolve({"model": {"type": "Stack", "layers": {"0": {"type": f"{module}:Block"}}}})


def test_a_class_is_never_swapped_for_its_namesake():
    first, second = scaled_by(2), scaled_by(3)
    rule, _ = ff_jax.ForwardForward(contrast=hinge_at(1)), hinge_at(2)
    resolved = ff_jax.resolve(ff_jax.to_config(stacked(first, rule=rule)))
    assert type(resolved.model.layers[0]) is type(first)
    assert type(resolved.rule.contrast) is type(rule.contrast)
    with pytest.raises(ff_jax.InputError, match=r"both named .*Scaled"):
        ff_jax.resolve(stacked(first, second))


@pytest.mark.slow
@pytest.mark.usefixtures("block_by_block")
def test_a_net_with_statistics_and_dropout_sweeps_resumes_and_verifies(source):
    config = stacked(
        *(Residual(3), Noisy(), nn.Dense(4)),
        data=ff_jax.Data(source=str(source)),
        rule=ff_jax.LocalScores(ff_jax.Linear()),
        epochs=3,
    )
    whole = ff_jax.train(config, "whole")
    assert "layer_0" in whole.model.statistics
    with pytest.raises(ff_jax.Interrupted):
        ff_jax.train(config, "broken", monitor=StopAfter(1))
    flags = "--config=broken/config.json", "--import=own_parts"
    assert "Resuming from epoch" in command(*flags, "--workdir=broken")
    assert read_json(Path("broken/result.json"))["weights_sha256"] == whole.result["weights_sha256"]
    assert untimed(ff_jax.Run(None, Path("broken")).metrics) == untimed(whole.metrics)
    assert ff_jax.verify("broken").outcome == "identical"

    axes = "--vary=seed=0,1", "--vary=model.layers.2.features=4,5"
    assert "model.layers.2.features=5" in command(*flags, "--workdir=grid", *axes, module="sweep")
    twin = read_json(Path("grid/seed=0,model.layers.2.features=4/result.json"))
    assert twin["loss"] == pytest.approx(whole.result["loss"], rel=1e-3)
