"""Runs that cannot fit are refused from their shapes, before anything is allocated."""

from pathlib import Path

import numpy as np
import pytest
from helpers import StopAfter

import ff_jax
from ff_jax.training import memory


def classes(count):
    inputs = np.random.default_rng(0).normal(size=(2 * count, 8)).astype(np.float32)
    part = inputs, np.arange(2 * count) % count
    return part, part


def test_the_estimate_grows_with_the_classes(monkeypatch):
    monkeypatch.setattr(memory, "device_bytes", lambda: 2**31)
    rule = ff_jax.ForwardForward(label=ff_jax.LabelVectors())
    config = ff_jax.Config(
        data=ff_jax.Data(targets="classes"), rule=rule, model=ff_jax.MLP((200, 200))
    )
    assert ff_jax.init_state(config, ff_jax.load_dataset(config, classes(10))).params
    with pytest.raises(ff_jax.InputError, match=r"10,000 outputs needs about .* GiB"):
        ff_jax.train(config, "run", data=classes(10_000), monitor=StopAfter(0))
    assert not Path("run").exists()


def test_weights_beyond_the_memory_are_refused():
    with pytest.raises(ff_jax.InputError, match=r"Lower model\.widths"):
        ff_jax.train("xor", overrides={"model.widths": (10**6, 10**6)})


@pytest.mark.parametrize(
    ("listing", "limits"),
    [
        ("0::/", {"memory.max": 2**20}),
        ("0::/job/step", {"job/memory.max": 2**20, "job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/job", {"memory/job/memory.limit_in_bytes": 2**20}),
    ],
)
def test_a_containers_limit_counts(listing, limits, tmp_path, monkeypatch):
    contents = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, text in (contents | {"proc/self/cgroup": listing}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_ROOT", tmp_path)
    assert memory._container_limits() == [2**20]
    if ff_jax.runs.api.device_name() == "cpu":
        with pytest.raises(ff_jax.InputError, match="the device has 1 MiB"):
            ff_jax.train("ff")
