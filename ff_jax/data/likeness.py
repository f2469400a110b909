"""Notices inputs that are unlike the training data."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ff_jax.data.examples import listed
from ff_jax.errors import InputError

_SAMPLE = 500
_FEWEST_PIXELS = 16  # Shorter rows are taken for measurements.


class Profile(NamedTuple):
    """What the training inputs span, before scaling."""

    least: Sequence[float]  # Per channel or feature.
    greatest: Sequence[float]
    backgrounds: Sequence[float]  # The lowest and the highest among the examples.

    @classmethod
    def of(cls, inputs: np.ndarray, least: np.ndarray, greatest: np.ndarray) -> Self:
        """`least` and `greatest` are over the examples."""
        channels, levels = inputs.shape[-1], _backgrounds(_sample(inputs))
        return cls(
            least.reshape(-1, channels).min(0).tolist(),
            greatest.reshape(-1, channels).max(0).tolist(),
            [float(levels.min()), float(levels.max())],
        )

    def check_scale(self, inputs: np.ndarray, origin: str) -> None:
        """Refuses pixels from 0 to 1 where those from 0 to 255 are due, and the other way round."""
        sample, top = _sample(inputs), max(self.greatest)
        if not _may_be_pixels(sample):
            return
        is_whole = sample.dtype.kind == "u" or (sample == np.rint(sample)).all()
        if (self._is_faint(sample) and not is_whole) or (top < 2 < sample.max() / 8 and is_whole):
            raise InputError(
                f"The values of {origin} reach {sample.max():.3g}, but those for training reach "
                f"{top:.3g}. Scale them alike."
            )

    def difference(self, inputs: np.ndarray, names: Sequence[str] | None) -> str | None:
        """How most of `inputs` are unlike the training data, if they are."""
        sample, least, greatest = _sample(inputs), np.array(self.least), np.array(self.greatest)
        if _may_be_pixels(sample):
            if self._is_faint(sample):
                return f"their values reach {sample.max():.3g}, not {greatest.max():.3g}"
            level, (low, high) = np.median(_backgrounds(sample)), self.backgrounds
            if max(low - level, level - high) > (greatest.max() - least.min()) / 4 > 0:
                return (
                    f"their background is {'lighter' if level > high else 'darker'}, at "
                    f"{level:.3g} against {low:.3g} to {high:.3g}. They may be inverted"
                )
        middle = np.median(sample if sample.ndim == 2 else sample.mean((1, 2)), axis=0)
        excess, span = np.maximum(least - middle, middle - greatest), greatest - least
        if not len(far := np.flatnonzero((excess > span) & (span > 0))):
            return None
        if not names or sample.ndim > 2:
            names = [f"{'channel' if sample.ndim > 2 else 'feature'} {i}" for i in range(len(span))]
        ranges = [
            f"{names[i]:.20} is near {middle[i]:.3g}, not {least[i]:.3g} to {greatest[i]:.3g}"
            for i in far.tolist()
        ]
        return f"{listed(ranges, 3)}. Check the units"

    def _is_faint(self, sample: np.ndarray) -> bool:
        is_in_unit_range = sample.min() >= 0 and 0 < sample.max() <= 1
        tops = np.array(self.greatest)
        return bool(is_in_unit_range and 2 * (tops > 16).sum() > (tops > 0).sum())


def _sample(inputs: np.ndarray) -> np.ndarray:
    return np.asarray(inputs[np.linspace(0, len(inputs) - 1, min(len(inputs), _SAMPLE), dtype=int)])


def _may_be_pixels(inputs: np.ndarray) -> bool:
    return inputs.ndim > 2 or inputs.shape[1] >= _FEWEST_PIXELS


def _backgrounds(inputs: np.ndarray) -> np.ndarray:
    """The mean of each image's edge, or of each row."""
    if inputs.ndim == 2:
        return inputs.mean(1, dtype=float)
    edges = inputs[:, 0], inputs[:, -1], inputs[:, :, 0], inputs[:, :, -1]
    return np.hstack(edges).mean((1, 2), dtype=float)
