"""Refuses a run that cannot work, from shapes alone, before anything is allocated."""

import fnmatch
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from ff_jax.config.schema import Config
from ff_jax.data.dataset import Dataset
from ff_jax.errors import InputError
from ff_jax.kernels import switch
from ff_jax.part import walk
from ff_jax.rules.parts.labels import FirstPixels
from ff_jax.training import memory
from ff_jax.training.step import Learner, TrainState, initial_state


class Footprint(NamedTuple):
    parameters: int
    runs_per_device: int  # How many such runs fit in one device's memory.


def check(
    learner: Learner, dataset: Dataset, options: dict[str, Any], shares: int = 1
) -> Footprint:
    """`options` are the compiler's. `shares` is how many memories each batch is split over."""
    learner.augment.check_fit(dataset.task)
    if learner.rule.needs_validation and "validation" not in dataset.splits:
        raise InputError(
            "The rule chooses on validation data (rule.score_layers=validated), but none is held "
            f"out. Try data.validation={max(dataset.sizes['train'] // 10, 1)}."
        )
    plan = learner.plan
    if plan.epochs * plan.steps_per_epoch >= 2**30:
        raise InputError(
            f"epochs={plan.epochs} of {plan.steps_per_epoch} steps each is above the limit of "
            "2^30 steps. Lower epochs, or raise batch_size."
        )
    state = state_shapes(learner)
    _check_groups(learner, list(state.params))
    parameters = sum(leaf.size for leaf in jax.tree.leaves(state.params))
    if switch.platform.value:  # It is for another machine's memory.
        return Footprint(parameters, 1)
    return Footprint(parameters, memory.runs_that_fit(state, dataset, options, shares))


def notes(config: Config, learner: Learner) -> Iterator[str]:
    """Says where a run departs from what its config seems to ask."""
    task, plan = learner.net.task, learner.plan
    if config.augment.is_on and not config.augment.applies_to(task):
        why = f"the images are under {config.augment.min_side} pixels a side (augment.min_side)"
        yield f"Augmentation is off: {why if task.has_images else 'the inputs are not images'}."
    elif config.augment.warp and not learner.augment.warp:
        yield "Warps are off, as they suit only handwriting (augment.warp.mnist_only)."
    if plan.passes > 1:
        yield (
            f"The data is small, so each epoch passes over it {plan.passes} times "
            f"(min_epoch_examples={config.min_epoch_examples})."
        )
    if task.blank_prefix < task.outputs and any(isinstance(p, FirstPixels) for p in walk(config)):
        yield (
            f"The label overwrites the first {task.outputs} input values, which are not blank in "
            "this data. To keep them, set rule.label.type=LabelVectors."
        )


def state_shapes(learner: Learner) -> TrainState:
    shapes: TrainState = initial_state.eval_shape(learner, np.int32(0))
    return shapes._replace(learner=learner)


def _check_groups(learner: Learner, groups: list[str]) -> None:
    staged = [name for stage in learner.plan.stages for name in stage.groups or ()]
    unknown = {
        "stages": [name for name in staged if not fnmatch.filter(groups, name)],
        "group_optimizers": [name for name in learner.group_optimizers if name not in groups],
    }
    for field, names in unknown.items():
        if names:
            raise InputError(
                f"{field} names {names[0]}, which is no group of this model. "
                f"Choose from {', '.join(groups)}."
            )
    if idle := [name for name in groups if not learner.plan.epochs_of(name)]:
        raise InputError(f"stages never trains {', '.join(idle)}. Add each group to a stage.")
