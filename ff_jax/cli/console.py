"""Shows training on the screen: a bar on a terminal, plain lines in a log."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ff_jax.runs.folder import RunFolder
from ff_jax.runs.monitor import Monitor
from ff_jax.training.metrics import Row, describe_epoch, describe_errors

_BAR = "{percentage:3.0f}%|{bar}| epoch {n:.0f}/{total:.0f}, {remaining} left{postfix}"


class Console(Monitor):
    """For one run."""

    def __init__(self) -> None:
        self.signal = 0  # The number of the signal that asked for a stop.
        self.is_training = False
        self.workdir: Path | None = None
        self._bar: tqdm[Any] = tqdm(disable=True)

    def close_bar(self) -> None:
        self._bar.close()

    def note(self, text: str) -> None:
        tqdm.write(text, file=sys.stdout)
        sys.stdout.flush()

    def expect(self, folders: Sequence[RunFolder], epochs: int) -> None:
        self.is_training = True
        self.workdir = folders[0].path if folders else None
        # `disable=None` turns the bar off when the output is not a terminal.
        self._bar = tqdm(
            total=epochs, file=sys.stdout, disable=None, bar_format=_BAR, leave=False,
            dynamic_ncols=True, miniters=0, smoothing=0.1,
        )  # fmt: skip

    def skip(self, epochs: float) -> None:
        self._bar.n += epochs
        self._bar.last_print_n = self._bar.n  # So that they do not count toward the speed.

    def advance(self, epochs: float) -> None:
        if not self._bar.disable:
            self._bar.update(min(epochs, (self._bar.total or 0) - self._bar.n))

    def rows(self, folder: RunFolder, rows: Sequence[Row]) -> None:
        if self._bar.disable:
            self.note("\n".join(map(describe_epoch, rows)))
        else:
            self._bar.set_postfix_str(f"loss {rows[-1]['loss']:.4g}, {describe_errors(rows[-1])}")

    def ended(self, folder: RunFolder) -> None:
        self.close_bar()

    def should_stop(self) -> bool:
        return bool(self.signal)
