"""How training talks to whoever is watching."""

from collections.abc import Sequence

from ff_jax.runs.folder import RunFolder
from ff_jax.training.metrics import Row


class Monitor:
    """Hears every event and says nothing. Subclass it to show progress or to stop early."""

    def note(self, text: str) -> None:
        """Something that the user should know, such as the device or a resumed run."""

    def expect(self, folders: Sequence[RunFolder], epochs: int) -> None:
        """Training begins, for that many epochs summed over the runs."""

    def skip(self, epochs: float) -> None:
        """That many epochs need no training: they were done earlier, or their run has failed."""

    def advance(self, epochs: float) -> None:
        """That many more epochs are done."""

    def rows(self, folder: RunFolder, rows: Sequence[Row]) -> None:
        """A run has new metrics."""

    def ended(self, folder: RunFolder) -> None:
        """A run has finished or failed."""

    def should_stop(self) -> bool:
        """Asked every second or two. If true, the runs are saved and `Interrupted` is raised."""
        return False
