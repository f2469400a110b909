"""Times ff_jax beside its peers. Run it with nothing else going on.

python -m experiments.benchmark --torch_python=PYTHON --perceptron=FFperceptron_MNIST.py --nn=nn.py

A peer that is not given is not timed.
"""

import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from absl import flags

import ff_jax
from experiments import stopwatch, workloads
from experiments.harness import Experiment, Results, markdown
from experiments.stopwatch import Timing, ours, ours_in, probe

experiment = Experiment("benchmark", __doc__)
FLAGS = experiment.flags
flags.DEFINE_string("torch_python", None, "PYTHON: One that has torch and torchvision.", FLAGS)
flags.DEFINE_string("perceptron", None, "FILE: The original perceptron script.", FLAGS)
flags.DEFINE_string("nn", None, "FILE: The original NumPy MLP.", FLAGS)
flags.DEFINE_list("cases", None, "A,B: By default, all but `tfds` and `accelerator`.", FLAGS)
flags.DEFINE_integer("repeats", 3, "N: Turns for us and for the peer.", 1, flag_values=FLAGS)


class Line(NamedTuple):
    work: str
    ours: float
    peer_name: str = ""
    peer: float | None = None


def epochs(count: int) -> str:
    return f"--config.epochs={2 if FLAGS.quick else count}"


def seeds(count: int) -> str:
    return f"--vary=seed={','.join(map(str, range(2 if FLAGS.quick else count)))}"


def torch_python() -> str | None:
    return os.path.abspath(FLAGS.torch_python) if FLAGS.torch_python else None


def script(width: int, count: int, until_error: float = -1) -> Timing | None:
    if not ((python := torch_python()) and FLAGS.perceptron):
        return None
    return stopwatch.original_perceptron(python, Path(FLAGS.perceptron), width, count, until_error)


def torch_peer(name: str, preset: str, *arguments: int, source: str = "mnist") -> Timing | None:
    python = torch_python()
    return stopwatch.torch_peer(python, name, preset, *arguments, source=source) if python else None


def nn(count: int) -> Timing | None:
    return stopwatch.original_xor(Path(FLAGS.nn).resolve(), count) if FLAGS.nn else None


def perceptron() -> Iterator[Line]:
    for width, our_epochs, its_epochs in ((125, 25, 3), (500, 10, 2), (2000, 4, 2)):
        mine = ours("main", "--config=ff", f"--config.model.widths={width}", epochs(our_epochs))
        peer = script(width, its_epochs)
        work = f"`ff.py` epoch at width {width}, s"
        yield Line(work, mine.per_epoch, "original script", peer and peer.per_epoch)
        if width == 125:
            work = "`ff.py` command to first epoch, s"
            yield Line(work, mine.first_epoch, "original script", peer and peer.first_epoch)
            work = "`ff.py` peak memory, MiB"
            yield Line(work, mine.peak_mib, "original script", peer and peer.peak_mib)
        if FLAGS.quick:
            break


def backprop() -> Iterator[Line]:
    mine = ours("main", "--config=backprop", "--config.augment.shift=0,0", epochs(12))
    peer = torch_peer("torch_mlp.py", "backprop", 6, 128, 500, 500)
    work = "`backprop.py` epoch, no jitter, s"
    yield Line(work, mine.per_epoch, "PyTorch, fused Adam", peer and peer.per_epoch)
    with tempfile.TemporaryDirectory() as scratch:
        mine = probe("own_loop", "backprop", 2 if FLAGS.quick else 6, cwd=scratch)
    work = "The same by `ff_jax.step` in a Python loop, s"
    yield Line(work, mine.per_epoch, "PyTorch, fused Adam", peer and peer.per_epoch)


def _seconds_to(error: float, preset: str) -> float:
    timing = ours("main", f"--config={preset}")
    if (reached := stopwatch.error_in(timing.output)) > error:
        raise ff_jax.InputError(f"{preset} ended at {reached}%, above {error}%. Train it longer.")
    return timing.seconds


def sprint() -> Iterator[Line]:
    mine, peer = _seconds_to(2.0, "ff_fast:sprint"), script(125, 250, until_error=2.0)
    work = "`ff_fast.py:sprint`, whole command to 2.0% test error, s"
    yield Line(work, mine, "original script", peer and peer.seconds)


def fast() -> Iterator[Line]:
    if not FLAGS.quick:
        mine, peer = _seconds_to(1.0, "ff_fast"), script(125, 4)
        work = "`ff_fast.py`, whole command to 1.0% test error, s"
        yield Line(work, mine, "4 epochs of the original script", peer and peer.seconds)


def xor() -> Iterator[Line]:
    mine, peer = ours("main", "--config=xor:original", "--config.epochs=1000000"), nn(200)
    work = "`xor.py:original`, 10,000 steps once compiled, ms"
    yield Line(work, 1e7 * mine.per_epoch, "nn.py", peer and 1e7 * peer.per_epoch)
    few, many = (ours("sweep", "--config=xor:original", seeds(count)) for count in (20, 200))
    yield Line("200 XOR seeds, whole command, s", many.seconds, "nn.py", peer and peer.seconds)
    yield Line("200 XOR seeds, ms a run", many.seconds / 0.2, "20 seeds", few.seconds / 0.02)
    yield Line("200 XOR seeds, peak memory, MiB", many.peak_mib, "20 seeds", few.peak_mib)


def sweep() -> Iterator[Line]:
    together = ours("sweep", "--config=ff", epochs(10), seeds(8)).seconds
    alone, peer = ours("main", "--config=ff", epochs(10)), script(125, 10)
    work = "Sweep of 8 `ff.py` runs of 10 epochs, s"
    yield Line(work, together, "8 times one command", 8 * alone.seconds)
    yield Line(work, together, "8 times the original script", peer and 8 * peer.seconds)


def hinton() -> Iterator[Line]:
    # Five epochs and one evaluation each, after the first: the preset logs every fifth epoch.
    narrow = ["--config.model.widths=32,32"] if FLAGS.quick else []
    mine = ours("main", "--config=hinton", "--config.epochs=10", *narrow)
    peer = torch_peer("torch_hinton.py", "hinton", 6)
    yield Line(
        "`hinton.py` epoch, s", mine.per_epoch, "PyTorch, fused SGD", peer and peer.per_epoch
    )


def conv() -> Iterator[Line]:
    # Four epochs with warps and one test pass each, as the preset logs every fourth epoch.
    tiny = ["--config.model.channels=2,2,2,2", "--config.log.every=1"] if FLAGS.quick else []
    local = ["--config=conv", epochs(8), *tiny]
    channels = vars(ff_jax.resolve("conv").model)["channels"]
    mine, peer = ours("main", *local).per_epoch, torch_peer("torch_conv.py", "conv", 5, *channels)
    by_backprop = ours("main", *local, "--config.rule.type=Backprop")
    work = "`conv.py` epoch, s"
    yield Line(work, mine, "PyTorch, channels-last", peer and peer.per_epoch)
    yield Line(work, mine, "our backprop", by_backprop.per_epoch)


def own_modules() -> Iterator[Line]:
    for work, ours_for, peer_name, peer_for in (
        ("A `Stack` of `nn.Dense`", "dense", "`MLP`", "mlp"),
        ("A `Stack` of `nn.Conv`", "conv", "`ConvNet`", "conv_net"),
        ("Strided residual blocks", "residual", "a Python loop", "residual_by_hand"),
    )[: 1 if FLAGS.quick else None]:
        with tempfile.TemporaryDirectory() as scratch:
            mine, peer = (probe("stack", name, cwd=scratch) for name in (ours_for, peer_for))
        yield Line(f"{work}, epoch of 6,000 images, s", mine.per_epoch, peer_name, peer.per_epoch)


def depth() -> Iterator[Line]:
    for preset in ("ff_fast",) if FLAGS.quick else ("ff", "ff_fast", "mono_forward", "backprop"):
        with tempfile.TemporaryDirectory() as scratch:
            few, many = map(float, probe("step_memory", preset, 2, 16, cwd=scratch).output.split())
        yield Line(f"Step memory of `{preset}.py`'s rule at 2 layers, MiB", few, "16 layers", many)


def loading() -> Iterator[Line]:
    for rows in (1000,) if FLAGS.quick else (60_000, 600_000):
        with tempfile.TemporaryDirectory() as scratch:
            probe("write_mnist", ".", rows, cwd=scratch)
            for source, what in (
                ("mnist.npz", f"an NPZ of {rows:,} digits"),
                ("mnist.csv", f"a CSV of {rows:,} digits"),
                ("images", f"{rows // 10:,} PNG files"),
                ("images", f"{rows // 10:,} PNG files again"),
            ):
                timing = probe("load", source, cwd=scratch)
                yield Line(f"Load {what}, s", timing.per_epoch)
                if not what.endswith("again"):
                    yield Line(f"Load {what}, peak memory, MiB", timing.peak_mib)


def tfds() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as scratch:
        for when in ("the first time", "again"):
            yield Line(
                f"Load `tfds:mnist` {when}, s", probe("load", "tfds:mnist", cwd=scratch).per_epoch
            )


def using() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as scratch:
        train = scratch, "main", "--config=ff", "--workdir=run"
        fresh = ours_in(*train, "--config.epochs=1").first_epoch
        resumed = ours_in(*train, epochs(3)).first_epoch
        yield Line("Resume `ff.py`, command to next epoch, s", resumed, "a new run", fresh)
        mine, peer = (
            probe("score", "run", 30, cwd=scratch),
            torch_peer("torch_scoring.py", "ff", 10),
        )
        work = "Score 10,000 images with `ff.py`, ms"
        yield Line(
            work, 1e3 * mine.per_epoch, "ten passes in PyTorch", peer and 1e3 * peer.per_epoch
        )
        predict = ours_in(scratch, "predict", "--model=run", "--input=mnist", "--output=out.csv")
        yield Line("`predict` on 10,000 images, whole command, s", predict.seconds)
        yield Line(
            "`report` on one run, whole command, s", ours_in(scratch, "report", "run").seconds
        )


def accelerator() -> Iterator[Line]:
    for width in (125, 8000):
        peer = script(width, 3)
        for precision in ("float32", "tensorfloat32", "bfloat16"):
            changes = f"--config.model.widths={width}", f"--config.precision={precision}"
            mine = ours("main", "--config=ff", *changes, epochs(10))
            work = f"Accelerator: `ff.py` epoch at width {width} in {precision}, s"
            yield Line(work, mine.per_epoch, "original script", peer and peer.per_epoch)
    one, many = (ours("sweep", "--config=ff", epochs(50), seeds(count)) for count in (1, 64))
    yield Line("Accelerator: 64 seeds of 50 epochs, s", many.seconds, "one seed", one.seconds)


CASES: dict[str, Callable[[], Iterator[Line]]] = {
    case.__name__: case
    for case in (
        *(perceptron, backprop, sprint, fast, xor, sweep, hinton, conv, own_modules, depth),
        *(loading, using, tfds, accelerator),
    )
}


def measure() -> Results:
    known = [*CASES, "workloads"]
    names = FLAGS.cases or [name for name in known if name not in ("tfds", "accelerator")]
    if unknown := set(names) - set(known):
        raise ff_jax.InputError(f"{min(unknown)} is no case. Choose from {', '.join(known)}.")
    results: Results = {}
    for name in names:
        for _ in range(1 if FLAGS.quick else FLAGS.repeats):
            for key, figures in _workloads() if name == "workloads" else _lines(name):
                experiment.console.note(f"{key}: {figures}")
                results.setdefault(key, []).append(figures)
    return results


def _lines(case: str) -> Iterator[tuple[str, object]]:
    for line in CASES[case]():
        figures = [value and float(f"{value:.4g}") for value in (line.ours, line.peer)]
        yield f"{line.work} | {line.peer_name}", figures


def _workloads() -> Iterator[tuple[str, object]]:
    for work in [workloads.Workload("ff")] if FLAGS.quick else workloads.workloads():
        yield work.name, workloads.measure(work, 0 if FLAGS.quick else 3, torch_python())


def draw(results: Results) -> str:
    lines, of_workloads = [], {key: turns for key, turns in results.items() if " | " not in key}
    for key, turns in results.items():
        if key in of_workloads:
            continue
        work, peer_name = key.split(" | ")
        mine, peer = zip(*turns, strict=True)
        line = [work, f"{statistics.median(mine):.4g}", peer_name, "not run" * bool(peer_name), ""]
        if None not in peer:
            ratios = [theirs / own for own, theirs in turns]
            spread = f"{min(ratios):.1f} to {max(ratios):.1f}" if len(turns) > 1 else "one turn"
            line[3:] = (
                f"{statistics.median(peer):.4g}",
                f"{statistics.median(ratios):.1f}x ({spread})",
            )
        lines.append(line)
    first = markdown(lines, ["Work", "ff_jax", "Peer", "Peer's figure", "Ratio (range)"])
    return f"{first}\n\n{workloads.draw(of_workloads)}"


if __name__ == "__main__":
    experiment.run(measure, draw)
