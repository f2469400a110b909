"""The one form that every source of data is turned into."""

import dataclasses
import functools
import hashlib
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ff_jax.data.encoder import Encoder
from ff_jax.data.targets import Classes
from ff_jax.part import Part


class Batch(NamedTuple):
    """Inputs [n, *input_shape], and class indices [n] or real targets [n, outputs]."""

    inputs: Any
    targets: Any

    def take(self, indices: Any) -> "Batch":
        return Batch(self.inputs[indices], self.targets[indices])


class Task(Part):
    """What a model must know about its data. It is saved with the weights."""

    encoder: Encoder
    mean: jax.Array | np.ndarray  # Per channel or feature, in the stored units.
    std: jax.Array | np.ndarray
    target_mean: jax.Array | np.ndarray | None  # Of real targets.
    target_std: jax.Array | np.ndarray | None
    low: float  # The least and the greatest scaled training input.
    high: float
    blank_prefix: int  # How many leading inputs are the same in every training example.

    @property
    def input_shape(self) -> tuple[int, ...]:
        """(height, width, channels) or (features,)."""
        return self.encoder.input_shape

    @property
    def features(self) -> tuple[str, ...] | None:
        """The name of each input that comes from a table."""
        return self.encoder.input_names

    @property
    def classes(self) -> Classes | None:
        """None if the targets are real."""
        return self.encoder.classes

    @property
    def outputs(self) -> int:
        """How many classes or real targets there are."""
        return self.encoder.outputs

    @property
    def has_images(self) -> bool:
        return len(self.input_shape) == 3

    def scale(self, inputs: jax.Array) -> jax.Array:
        """Turns stored inputs, such as bytes, into the float32 that a rule sees."""
        shaped = jnp.asarray(inputs, jnp.float32).reshape(len(inputs), *self.input_shape)
        return (shaped - self.mean) * (1 / self.std)

    def errors(self, scores: Any, targets: Any) -> Any:
        """For each example, in NumPy or JAX: 100 for a wrong class, or the mean squared error."""
        xp = scores.__array_namespace__()
        if self.classes is None:
            return xp.mean((scores - targets) ** 2, axis=1)
        # Without the NaN, scores that overflowed would pass as a vote for the first class.
        return xp.where(xp.isfinite(scores).all(1), 100.0 * (scores.argmax(1) != targets), xp.nan)


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """NumPy arrays, encoded but not yet scaled: `train`, `test` and, if held out, `validation`."""

    splits: dict[str, Batch]
    task: Task
    notes: tuple[str, ...] = ()  # Choices made for the user, who should hear of them.
    description: tuple[str, ...] = ()  # What the data was taken to be, in two or three lines.
    misread_in_version_1: tuple[str, ...] = ()  # How ff_jax 0.1.0 read this data otherwise.

    @property
    def train(self) -> Batch:
        return self.splits["train"]

    @property
    def test(self) -> Batch:
        return self.splits["test"]

    @property
    def sizes(self) -> dict[str, int]:
        return {name: len(split.targets) for name, split in self.splits.items()}

    @functools.cached_property
    def checksum(self) -> str:
        """Identifies the examples, wherever they are kept and however they are packed."""
        digest = hashlib.sha256(repr(self.task.classes).encode())
        for name, split in sorted(self.splits.items()):
            for array in split:
                digest.update(f"{name} {array.dtype} {array.shape}".encode())
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def why_changed(self, then: Task) -> str:
        """Explains a checksum that is not the one of the run that had the task `then`."""
        if self.misread_in_version_1 and then.encoder.is_version_1:
            return f"ff_jax 0.1.0 misread this run's data: {'; '.join(self.misread_in_version_1)}."
        return "The data has changed since this run. Restore it."
