"""The benchmark's second table: every preset, and shapes that nothing was tuned to."""

import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from experiments import stopwatch
from experiments.harness import Results, markdown
from ff_jax.config.resolve import preset_names


class Workload(NamedTuple):
    """Training on random images."""

    preset: str
    widths: tuple[int, ...] | None = None
    batch_size: int | None = None
    examples: int = 60_000
    classes: int = 10
    shape: tuple[int, ...] = (28, 28, 1)

    @property
    def name(self) -> str:
        usual = Workload(self.preset)._asdict()
        changes = [f"{k}={v}".replace(" ", "") for k, v in self._asdict().items() if v != usual[k]]
        return " ".join([f"`{self.preset}`", *changes])


def workloads() -> Iterator[Workload]:
    yield from (Workload(preset) for preset in preset_names() if preset != "xor")
    for preset in ("backprop", "ff_fast"):
        yield Workload(preset, (333, 77), 1, examples=3000)
        yield Workload(preset, (333, 77), 37)
        yield Workload(preset, (500, 500), 128, classes=100)
        yield Workload(preset, (500, 500), 128, examples=600_000)
        yield Workload(preset, (2047, 2047), 4096, examples=24_576)
    yield Workload("backprop", (64,), 256, examples=6_000_000, shape=(8,))
    yield Workload("conv", batch_size=37, examples=6000, classes=100, shape=(45, 33, 3))


def measure(work: Workload, seconds: float, torch_python: str | None) -> dict[str, float]:
    changes: dict[str, Any] = {"model.widths": work.widths, "batch_size": work.batch_size}
    changes = {path: value for path, value in changes.items() if value}
    has_peer = work.preset == "backprop" and work.widths
    if has_peer:
        changes["augment.shift"] = (0, 0)
    with tempfile.TemporaryDirectory() as scratch:
        source = str(Path(scratch, "noise.npz"))
        stopwatch.probe(
            "write_noise", source, work.examples, work.classes, *work.shape, cwd=scratch
        )
        command = "-m", "experiments.efficiency", work.preset, json.dumps(changes), source, seconds
        timing = stopwatch.time_command(sys.executable, *command, cwd=scratch)
        figures = json.loads(timing.output)
        if has_peer and torch_python:
            sizes = work.batch_size, *(work.widths or ())
            peer = stopwatch.torch_peer(
                torch_python, "torch_mlp.py", work.preset, 2, *sizes, source=source
            )
            figures["ratio"] = figures["examples_per_second"] * peer.per_epoch / work.examples
    return {name: float(f"{value:.4g}") for name, value in figures.items()}


def draw(results: Results) -> str:
    columns = {
        "Examples a second": ("examples_per_second", "{:,.0f}"),
        "Against PyTorch": ("ratio", "{:.1f}x"),
        "Of product peak": ("product_share", "{:.0%}"),
        "Of bandwidth": ("bandwidth_share", "{:.0%}"),
        "Compiling, s": ("compile_seconds", "{:.1f}"),
        "Peak MiB": ("peak_mib", "{:,.0f}"),
    }

    def cell(turns: list[dict[str, float]], figure: str, form: str) -> str:
        return (
            form.format(statistics.median(t[figure] for t in turns)) if figure in turns[0] else ""
        )

    lines = [
        [name, *(cell(turns, *c) for c in columns.values())] for name, turns in results.items()
    ]
    return markdown(lines, ["Training", *columns])
