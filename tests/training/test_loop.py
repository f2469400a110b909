"""What the loop shows a rule, and the interface for a rule from outside the package."""

import jax
import numpy as np
import own_parts
import pytest
from helpers import StopAfter, arrays, command, untimed

import ff_jax
from ff_jax.devices.batching import Batching
from ff_jax.runs import rounds


def numbered(count):
    split = np.arange(count)[:, None], np.arange(count) % 2
    return split, split


def spy_config(**changes):
    data = ff_jax.Data(mean=0.0, std=1.0)
    return ff_jax.Config(rule=own_parts.Spy(), data=data, epochs=2).replace(**changes)


@pytest.mark.parametrize(("count", "batch_size"), [(2503, 10), (13, 1), (2503, 2000)])
def test_each_epoch_shows_every_example_once_in_a_new_order(count, batch_size):
    run = ff_jax.train(spy_config(batch_size=batch_size), data=numbered(count))
    seen = run.model.running
    first, second = seen["ids"][: 2 * count].reshape(2, count)
    assert seen["count"] == 2 * count
    assert sorted(first) == sorted(second) == list(range(count))
    assert first.tolist() != second.tolist()
    assert len(set(seen["draws"][: 2 * count])) > 1.98 * count
    assert run.result["loss"] == pytest.approx((count - 1) / 2)


@pytest.mark.parametrize("method", ["lax.map", "vmap"])
def test_runs_side_by_side_get_the_draws_that_they_get_alone(method, monkeypatch):
    configs = [spy_config(batch_size=10, seed=seed) for seed in (0, 1, 2**31 - 1)]
    alone = [ff_jax.train(config, data=numbered(2503)).model.running for config in configs]
    monkeypatch.setattr(rounds, "side_by_side", lambda *_: Batching(1, 2, method))
    runs = ff_jax.train_many(configs, "sweep", data=numbered(2503))
    jax.tree.map(np.testing.assert_array_equal, [run.model.running for run in runs], alone)
    assert alone[0]["ids"].tolist() != alone[1]["ids"].tolist()


def test_the_loop_jitters_each_image_afresh_whatever_the_batch_size():
    pixels = np.tile(np.arange(16, dtype=np.float32).reshape(4, 4), (64, 1, 1))
    split = pixels, np.arange(64) % 2
    config = spy_config(augment=ff_jax.Augment((-2, 1)))
    corners = [
        ff_jax.train(config.replace(batch_size=size), data=(split, split)).model.running["ids"][
            :128
        ]
        for size in (5, 32)
    ]
    np.testing.assert_array_equal(*corners)
    assert len(set(corners[0])) == 16
    assert sorted(corners[0][:64]) != sorted(corners[0][64:])


def test_thinned_metrics_keep_the_last_epoch_and_change_no_weight():
    every, thinned = (
        ff_jax.train("xor", overrides={"epochs": 700, "log.every": n}) for n in (1, 300)
    )
    assert [row["epoch"] for row in every.metrics] == list(range(1, 701))
    assert untimed(thinned.metrics) == untimed(every.metrics[i] for i in (299, 599, 699))
    assert thinned.result["weights_sha256"] == every.result["weights_sha256"]


OWN_RULE = ff_jax.Config(
    rule=own_parts.CentredFeatures(decay=0.8),
    model=ff_jax.MLP((40,)),
    optimizer=ff_jax.Adam(0.003),
    group_optimizers={"readout": ff_jax.SGD(0.2)},
    stages=(("layer_0",), ("readout",)),
    stage_epochs=(2,),
    epochs=5,
    batch_size=16,
)


@pytest.mark.usefixtures("block_by_block")
@pytest.mark.slow
def test_an_outside_rule_trains_in_stages_resumes_and_predicts_in_a_fresh_process(tmp_path):
    data = arrays(200, 50)
    unbroken = ff_jax.train(OWN_RULE, data=data)
    with pytest.raises(ff_jax.Interrupted):
        ff_jax.train(OWN_RULE, "run", data=data, monitor=StopAfter(2))
    after_first_stage = ff_jax.load("run")
    resumed = ff_jax.train(OWN_RULE, "run", data=data)

    assert after_first_stage.epochs_trained == 2
    assert not after_first_stage.params["readout"].any()
    jax.tree.map(
        np.testing.assert_array_equal,
        resumed.model.params["layer_0"],
        after_first_stage.params["layer_0"],
    )
    assert ["readout/loss" in row for row in resumed.metrics] == [False, False, True, True, True]
    assert resumed.model.running["mean"].any()
    assert untimed(resumed.metrics) == untimed(unbroken.metrics)
    assert resumed.result["weights_sha256"] == unbroken.result["weights_sha256"]
    assert resumed.result["test_error_percent"] < 5

    np.save("inputs.npy", data[1][0])
    script = """
import sys, numpy, ff_jax
try:
    ff_jax.load("run")
except ff_jax.InputError as error:
    print(error, "own_parts" in sys.modules)
import own_parts
print(ff_jax.load("run").predict(numpy.load("inputs.npy")).tolist())
"""
    refusal, predictions = command("-c", script, module=None).splitlines()[-2:]
    assert "--import=own_parts" in refusal
    assert refusal.endswith("False")
    assert predictions == str(resumed.model.predict(data[1][0]).tolist())


def test_each_group_moves_at_its_own_rate():
    dataset = ff_jax.load_dataset(OWN_RULE, arrays())
    state = ff_jax.init_state(OWN_RULE, dataset)
    key, net = jax.random.key(0), state.learner.net
    batch = dataset.train._replace(inputs=net.task.scale(dataset.train.inputs))
    gradient = jax.grad(
        lambda params: OWN_RULE.rule.loss(net, params, state.running, batch, key).by_group[
            "readout"
        ]
    )(state.params)

    stepped, _ = ff_jax.step(state, dataset.train, key)

    moved = stepped.params["layer_0"]["kernel"] - state.params["layer_0"]["kernel"]
    assert np.abs(moved).max() == pytest.approx(0.003, rel=1e-3)  # Adam's first step is its rate.
    np.testing.assert_allclose(stepped.params["readout"], -0.2 * gradient["readout"], atol=1e-6)


def test_parts_with_the_same_fields_never_share_compiled_code():
    def make(factor):
        class Scale(ff_jax.Part):
            value: float = 1.0

            def apply(self):
                return factor * self.value

        return Scale()

    apply = jax.jit(lambda part: part.apply())
    assert [apply(make(factor)) for factor in range(40)] == list(range(40))


@pytest.mark.usefixtures("block_by_block")
def test_runs_that_resume_from_different_places_agree_under_vmap(monkeypatch):
    configs, data = [spy_config(batch_size=10, seed=seed) for seed in range(2)], numbered(2503)
    alone = ff_jax.train_many(configs, "alone", data=data, at_once=1)
    with pytest.raises(ff_jax.Interrupted):
        ff_jax.train_many(configs, "sweep", data=data, at_once=1, monitor=StopAfter(2))
    monkeypatch.setattr(rounds, "side_by_side", lambda *_: Batching(1, 2, "vmap"))
    monkeypatch.setattr("ff_jax.training.pace.next_stop", lambda plan, *_: plan.chunks)
    for run, expected in zip(ff_jax.train_many(configs, "sweep", data=data), alone, strict=True):
        jax.tree.map(np.testing.assert_array_equal, run.model.running, expected.model.running)
        assert [row["epoch"] for row in run.metrics] == [1, 2]
