"""What a rule's functions return."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax


class Losses(NamedTuple):
    """Each loss and metric is a scalar: the mean over the batch."""

    by_group: Mapping[str, jax.Array]
    running: Any = None  # The running state after this batch.
    metrics: Mapping[str, jax.Array] = {}
    # Gradients that no loss gives: each is a value met on the way, and a gradient to add on it.
    pushes: Sequence[tuple[jax.Array, jax.Array]] = ()


class Gradients(NamedTuple):
    """Weights move against these, which are means over the batch. Any that is left out is zero."""

    by_group: Mapping[str, Any]
    running: Any = None
    losses: Mapping[str, jax.Array] = {}  # Only for the log.
    metrics: Mapping[str, jax.Array] = {}


class Prediction(NamedTuple):
    """Scores are [batch, outputs]; the highest names the class. Activities are [batch, units]."""

    scores: jax.Array
    layer_scores: Mapping[str, jax.Array] = {}
    activities: Mapping[str, jax.Array] = {}


# Averages a function (prediction, targets) -> [batch, ...] over a set of examples.
MeanOver = Callable[[Callable[[Prediction, jax.Array], Any]], Any]
