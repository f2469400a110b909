"""The one way from stored examples to a model's inputs and targets. `fitting` makes it."""

import dataclasses
import math
from typing import Any

import numpy as np

from ff_jax.data import pixels, targets
from ff_jax.data.examples import Categories, Examples, check_finite, check_form, check_size
from ff_jax.data.likeness import Profile
from ff_jax.errors import InputError


class Encoded(np.ndarray):
    """An array that remembers its encoder, since class 1 and index 1 look alike.

    Indexing keeps the mark, and arithmetic drops it.
    """

    encoder: "Encoder | None"

    def __array_finalize__(self, original: Any) -> None:
        self.encoder = getattr(original, "encoder", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)


@dataclasses.dataclass(frozen=True)
class Encoder:
    input_shape: tuple[int, ...]  # (height, width, channels) or (features,).
    input_type: str  # uint8, uint16 or float32.
    classes: targets.Classes | None  # None if the targets are real.
    outputs: int  # How many classes or real targets there are.
    label_columns: tuple[str, ...] | None = None
    features: tuple[str, ...] | None = None  # The columns to take from a table.
    headless_width: int | None = None
    categories: Categories | None = None
    fills: tuple[float, ...] | None = None  # What stands for a gap in each column.
    origins: tuple[float, ...] | None = None  # Taken from each column, so that float32 holds it.
    channels_first: bool = False  # How examples are stored.
    is_version_1: bool = False  # Then 1.133 beside 997 is a decimal, as it was in training.
    # Left out of comparisons, so that data of one shape shares compiled code.
    profile: Profile | None = dataclasses.field(default=None, compare=False)

    def __hash__(self) -> int:
        return hash(self.input_shape)  # Every jitted call pays for this.

    @property
    def input_names(self) -> tuple[str, ...] | None:
        """A name for each input that comes from a table."""
        if not self.features or not self.categories:
            return self.features
        return tuple(
            name if values is None else f"{name}={value}"
            for name, values in zip(self.features, self.categories, strict=True)
            for value in (values if values is not None else [None])
        )

    def inputs(self, examples: Examples) -> np.ndarray:
        """[n, *input_shape] of `input_type`."""
        return self.typed(self.arranged(examples), examples.origin)

    def arranged(self, examples: Examples) -> np.ndarray:
        """[n, *input_shape], in whatever type holds the values."""
        check_form(examples)
        inputs, shape = examples.inputs, self.input_shape
        if examples.files and len(shape) == 3:
            inputs = pixels.with_channels(pixels.with_depth(inputs, self.input_type), shape[2])
        if examples.categories and not self.categories:
            raise InputError(f"{examples.origin} has text, but the training data has only numbers.")
        if examples.categories or (not self.categories and inputs.ndim <= 2):
            inputs = self._from_columns(inputs.reshape(len(inputs), -1), examples)
        inputs = inputs[..., None] if inputs.ndim == 3 else inputs
        given, flat, planes = inputs.shape[1:], (math.prod(shape),), (*shape[-1:], *shape[:-1])
        if len(shape) == 3 and not examples.files:
            is_stored_so = self.channels_first and given in (flat, planes)
            if is_stored_so or given == planes != shape:
                return inputs.reshape(-1, *planes).transpose(0, 2, 3, 1)
        if given not in (shape, flat):
            raise InputError(
                f"The examples of {examples.origin} have shape {given}, but those for training "
                f"have {shape}. {'Resize them' if examples.files else 'Make them alike'}."
            )
        return inputs.reshape(-1, *shape)

    def typed(self, inputs: np.ndarray, origin: str) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            stored = np.ascontiguousarray(inputs, self.input_type)
        if inputs.dtype.kind == "f":
            check_finite(stored if stored.dtype.kind == "f" else inputs, origin)
        if stored.dtype.kind == "u" and stored.dtype != inputs.dtype and (stored != inputs).any():
            raise InputError(
                f"This model was trained on {self.input_type} and scales inputs itself. "
                f"Give it whole numbers from 0 to {np.iinfo(stored.dtype).max}."
            )
        return stored

    def labels(self, examples: Examples) -> np.ndarray:
        """Class names as text [n], known or not, or else real targets [n, outputs]."""
        array = targets.columns_of(examples)
        if self.classes:
            return targets.class_names(array, examples.origin)
        if array.dtype.kind not in "buif" or array.shape[1] != self.outputs:
            raise InputError(
                f"The targets for {examples.origin} are not {self.outputs} number(s) an example. "
                "Mend them, or train with data.targets=classes."
            )
        if sorted(given := examples.label_columns or ()) == sorted(self.label_columns or [""]):
            array = array[:, [given.index(name) for name in self.label_columns or ()]]
        return array.astype(np.float32, order="C")

    def targets(self, examples: Examples) -> np.ndarray:
        """Class indices [n], or real targets [n, outputs]."""
        labels = self.labels(examples)
        if not self.classes:
            return labels
        indices = targets.index_of(labels, self.classes)
        if indices[row := int(indices.argmin())] < 0:
            raise InputError(
                f"Example {row + 1} of {examples.origin} has the label {labels[row]}, which no "
                "training example has. Remove it, or add that class to the training part."
            )
        return indices

    def marked(self, array: np.ndarray) -> np.ndarray:
        """Says that `array` is this encoder's output, so that a model takes it as it is."""
        marked = array.view(Encoded)
        marked.encoder = self
        return marked

    def _from_columns(self, table: np.ndarray, examples: Examples) -> np.ndarray:
        if table.shape[1] != len(self.fills or self.origins or ()):
            return table
        if self.fills and not self.categories and (is_gap := np.isnan(table)).any():
            table = np.where(is_gap, np.array(self.fills, table.dtype), table)
        if not self.categories:
            return table - np.array(self.origins) if self.origins else table
        check_size(f"{examples.origin}, once one-hot,", 4 * len(table) * self.input_shape[0])
        inputs = np.empty((math.prod(self.input_shape), len(table)), np.float32)
        rows = iter(inputs)
        for i, (column, known) in enumerate(zip(table.T, self.categories, strict=True)):
            is_gap, fill = np.isnan(column), (self.fills or ())[i]
            if known is None:
                origin = np.float64(self.origins[i] if self.origins else 0)
                next(rows)[:] = np.where(is_gap, np.float64(fill), column) - origin
                continue
            values = np.array((examples.categories or ())[i], str)
            places = np.array([*targets.index_of(values, known), int(fill)])
            places = places[np.where(is_gap, -1, column).astype(int)]
            for place in range(len(known)):
                next(rows)[:] = places == place
        return inputs.T
