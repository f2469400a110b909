"""One run on several devices, and in several processes that talk over loopback."""

import signal
import socket
from pathlib import Path

import pytest
from helpers import (
    StopAfter,
    assert_trees_close,
    command,
    finish,
    read_json,
    shrunk,
    small,
    small_flags,
    start,
    untimed,
    wait_for,
)

import ff_jax
from ff_jax import files
from ff_jax.config import sections

pytestmark = pytest.mark.slow

CPU = {"JAX_PLATFORMS": "cpu"}


def assert_same_run(folder, run):
    model, rows = ff_jax.load(folder), ff_jax.Run(run.config, Path(folder)).metrics
    assert_trees_close((model.params, model.running), (run.model.params, run.model.running), 1e-4)
    assert_trees_close(untimed(rows), untimed(run.metrics), atol=1e-3)


@pytest.mark.parametrize(
    ("preset", "devices"), [("conv", 2), ("conv", 4), ("hinton", 4), ("unsupervised", 2)]
)
def test_a_split_batch_trains_as_a_whole_one(source, preset, devices):
    # Neither the batch nor the short last one divides by the devices.
    changes = {"data.source": source, "epochs": 2, "batch_size": 151, "model.dropout": 0.1}
    config = shrunk(preset, **changes, optimizer=ff_jax.SGD(0.01))
    files.write_json(Path("run.json"), sections.to_tree(config))
    output = command("--config=run.json", "--workdir=split", f"--devices={devices}", env=CPU)
    assert f"split over {devices} device(s) on 1 host(s)" in output
    assert_same_run("split", ff_jax.train(config))


def test_each_device_works_on_its_own_share():
    script = """
import numpy, ff_jax
from ff_jax.runs.job import prepare
from ff_jax.devices import batching
from ff_jax.devices import compiler
from ff_jax.devices import placement
(job,) = prepare([ff_jax.resolve("conv", {"batch_size": 2000})])
place = placement.Placement(job.dataset.splits, batching.one_run(4))
loop = compiler.jit(placement._spread(place._mesh, place.batching, None), job.learner)
print(loop.lower(place.stack([job.first_progress()]), place._splits, 1).compile().as_text())
"""
    program = command("-c", script, module=None, env=CPU | {"JAX_NUM_CPU_DEVICES": "4"})
    assert "f32[500,14,14," in program
    assert "f32[2000,14,14," not in program


def two_processes(*flags, second=()):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    shared = *flags, f"--coordinator={address}", f"--bind={address}", "--processes=2"
    Path("elsewhere").mkdir(exist_ok=True)  # The hosts need share no files.
    return (
        start(*shared, "--workdir=run", "--process_id=0", env=CPU),
        start(*shared, "--workdir=run", "--process_id=1", *second, env=CPU, cwd="elsewhere"),
    )


@pytest.mark.usefixtures("block_by_block")
def test_two_processes_resume_a_checkpoint_and_one_writes(source, unbroken):
    with pytest.raises(ff_jax.Interrupted):
        ff_jax.train(small(source), "run", monitor=StopAfter(4))
    leader, follower = two_processes(*small_flags(source), "--devices=2")
    output = finish(leader)
    assert "Resuming from epoch" in output
    assert "split over 2 device(s) on 2 host(s)" in output
    assert "Result" not in finish(follower)
    assert not any(Path("elsewhere").iterdir())
    assert len(read_json(Path("run/provenance.json"))["starts"]) == 2
    assert_same_run("run", unbroken)

    leader, follower = two_processes(*small_flags(source))
    assert "already finished" in finish(leader)
    finish(follower)


def test_a_signal_to_a_follower_saves_and_stops_both(source):
    processes = two_processes(*small_flags(source), "--config.epochs=100000")
    metrics = Path("run/metrics.jsonl")
    wait_for(lambda: metrics.exists() and metrics.read_text(), *processes)
    processes[1].send_signal(signal.SIGTERM)
    finish(processes[1], status=143)
    assert "Progress is saved" in finish(processes[0], status=143)
    assert ff_jax.load("run").epochs_trained >= 1


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ("--config.seed=1", 2, "another config"),
        ("--config.data.source=gone", 1, "Process 1 failed"),
    ],
)
def test_processes_that_disagree_or_fail_end_together(source, change, status, words):
    leader, follower = two_processes(*small_flags(source), second=[change])
    assert words in finish(leader, status)
    finish(follower, status=2)
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--processes=2"], "Give all three"),
        (["--coordinator=127.0.0.1", "--processes=2", "--process_id=0"], "HOST:PORT"),
        (["--coordinator=127.0.0.1:7000", "--processes=2", "--process_id=2"], "Count from 0"),
    ],
)
def test_flags_that_name_no_whole_group_are_refused(flags, words):
    assert words in command("--config=xor", *flags, status=2)


def test_a_port_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = f"--coordinator=127.0.0.1:{taken.getsockname()[1]}", "--processes=2"
        assert "free port" in command("--config=xor", *flags, "--process_id=0", status=2)


def test_more_devices_than_there_are_is_refused():
    with pytest.raises(ff_jax.InputError, match="devices=300"):
        ff_jax.train("xor", devices=300)
