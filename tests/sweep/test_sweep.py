import csv
import os
import signal
import statistics
import subprocess
import sys
from pathlib import Path

import jax
import pytest
from helpers import ROOT, StopAfter, command, finish, small, small_flags, snapshot, start, wait_for

import ff_jax
from ff_jax.devices.batching import Batching, side_by_side
from ff_jax.sweep import grid


def summary(folder="sweep"):
    with Path(folder, "summary.csv").open() as file:
        return list(csv.DictReader(file))


def xor(**changes):
    return ff_jax.resolve("xor").replace(**changes)


def test_commas_in_parentheses_do_not_split():
    axes = grid.parse(["model.widths=(5,),(5, 5)", "optimizer.type=Adam, SGD"])
    assert axes == {"model.widths": ["(5,)", "(5, 5)"], "optimizer.type": ["Adam", "SGD"]}


@pytest.mark.slow
def test_a_grid_is_ranked_on_validation_and_survives_a_diverging_run(source):
    output = command(
        *small_flags(source)[:-1],
        "--config.data.validation=300",
        "--workdir=sweep",
        *("--vary", "optimizer.learning_rate=1e-5,3e-3,1e30", "--vary", "seed=0,1"),
        module="sweep",
    )
    rows = summary()
    assert [row["status"] for row in rows] == ["finished"] * 4 + ["failed"] * 2
    assert "Best by validation error: optimizer.learning_rate=0.003" in output
    errors = [float(row["validation_error_percent"]) for row in rows[:2]]
    assert f"{statistics.mean(errors):.2f} ± {statistics.stdev(errors):.2f}" in output
    assert Path("sweep/summary.png").exists()

    row, metrics = rows[2], ff_jax.Run(None, Path("sweep", rows[2]["run"])).metrics
    best = min(metrics, key=lambda m: m["validation_error_percent"])
    assert row["run"] == "optimizer.learning_rate=0.003,seed=0"
    assert (row["parameters"], row["train_examples"]) == (str(36 * 37), "1803")
    assert float(row["best_epoch_test_error_percent"]) == best["test_error_percent"]
    assert float(row["mean_last_5_test_error_percent"]) == pytest.approx(
        statistics.mean(m["test_error_percent"] for m in metrics)
    )
    assert ff_jax.verify(Path("sweep", row["run"])).outcome != "different"


@pytest.mark.slow
def test_without_validation_there_is_no_winner_and_methods_compare():
    arguments = ["--config=xor", "--config=xor:original", "--workdir=sweep", "--vary=seed=0,1"]
    listed = command(*arguments, "--dry_run", module="sweep").split()
    assert not Path("sweep").exists()
    output = command(*arguments, module="sweep")
    assert output.index("No winner will be named") < output.index("epoch")
    assert "Best" not in output
    assert [f"sweep/{row['run']}" for row in summary()] == listed[1::2]
    assert listed[-1] == "sweep/xor-original,seed=1"


def test_a_bad_value_anywhere_stops_everything():
    huge = xor(model=ff_jax.MLP((2**20, 2**20)))
    for bad in (xor(epochs=0), huge):
        with pytest.raises(ff_jax.InputError):
            ff_jax.train_many([xor(), bad], "sweep")
    assert not Path("sweep").exists()


def test_a_folder_that_is_no_sweep_is_refused(finished):
    with pytest.raises(ff_jax.InputError, match="not a sweep folder"):
        ff_jax.train_many([xor()], finished)


def test_new_values_and_new_axes_train_only_the_new_runs():
    first = ff_jax.train_many([xor(seed=seed) for seed in (0, 1)], "sweep")
    before = [snapshot(run.workdir) for run in first]
    rates = [ff_jax.Adam(0.01), ff_jax.Adam(0.02)]
    runs = ff_jax.train_many([xor(seed=s, optimizer=o) for o in rates for s in (0, 1, 2)], "sweep")
    assert [snapshot(run.workdir) for run in runs[:2]] == before
    assert [row["status"] for row in summary()] == ["finished"] * 6


def test_runs_that_await_more_epochs_are_pending():
    ff_jax.train_many([xor(seed=seed, epochs=10) for seed in (0, 1)], "sweep")
    ff_jax.train_many([xor(seed=seed, epochs=20) for seed in (0, 1)], "sweep", shard=(0, 2))
    assert [(row["status"], row["epoch"]) for row in summary()] == [
        ("finished", "20"),
        ("pending", ""),
    ]


def test_runs_that_differ_in_numbers_share_one_compilation():
    compiled = []

    def listen(event, *_, fun_name="", **__):
        if event.endswith("backend_compile_duration") and "on_device" in fun_name:
            compiled.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    configs = [
        xor(model=ff_jax.MLP((width,)), seed=seed, optimizer=ff_jax.Adam(0.01 * seed))
        for width in (11, 12)
        for seed in range(1, 6)
    ]
    ff_jax.train_many(configs, "sweep", at_once=2)
    jax.monitoring.unregister_event_duration_listener(listen)
    assert len(compiled) == 2


@pytest.mark.slow
@pytest.mark.usefixtures("block_by_block")
def test_runs_saved_at_different_points_resume_side_by_side(source, unbroken):
    configs = [small(source, seed=seed) for seed in (0, 1)]
    with pytest.raises(ff_jax.Interrupted):
        ff_jax.train_many(configs, "sweep", at_once=1, monitor=StopAfter(2))
    assert [row["status"] for row in summary()] == ["pending", "pending"]
    resumed, fresh = ff_jax.train_many(configs, "sweep", at_once=2)
    assert [row["epoch"] for row in resumed.metrics + fresh.metrics] == [1, 2, 3, 4] * 2
    assert resumed.result["loss"] == pytest.approx(unbroken.result["loss"], rel=1e-4)


def test_names_that_look_like_formulas_or_paths_stay_text():
    runs = ff_jax.train_many([xor(name="=1+1"), xor(name="../$\\up$"), xor(name="=1+1")], "sweep")
    assert {run.workdir.parent for run in runs} == {Path("sweep")}
    assert [row["name"] for row in summary()] == ["'=1+1", "../$\\up$"]
    assert not summary()[0]["run"].startswith("=")


def test_xor_is_solved_for_at_least_99_of_100_seeds():
    runs = ff_jax.train_many([xor(seed=seed) for seed in range(100)], "sweep")
    assert sum(run.result["test_error_percent"] == 0 for run in runs) >= 99


@pytest.mark.parametrize(
    ("runs", "fit", "at_once", "expected"),
    [
        (200, 999, None, (4, 50)),
        (600, 999, None, (4, 50)),
        (200, 2, None, (4, 2)),
        (9, 9, 3, (3, 1)),
    ],
)
def test_accelerators_take_even_rounds_that_fit(monkeypatch, runs, fit, at_once, expected):
    monkeypatch.setattr(jax, "local_device_count", lambda: 4)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert side_by_side(runs, fit, at_once) == Batching(*expected, "vmap")


@pytest.mark.slow
def test_two_killed_shards_restart_and_give_one_complete_summary():
    arguments = ["--config=xor", "--config.epochs=200000", "--config.log.every=20000"]
    arguments += ["--workdir=sweep", "--vary=seed=0,1,2,3,4,5", "--at_once=1"]
    shards = [start(*arguments, f"--shard={i}/2", module="sweep") for i in (0, 1)]
    pending = set(shards)

    def kill_those_in_their_second_run():
        for i, shard in enumerate(shards):
            if shard in pending and Path(f"sweep/seed={2 + i}/metrics.jsonl").exists():
                shard.kill()
                pending.remove(shard)
        return not pending

    wait_for(kill_those_in_their_second_run, *shards)
    for shard in shards:
        finish(shard, -signal.SIGKILL)
    assert not Path("sweep/seed=5/result.json").exists()

    for shard in [start(*arguments, f"--shard={i}/2", module="sweep") for i in (0, 1)]:
        finish(shard)
    assert [(row["seed"], row["status"]) for row in summary()] == [
        (str(seed), "finished") for seed in range(6)
    ]
    for row in summary():
        assert len(ff_jax.Run(None, Path("sweep", row["run"])).metrics) == 10


@pytest.mark.slow
def test_the_slurm_script_trains_its_own_shard():
    slurm = {"SLURM_ARRAY_TASK_ID": "1", "SLURM_ARRAY_TASK_COUNT": "2"}
    arguments = ["--config=xor", "--workdir=sweep", "--vary=seed=0,1,2"]
    subprocess.run(
        ["bash", ROOT / "experiments/sweep.slurm", *arguments],
        env={**os.environ, **slurm, "PYTHON": sys.executable, "PYTHONPATH": str(ROOT)},
        check=True,
    )
    assert [row["status"] for row in summary()] == ["pending", "finished", "pending"]
