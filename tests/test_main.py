"""The launcher, as a process."""

import contextlib
import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest
from helpers import command, finish, read_json, small, small_flags, start, untimed, wait_for

import ff_jax

# Long enough to be caught in the middle, at a few milliseconds an epoch.
LONG = 600


@pytest.fixture(scope="module")
def long_run(source, tmp_path_factory):
    return ff_jax.train(small(source, epochs=LONG), tmp_path_factory.mktemp("long"))


def rows_logged():
    path = Path("run/metrics.jsonl")
    return path.read_text().count("\n") if path.exists() else 0


def test_the_perceptron_starts_as_the_original_script_does():
    output = command("--config=ff", "--config.epochs=5")
    (folder,) = Path("runs").iterdir()
    lines = output.splitlines()
    assert "on device" in lines[0]
    assert lines[1].startswith("Data: 60,000 train, 10,000 test examples")
    assert lines[2].startswith("Label: 10 classes")
    assert re.fullmatch(r"epoch 1, loss [\d.]+, time [\d.]+ s, test error [\d.]+%", lines[3])
    assert lines[-2].startswith("Result: epoch 5")
    assert lines[-1] == f"Folder: {folder}"
    rows = ff_jax.Run(None, folder).metrics
    # The script's own summed losses at epochs 1 and 5.
    assert [60_000 * rows[i]["loss"] for i in (0, 4)] == pytest.approx([74993.8, 28392.2], rel=0.05)


@pytest.mark.slow
def test_xor_prints_its_predictions_under_a_progress_bar():
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 120, 0, 0))
    process = start("--config=xor", "--workdir=run", stdout=theirs)
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError):  # How Linux reports that the other side has closed.
        while chunk := os.read(ours, 4096):
            screen += chunk
    os.close(ours)
    assert process.wait() == 0
    assert re.search(r"epoch \d+/1000, \d\d:\d\d left", screen.decode())
    assert "Rounded predictions: [0, 1, 1, 0]" in screen.decode()
    assert Path("run/curves.png").stat().st_size > 5000


def test_help_is_short():
    output = command("--help")
    assert len(output.splitlines()) < 20
    assert "--workdir" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config=ff", "--config.augment.wrap", "false"], "--config.augment.wrap=VALUE"),
        (["--config=ff", "stray"], "Stray argument stray"),
        (["--config=ff", "--epochs=3"], "--config.epochs=VALUE"),
        (["--config=missing.py"], "presets are"),
    ],
)
def test_a_bad_command_gets_one_line(arguments, message):
    (line,) = command(*arguments, status=2).splitlines()
    assert line.startswith("error: ")
    assert message in line


@pytest.mark.slow
def test_signals_and_a_kill_lose_nothing(source, long_run):
    arguments = [*small_flags(source), f"--config.epochs={LONG}", "--workdir=run"]
    for number in (signal.SIGINT, signal.SIGTERM):
        process, before = start(*arguments), rows_logged()
        wait_for(lambda before=before: rows_logged() > before, process)
        process.send_signal(number)
        assert "Progress is saved in run" in finish(process, 128 + number)
        assert int(ff_jax.load("run").epochs_trained) == rows_logged() < LONG

    process = start(*arguments, "--config.log.checkpoint_seconds=0.01")
    saved = Path("run/checkpoint.msgpack").stat().st_mtime_ns
    wait_for(lambda: Path("run/checkpoint.msgpack").stat().st_mtime_ns > saved, process)
    process.kill()
    finish(process, -signal.SIGKILL)

    assert "Resuming from epoch" in command(*arguments)
    resumed = ff_jax.Run(None, Path("run"))
    assert untimed(resumed.metrics) == untimed(long_run.metrics)
    assert resumed.result["weights_sha256"] == long_run.result["weights_sha256"]


STUCK = """
import time, ff_jax, own_parts
class Stuck(own_parts.Spy):
    def predict(self, *_):
        open("stuck", "w")
        time.sleep(999)
def get_config():
    return ff_jax.Config(rule=Stuck(), data=ff_jax.Data("xor"))
"""


def test_a_second_ctrl_c_does_not_wait():
    Path("stuck.py").write_text(STUCK)
    process = start("--config=stuck.py", stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    wait_for(Path("stuck").exists, process)
    process.send_signal(signal.SIGINT)
    assert "again" in process.stderr.readline() + process.stderr.readline()
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode == 130


@pytest.mark.slow
def test_a_full_disk_gets_a_short_error_and_the_same_command_resumes(source, unbroken):
    limited = (
        "import resource, runpy; resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000));"
        "runpy.run_module('ff_jax.main', run_name='__main__')"
    )
    arguments = [*small_flags(source), "--workdir=run"]
    assert "Free some space" in command("-c", limited, *arguments, module=None, status=1)
    command(*arguments)
    assert read_json(Path("run/result.json"))["weights_sha256"] == unbroken.result["weights_sha256"]


@pytest.mark.slow
def test_divergence_exits_with_an_error():
    output = command("--config=xor:original", "--config.optimizer.learning_rate=1e30", status=1)
    assert "error: Training diverged" in output


@pytest.mark.slow
def test_a_saved_config_runs_again_and_says_what_differs(unbroken):
    flag = "--xla_cpu_enable_fast_math=false"
    output = command(
        f"--config={unbroken.workdir}/config.json", "--workdir=run", env={"XLA_FLAGS": flag}
    )
    assert f"now {flag}" in output.splitlines()[0]
    assert read_json(Path("run/result.json"))["weights_sha256"] == unbroken.result["weights_sha256"]
