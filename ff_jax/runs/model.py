"""A trained model, ready to predict."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from ff_jax.data.targets import class_names
from ff_jax.devices import compiler
from ff_jax.errors import InputError
from ff_jax.rules.rule import Prediction
from ff_jax.runs import arrays, model_file
from ff_jax.training.evaluation import EVALUATION_BATCH
from ff_jax.training.step import predict_step


class Model:
    """Takes inputs as the training data stored them, such as bytes, and scales them itself."""

    def __init__(self, saved: model_file.SavedModel) -> None:
        self.config, self.epochs_trained = saved.config, saved.epochs
        self.task = saved.state.learner.net.task
        self.params, self.running = saved.state.params, saved.state.running
        self._state = jax.device_put(saved.state)

    @property
    def weights_sha256(self) -> str:
        return arrays.weights_sha256(arrays.by_name(arrays.weights(self._state)))

    def predict(self, inputs: ArrayLike) -> np.ndarray:
        """Class labels [n] as the training data had them, or real outputs [n, outputs]."""
        scores = self.scores(inputs)
        return np.array(self.task.classes)[scores.argmax(1)] if self.task.classes else scores

    def scores(self, inputs: ArrayLike) -> np.ndarray:
        """[n, outputs], in the order of `task.classes`."""
        scores: np.ndarray = self._in_batches(_scores, inputs)
        return scores

    def layer_scores(self, inputs: ArrayLike) -> dict[str, np.ndarray]:
        """[n, outputs] for each layer that scores by itself, such as by its goodness."""
        scores: dict[str, np.ndarray] = self._in_batches(_layer_scores, inputs)
        return scores

    def error(self, inputs: ArrayLike, targets: ArrayLike) -> float:
        """The percentage of wrong labels, or the mean squared error of real outputs."""
        predicted = self.predict(inputs)
        if np.size(targets) != predicted.size:
            raise InputError(f"There are {np.size(targets)} targets for {predicted.size} outputs.")
        expected = np.reshape(targets, predicted.shape)
        if not self.task.classes:
            return float(np.mean((predicted - expected) ** 2))
        names = class_names(expected[:, None], "targets")
        return 100 * float(np.mean(predicted.astype(str) != names))

    def activities(self, inputs: ArrayLike) -> dict[str, np.ndarray]:
        """[n, units] for each hidden layer. A convolution's are in row, column, channel order."""
        activities: dict[str, np.ndarray] = self._in_batches(_activities, inputs)
        return activities

    def _in_batches(self, function: Callable[..., Any], given: ArrayLike) -> Any:
        inputs = np.asarray(given)
        self._check_shape(inputs)
        inputs = inputs.reshape(len(inputs), -1)
        # One batch shape means one compilation, and the same rounding as the run's evaluation.
        compiled = compiler.jit(function, self._state.learner)
        pieces = []
        for start in range(0, len(inputs), EVALUATION_BATCH):
            batch = self._stored(inputs[start : start + EVALUATION_BATCH])
            padded = np.pad(batch, [(0, EVALUATION_BATCH - len(batch)), (0, 0)])
            pieces.append(compiled(self._state, padded))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(inputs)], *pieces)

    def _check_shape(self, inputs: np.ndarray) -> None:
        shape = self.task.input_shape
        accepted = {shape, (np.prod(shape),), shape[:2] if shape[2:] == (1,) else shape}
        if inputs.dtype.kind not in "buif" or inputs.shape[1:] not in accepted or not inputs.size:
            raise InputError(
                f"The inputs are {inputs.dtype} of shape {inputs.shape}, but this model takes "
                f"numbers of shape (n, {', '.join(map(str, shape))}), with n at least 1."
            )

    def _stored(self, batch: np.ndarray) -> np.ndarray:
        if not np.isfinite(batch).all():
            raise InputError("The inputs hold NaN or infinity. Mend or drop those examples.")
        stored = batch.astype(self.task.input_type, copy=False)
        if self.task.input_type == "uint8" and (stored != batch).any():
            raise InputError(
                "This model was trained on bytes and scales them itself. "
                "Give it whole numbers from 0 to 255."
            )
        greatest = np.max(self.task.high * self.task.std + self.task.mean)
        if self.task.has_images and batch.dtype == np.uint8 and greatest < 2 < batch.max():
            raise InputError(
                "These images are bytes, but this model was trained on floats of at most "
                f"{greatest:.2g}. Scale them as the training images were."
            )
        return stored


def load(path: str | os.PathLike[str]) -> Model:
    """Loads a `model.npz`, or a run folder's. An unfinished run gives its last saved weights."""
    file = Path(path) / "model.npz" if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file} does not exist. Name a run folder or its model.npz.")
    return Model(model_file.read(file))


def _only(field: str) -> Callable[..., Any]:
    """Prediction of one field of `Prediction`, so that XLA drops the work for the others."""
    return lambda state, inputs: getattr(predict_step(state, inputs), field)


_scores, _layer_scores, _activities = map(_only, Prediction._fields)
