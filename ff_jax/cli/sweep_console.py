"""Shows a sweep on the screen: a line per run as it ends."""

from collections.abc import Sequence

from ff_jax.cli.console import Console
from ff_jax.runs.folder import RunFolder
from ff_jax.training.metrics import Row, describe


class SweepConsole(Console):
    def rows(self, folder: RunFolder, rows: Sequence[Row]) -> None:
        """Each run's own metrics.jsonl has them."""

    def ended(self, folder: RunFolder) -> None:
        if folder.status == "failed":
            self.note(f"{folder.path}: failed, as {folder.read('failure')['reason']}")
        else:
            self.note(f"{folder.path.name}: {describe(folder.read('result'))}")
