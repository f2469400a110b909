"""A trained model, ready to predict."""

import os
import warnings
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from ff_jax import files
from ff_jax.data import given
from ff_jax.devices import compiler
from ff_jax.errors import InputError
from ff_jax.rules.rule import Prediction
from ff_jax.runs import arrays, model_file
from ff_jax.training.evaluation import EVALUATION_BATCH
from ff_jax.training.step import predict_step


class Model:
    """Takes inputs as the training data stored them, or as `load_dataset` gives them.

    It encodes and scales them itself, and warns of any that are unlike the training data.
    """

    def __init__(self, saved: model_file.SavedModel) -> None:
        self.config, self.epochs_trained = saved.config, saved.epochs
        self.data_checksum = saved.data_checksum
        self.task = saved.state.learner.net.task
        self.params, self.running = saved.state.params, saved.state.running
        self.statistics = saved.state.statistics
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
        if not np.isfinite(scores).all():  # They would pass as a vote for the first class.
            raise InputError("Some scores are not finite. Look for huge values in the input.")
        return scores

    def layer_scores(self, inputs: ArrayLike) -> dict[str, np.ndarray]:
        """[n, outputs] for each layer that scores by itself, such as by its goodness."""
        scores: dict[str, np.ndarray] = self._in_batches(_layer_scores, inputs)
        return scores

    def error(self, inputs: ArrayLike, targets: ArrayLike) -> float:
        """The percentage of wrong labels, or the mean squared error of real outputs."""
        scores, expected = self.scores(inputs), given.targets(self.task.encoder, targets)
        if len(expected) != len(scores):
            raise InputError(f"There are {len(expected)} targets for {len(scores)} examples.")
        if self.task.classes and (unknown := (expected < 0).sum()):
            warnings.warn(
                f"{unknown} label(s) are new to the model, and count as errors.", stacklevel=2
            )
        return float(self.task.errors(scores, expected).mean(dtype=float))

    def activities(self, inputs: ArrayLike) -> dict[str, np.ndarray]:
        """[n, units] for each hidden layer. A convolution's are in row, column, channel order."""
        activities: dict[str, np.ndarray] = self._in_batches(_activities, inputs)
        return activities

    def _in_batches(self, function: Callable[..., Any], examples: ArrayLike) -> Any:
        inputs, doubts = given.inputs(self.task.encoder, examples)
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=3)
        inputs = inputs.reshape(len(inputs), -1)
        # One batch shape means one compilation, and the same rounding as the run's evaluation.
        compiled = compiler.jit(function, self._state.learner)
        pieces = []
        for start in range(0, len(inputs), EVALUATION_BATCH):
            batch = inputs[start : start + EVALUATION_BATCH]
            padded = np.pad(batch, [(0, EVALUATION_BATCH - len(batch)), (0, 0)])
            pieces.append(compiled(self._state, padded))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(inputs)], *pieces)


def load(path: str | os.PathLike[str]) -> Model:
    """Loads a `model.npz`, or a run folder's. An unfinished run gives its last saved weights."""
    file = files.local_path(path)
    file = file / "model.npz" if file.is_dir() else file
    if not file.is_file():
        raise InputError(f"{file} does not exist. Name a run folder or its model.npz.")
    return Model(model_file.read(file))


def _only(field: str) -> Callable[..., Any]:
    """Prediction of one field of `Prediction`, so that XLA drops the work for the others."""
    return lambda state, inputs: getattr(predict_step(state, inputs), field)


_scores, _layer_scores, _activities = map(_only, Prediction._fields)
