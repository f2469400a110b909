"""What the experiments share: their flags, their result files and their tables in the docs."""

import json
import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from absl import flags
from tabulate import tabulate

import ff_jax
from ff_jax import files
from ff_jax.cli import command
from ff_jax.cli.console import Console
from ff_jax.cli.sweep_console import SweepConsole
from ff_jax.config.resolve import Overrides
from ff_jax.runs.folder import lock

ROOT = Path(__file__).parent.parent

# Figures by the name of their cell or line.
Results = dict[str, Any]


class Experiment:
    def __init__(self, name: str, usage: str | None) -> None:
        self.name, self._usage = name, usage
        self.flags = command.training_flags()
        about = "A tiny version that checks the code, and leaves the results and the docs alone."
        flags.DEFINE_bool("quick", False, about, self.flags)
        flags.DEFINE_string("shard", "0/1", "I/N: Trains every Nth run from run I.", self.flags)
        self.console = SweepConsole()

    @property
    def workdir(self) -> Path:
        return Path(self.flags.workdir or f"runs/{self.name}{'-quick' * self.flags.quick}")

    def train(
        self, configs: Iterable[ff_jax.Config], at_once: int | None = None, part: str = ""
    ) -> list[ff_jax.Run]:
        shard = command.parse_shard(self.flags.shard)
        return ff_jax.train_many(
            configs, self.workdir / part, shard=shard, at_once=at_once, monitor=self.console
        )

    def run(self, measure: Callable[[], Results], draw: Callable[[Results], str]) -> None:
        """Adds what `measure` returns to the result file, and redraws the table from it."""

        def body(overrides: Overrides, console: Console) -> int:
            if overrides:
                raise ff_jax.InputError("An experiment's configs are fixed. Use ff_jax.sweep.")
            self.flags["workdir"].value = str(self.workdir)
            results = measure()
            console.close_bar()
            console.note(draw(results) if self.flags.quick else self._publish(results, draw))
            return 0

        command.run_training(body, self.flags, self._usage, self.console, ff_jax.use_all_cores)

    def _publish(self, new: Results, draw: Callable[[Results], str]) -> str:
        path = ROOT / "experiments" / "results" / f"{self.name}.json"
        self.workdir.mkdir(parents=True, exist_ok=True)
        with lock(self.workdir, timeout=60):
            results = (json.loads(path.read_text()) if path.exists() else {}) | new
            lines = [f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in results.items()]
            files.write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")
            drawn = draw(results)
            start, end = f"<!-- table: {self.name} -->\n", "<!-- end -->"
            for page in (ROOT / "docs").glob("*.md"):
                if start in (text := page.read_text(encoding="utf-8")):
                    before, rest = re.split(start, text)
                    files.write_text(page, f"{before}{start}{drawn}\n{rest[rest.index(end) :]}")
        return drawn


def markdown(lines: Sequence[Sequence[Any]], headers: Sequence[str]) -> str:
    return tabulate(lines, headers, tablefmt="github", disable_numparse=True)


def mean_and_spread(values: Sequence[float]) -> str:
    spread = f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.2f}{spread}"
