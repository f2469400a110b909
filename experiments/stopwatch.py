"""Times commands from outside, by when their lines appear, so that all are measured alike."""

import gzip
import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import ff_jax
from experiments.harness import ROOT

PEERS = ROOT / "experiments" / "peers"


class Timing(NamedTuple):
    seconds: float
    peak_mib: float
    epochs: list[tuple[int, float]]  # Each epoch's number and time.
    output: str

    @property
    def first_epoch(self) -> float:
        return self.epochs[0][1]

    @property
    def per_epoch(self) -> float:
        """The mean after the first, which pays for compiling or warming up."""
        (first, began), (last, ended) = self.epochs[0], self.epochs[-1]
        return (ended - began) / (last - first)


def error_in(output: str) -> float:
    """The last error that we or the original script printed, in percent, or else 100."""
    return float([100, *re.findall(r"error:? +([\d.]+) ?%", output, re.IGNORECASE)][-1])


def time_command(*command: object, cwd: str | Path, until_error: float = -1) -> Timing:
    """Runs a command to its end, or ends it once it prints a test error of `until_error`."""
    settings = {"PYTHONUNBUFFERED": "1", "PYTHONPATH": str(ROOT), "FF_JAX_CACHE": "cache"}
    environment = os.environ | settings
    began, epochs, output = time.perf_counter(), [], ""
    with subprocess.Popen(
        list(map(str, command)), cwd=cwd, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        for line in process.stdout or ():
            output += line
            if match := re.match(r"epoch\s+(\d+)", line, re.IGNORECASE):
                epochs.append((int(match[1]), time.perf_counter() - began))
            if error_in(line) <= until_error:
                os.kill(process.pid, signal.SIGKILL)
                break
        _, status, usage = os.wait4(process.pid, 0)
    if status and error_in(output) > until_error:
        raise ff_jax.InputError(f"This command failed: {' '.join(map(str, command)):.200}")
    return Timing(time.perf_counter() - began, peak_mib(usage), epochs, output)


def peak_mib(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def ours(module: str, *flags: str) -> Timing:
    """A training command, in a scratch folder."""
    with tempfile.TemporaryDirectory() as scratch:
        return ours_in(scratch, module, "--workdir=run", *flags)


def ours_in(folder: str, module: str, *flags: str) -> Timing:
    return time_command(sys.executable, "-m", f"ff_jax.{module}", *flags, cwd=folder)


def probe(*arguments: object, cwd: str) -> Timing:
    return time_command(sys.executable, "-m", "experiments.probes", *arguments, cwd=cwd)


def original_perceptron(
    python: str, script: Path, width: int, epochs: int, until_error: float = -1
) -> Timing:
    """Runs a copy of the script with its width and epochs changed, on the bundled MNIST."""
    source = script.read_text(encoding="utf-8")
    for pattern, value in ((r"(?m)(?<=^epochs = )\d+", epochs), (r"(?<=n_out = 784, )\d+", width)):
        source, count = re.subn(pattern, str(value), source)
        if count != 1:
            raise ff_jax.InputError(f"{script} is not the original FFperceptron_MNIST.py.")
    with tempfile.TemporaryDirectory() as scratch:
        cache = Path(scratch, "MNIST_data", "MNIST", "raw")  # Filled, so it downloads nothing.
        cache.mkdir(parents=True)
        for file in (ROOT / "ff_jax" / "data" / "mnist").glob("*.gz"):
            with gzip.open(file) as unpacked:
                (cache / file.stem).write_bytes(unpacked.read())
        Path(scratch, "script.py").write_text(source, encoding="utf-8")
        return time_command(python, "script.py", cwd=scratch, until_error=until_error)


def torch_peer(
    python: str, name: str, preset: str, *arguments: object, source: str = "mnist"
) -> Timing:
    """Runs one of our PyTorch peers on a preset's data, already scaled."""
    with tempfile.TemporaryDirectory() as scratch:
        # In a process of its own, as a child's peak memory starts from its parent's.
        probe("write_scaled", preset, "data.npz", source, cwd=scratch)
        return time_command(python, PEERS / name, "data.npz", *arguments, cwd=scratch)


def original_xor(script: Path, seeds: int) -> Timing:
    return time_command(sys.executable, PEERS / "repeat_nn.py", script, seeds, cwd=ROOT)
