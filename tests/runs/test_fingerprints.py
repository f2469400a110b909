"""Which edits to a user's files count as edits to a part."""

import importlib
import sys
from pathlib import Path

import pytest
from helpers import command

import ff_jax
from ff_jax.config import fingerprint, user_code

FILES = {
    "kit_helpers.py": """
import jax
GAIN, UNUSED = 2.5, 70
LATE = [11]
INIT = jax.nn.initializers.normal(0.02)
def squash(h):
    return h / (GAIN + 12)
""",
    "kit.py": '''
import argparse, dataclasses, enum, functools
import flax.linen as nn, jax, jax.numpy as jnp, numpy as np
from jax.nn import relu as act
import ff_jax, kit_helpers
from kit_helpers import INIT, squash

LIST, TUPLE, SET = [1, 21], (1, (2, 22)), {"a", "b", "c23"}
NESTED = {"k": [{"j": np.array([24.0])}]}
DEVICE = jnp.arange(25)
STEPS = [lambda h: h + 26]
BOUND = functools.partial(jnp.clip, max=27)
ARGUMENTS = argparse.Namespace(scale=28, workdir="here")
CACHE = {}
h = np.zeros(71)

class Mode(enum.Enum):
    A = 29

@dataclasses.dataclass
class Settings:
    size: int = 0

SETTINGS = Settings(30)

@jax.custom_vjp
def through(x):
    return x
through.defvjp(lambda x: (x, None), lambda _, g: (31 * g,))

@jax.jit
def compiled(x):
    return compiled(x) if False else x * 32

def table(n):
    if n not in CACHE:
        CACHE[n] = n * 33
    return CACHE[n]

def make(offset):
    def shifted(x):
        return x + offset
    return shifted

SHIFTED = make(34)

class Base(ff_jax.Goodness):
    FACTOR = 35

class Mine(Base):
    """Says what it is."""

    def __call__(self, h):
        from kit_helpers import LATE
        return (
            LIST, TUPLE, SET, NESTED, DEVICE, STEPS, BOUND, ARGUMENTS.scale, Mode.A, INIT, LATE,
            dataclasses.asdict(SETTINGS), through, compiled, table(1), SHIFTED, squash(h),
            kit_helpers.GAIN, act(h), f"{NESTED['k']!r:>{h}}", Outer,
        )

class Inner(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(36)(x) * WIDTHS[0]

WIDTHS = [37]

class Outer(nn.Module):
    depth: int = 38

    def setup(self):
        self.inner = Inner()

    def __call__(self, x):
        return self.inner(x)
''',
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(old="", new=""):
        assert not old or sum(text.count(old) for text in FILES.values()) == 1
        for name, text in FILES.items():
            Path(name).write_text(text.replace(old, new))
            sys.modules.pop(name.removesuffix(".py"), None)
        importlib.invalidate_caches()
        return importlib.import_module("kit")

    return load


def config_of(kit):
    return ff_jax.Config(rule=ff_jax.ForwardForward(goodness=kit.Mine()))


@pytest.mark.parametrize(
    ("old", "new"),
    [(str(number), f"{number}0") for number in (11, 12, *range(21, 39))]
    + [("2.5", "3.25"), ("0.02", "0.125"), ("relu as", "softplus as")],
)
def test_an_edit_to_anything_that_a_part_reads_is_seen(load, old, new):
    recorded = user_code.fingerprints(config_of(load()))
    assert user_code.edited(config_of(load(old, new)), recorded) == ["kit:Mine"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("70", "700"),
        ("71", "710"),
        ('"here"', '"elsewhere"'),
        ("Says what it is.", "Other words."),
        ("return h / (GAIN + 12)", "return (h / (GAIN +\n 12))  # Why."),
        ('"a", "b"', "'b', 'a'"),
        ("CACHE = {}", "CACHE = {}\nCACHE[5] = 165"),
    ],
)
def test_other_edits_do_not_count(load, old, new):
    recorded = user_code.fingerprints(config_of(load()))
    assert user_code.edited(config_of(load(old, new)), recorded) == []


def test_a_linen_module_is_hashed_with_the_one_it_uses_and_without_flax(load, monkeypatch):
    kit = load()
    used = {kit.Outer, kit.squash, kit.nn.Dense, kit.act}
    monkeypatch.setattr(user_code, "classes_in", lambda _: used)
    recorded = user_code.fingerprints(None)
    assert list(recorded) == ["kit:Outer", "kit_helpers:squash"]
    kit.Outer().init(kit.jax.random.key(0), kit.np.ones(3))
    assert user_code.edited(None, recorded) == []
    kit.WIDTHS[0] += 1
    assert user_code.edited(None, recorded) == ["kit:Outer"]


def test_the_hash_is_the_same_in_every_release_of_python(load):
    assert fingerprint.of(load().Mine)[:16] == "03bb4ba08bdd95ff"


@pytest.mark.slow
def test_another_process_agrees(load):
    expected = fingerprint.of(load().Mine)
    script = "import kit; from ff_jax.config import fingerprint; print(fingerprint.of(kit.Mine))"
    for seed in "12":
        assert command("-c", script, module=None, env={"PYTHONHASHSEED": seed}).strip() == expected
