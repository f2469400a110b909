import json
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st

import ff_jax
from ff_jax.config import sections
from ff_jax.config.resolve import preset_names
from ff_jax.config.values import Text


def typed(*flags, config="ff"):
    pairs = (flag.split("=", 1) for flag in flags)
    return ff_jax.resolve(config, {path: Text(value) for path, value in pairs})


@pytest.mark.parametrize("preset", [*preset_names(), "xor:original"])
def test_a_preset_survives_json(preset):
    config = ff_jax.resolve(preset)
    Path("config.json").write_text(json.dumps(sections.to_tree(config)))
    assert ff_jax.resolve("config.json") == config == ff_jax.resolve(ff_jax.to_config(config))


def test_a_path_and_a_preset_name_agree():
    assert ff_jax.resolve(f"{ROOT}/configs/xor.py:original") == ff_jax.resolve("xor:original")


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("model.widths=(64, 32)", (64, 32)),
        ("model.widths=[64,32]", (64, 32)),
        ("model.widths=64", (64,)),
        ("model.activations=tanh", ("tanh",)),
        ("rule.contrast.threshold=2.5", 2.5),
        ("optimizer.learning_rate=1", 1.0),
        ("augment.wrap=false", False),
        ("augment.shift=-1,1", (-1, 1)),
        ("data.mean=None", None),
        ("name=007", "007"),
        ("optimizer.schedule.type=cosine", ff_jax.Cosine),
        ("optimizer.schedule.type=None", None),
    ],
)
def test_overrides_are_read_by_the_type_of_their_field(flag, expected):
    value = typed(flag)
    for name in flag.split("=")[0].removesuffix(".type").split("."):
        value = getattr(value, name)
    expected = expected() if isinstance(expected, type) else expected
    assert (value, type(value)) == (expected, type(expected))


def test_setting_a_type_resets_its_section_whatever_the_order_of_the_flags():
    assert typed("optimizer.momentum=0.5", "optimizer.type=SGD").optimizer == ff_jax.SGD(
        momentum=0.5
    )


def test_numpy_values_are_accepted():
    changes = {"seed": np.int64(3), "optimizer.learning_rate": np.float32(0.5)}
    assert ff_jax.resolve("ff", changes) == typed("seed=3", "optimizer.learning_rate=0.5")


@pytest.mark.parametrize(
    ("flag", "remedy"),
    [
        ("epoch=3", "Did you mean epochs"),
        ("optimizer.learning_rat=1", "Did you mean optimizer.learning_rate"),
        ("epochs.count=1", "Set epochs itself"),
        ("epochs=2.5", "integer"),
        ("epochs=0", "integer from 1"),
        ("epochs=true", "integer"),
        ("seed=-1", "from 0"),
        ("seed=2147483648", "2\\^31"),
        ("batch_size=", "positive integer"),
        ("model.widths=64x32", "tuple"),
        ("model.widths=(64,0)", "positive"),
        ("model.widths=()", "no layer"),
        ("model.widths=(2000000000,)", "GiB"),
        ("model.activations=(relu,tanh)", "one per layer"),
        ("model.activations=rectifier", "one of relu"),
        ("optimizer.learning_rate=nan", "finite"),
        ("optimizer.learning_rate=1e999", "finite"),
        ("optimizer.learning_rate=0", "above 0"),
        ("rule.contrast.threshold=inf", "finite"),
        ("rule.type=Backpro", "Did you mean Backprop"),
        ("rule.type=Rule", "not a kind"),
        ("rule.type=Adam", "not a kind of Rule"),
        ("augment.shift=(1,-1)", "low, high"),
        ("augment.shift=(0,28)", "smaller"),
        ("data.validation=60000", "fewer"),
        ("data.source=nowhere", "does not exist"),
        ("stages=((layer_3,),)", "Choose from layer_0"),
        ("stage_epochs=(3,)", "too long"),
    ],
)
def test_a_bad_value_is_refused_by_name_before_anything_is_written(flag, remedy):
    with pytest.raises(ff_jax.InputError, match=remedy) as refusal:
        ff_jax.train(typed(flag))
    assert flag.split("=")[0] in str(refusal.value)
    assert not Path("runs").exists()


def test_nan_is_refused_from_python_too():
    with pytest.raises(ff_jax.InputError, match=r"rule\.contrast\.threshold=nan"):
        ff_jax.resolve(ff_jax.Config(rule=ff_jax.ForwardForward(contrast=ff_jax.Threshold(np.nan))))


BASE = ff_jax.resolve("ff")


@given(
    st.sampled_from(sorted(sections.flatten(sections.to_tree(BASE)))),
    st.text("0123456789.,()[]{}-e' abNnoTrue", max_size=8),
)
def test_any_text_is_read_or_refused_and_never_crashes(path, text):
    try:
        config = ff_jax.resolve(BASE, {path: Text(text)})
    except ff_jax.InputError as error:
        assert path.split(".")[-1] in str(error)
    else:
        assert ff_jax.resolve(config) == config


def test_a_json_config_imports_nothing(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    Path("planted.py").write_text("open('imported', 'w')")
    Path("config.json").write_text('{"rule": {"type": "planted:Rule"}}')
    with pytest.raises(ff_jax.InputError, match="--import=planted"):
        ff_jax.resolve("config.json")
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("def get_config():\n    return 1 / 0", "mine.py, line 2: ZeroDivisionError"),
        ("epochs = 3", "get_config"),
        ("def get_config():\n    return {'epoch': 3}", "Did you mean epochs"),
    ],
)
def test_a_broken_config_file_gets_a_short_error(contents, message):
    Path("mine.py").write_text(contents)
    with pytest.raises(ff_jax.InputError, match=message):
        ff_jax.resolve("mine.py")
