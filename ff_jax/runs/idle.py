"""Refuses an override that can have no effect under the rest of the config."""

import functools
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from ff_jax.config import sections
from ff_jax.config.resolve import resolve
from ff_jax.data.dataset import Batch
from ff_jax.errors import InputError
from ff_jax.nets.architectures import ConvNet, Stack
from ff_jax.rules.parts.pairs import HardLabel
from ff_jax.rules.parts.peer import Peer
from ff_jax.runs.job import Job
from ff_jax.training import preflight
from ff_jax.training.step import Learner, initial_state, predict_step, step

# Paths with spaces between them, and why they are idle. A section stands for all its fields.
Suspects = Iterator[tuple[str, str]]

# Whether these matter is up to the rule, which may be a user's, so a suspicion is put to the test.
# Each has its neutral value, and one that is unlike it.
_TRIALS: dict[str, tuple[Any, Any]] = {
    "model.init": ("normal", "uniform"),
    "model.normalization": (None, "rms"),
    "model.shortcuts": (False, True),
    "model.dropout": (None, 0.5),
    "model.pools": ((1,), (2,)),
    "model.pooling": ("max", "mean"),
    "rule.block_size": (1, "all"),
    "rule.score_layers": ("all", "last"),
    "rule.smoothing": (None, 0.5),
    "rule.head.grid": (1, 2),
}


def refuse_overrides(jobs: Sequence[Job]) -> None:
    """Raises `InputError` for an override that is idle in every job."""
    tree = functools.cache(lambda job: sections.to_tree(job.config))
    asked = {
        path: value
        for job in jobs
        for path, earlier in job.config.changed
        if (value := sections.at(tree(job), path)) != earlier and not _turns_off(job, path, value)
    }
    for path, value in asked.items():
        having = (job for job in jobs if sections.at(tree(job), path, ...) is not ...)
        if reason := _idle_in_all(having, path):
            shown = "" if isinstance(value, dict) else f"={value}"
            raise InputError(
                f"{path}{shown} has no effect{' in any run' * (len(jobs) > 1)}, as {reason}. "
                "Leave it out."
            )


def _turns_off(job: Job, path: str, value: Any) -> bool:
    if path == "augment":
        return not job.config.augment.is_on
    if path in ("augment.wrap", "data.label_column"):  # False and 0 are choices like any other.
        return value is None
    if path == "min_epoch_examples":
        return bool(value == 1)
    return not value or value == (0, 0) or (path in _TRIALS and value == _TRIALS[path][0])


def _idle_in_all(jobs: Iterable[Job], path: str) -> str | None:
    reason, tried = None, set[Hashable]()
    for job in jobs:
        suspects = itertools.chain(_in_data(job), _in_augment(job), _in_net(job), _in_learning(job))
        reasons = (why for paths, why in suspects for each in paths.split() if _covers(each, path))
        if not (reason := next(reasons, None)):
            return None
        if path in _TRIALS and job.compilation not in tried:
            tried.add(job.compilation)
            if not _computes_alike(job, path):
                return None
    return reason


def _covers(section: str, path: str) -> bool:
    return f"{path}.".startswith(f"{section}.")


def _in_data(job: Job) -> Suspects:
    data, encoder = job.config.data, job.dataset.task.encoder
    if not (data.test_source or data.validation_source):  # Either may be a table.
        if not encoder.features:
            yield "data.label_column data.ignore_columns data.keep_columns", "the data is no table"
        if not encoder.label_columns:
            yield "data.label_column", "the data keeps its labels apart from its columns"
    if not any("no test part" in note for note in job.dataset.notes):
        yield "data.test_share", "the data has a test part of its own"


def _in_augment(job: Job) -> Suspects:
    task, augment, applied = job.dataset.task, job.config.augment, job.learner.augment
    if not task.has_images:
        yield "augment", "the inputs are not images (data.image_shape)"
    if not augment.is_on:
        yield "augment.min_side", "no augmentation is on"
    if not augment.applies_to(task):
        paths = "augment.shift augment.wrap augment.flip augment.warp augment.transforms"
        yield paths, f"the images are under {augment.min_side} pixels a side (augment.min_side)"
    if not any(applied.shift):
        yield "augment.wrap", "there is no augment.shift"
    if not applied.warp:
        paths = "augment.warp.affine augment.warp.shift augment.warp.elastic augment.warp.grid"
        yield paths, "only the bundled MNIST is warped (augment.warp.mnist_only)"
    elif not applied.warp.elastic:
        yield "augment.warp.grid", "augment.warp.elastic is 0"


def _in_net(job: Job) -> Suspects:
    model, layers = job.config.model, list(job.learner.net.blocks.values())
    between = "model.normalization model.shortcuts model.dropout model.pools model.pooling"
    if not layers:
        yield f"{between} model.activations model.inner_norm", "the net has no hidden layer"
    if all(layer.units == layer.shape[2] for layer in layers):
        yield "model.pools model.pooling rule.head.grid", "no layer gives a map or a sequence"
    if len(layers) == 1:
        yield between, "nothing is above the net's one layer"
        yield "rule.block_size rule.score_layers", "the net has one layer"
    if len(layers) == 2:
        yield "model.shortcuts", "layer_0 has no shortcut, and nothing is above layer_1"
    if all(layer.pool_size == 1 for layer in layers[:-1]):
        yield "model.pooling", "model.pools pools nothing that is used"
    earlier, pools = dict(job.config.changed).get("model.pools"), getattr(model, "pools", ())
    if earlier and len(pools) == len(layers) and earlier[:-1] == pools[:-1]:
        yield "model.pools", "only the last entry is changed, and nothing is above that layer"
    if type(model) is ConvNet and max(model.kernel_sizes) == 1:
        yield "model.padding", "no kernel is wider than 1 (model.kernel_sizes)"
    if isinstance(model, Stack):
        yield "model.init", "each module in model.layers draws its own weights"


def _in_learning(job: Job) -> Suspects:
    config, task = job.config, job.dataset.task
    if not task.classes:
        yield "rule.smoothing", "the targets are not classes"
    if task.outputs == 2 and type(getattr(config.rule, "negatives", None)) is HardLabel:
        yield "rule.negatives.sharpness", "two classes leave one wrong label"
    if (peer := getattr(config.rule, "peer", None)) and type(peer) is Peer and not peer.strength:
        yield "rule.peer.decay", "rule.peer.strength is 0"
    least = max(dict(config.changed).get("min_epoch_examples") or 1, config.min_epoch_examples)
    if least <= job.dataset.sizes["train"]:
        yield "min_epoch_examples", "the training part has that many examples"
    if job.learner.plan.batch_size == 1:
        yield "reduction", "a batch has one example"
    own = config.group_optimizers.keys()
    if own and own >= preflight.state_shapes(job.learner).params.keys():
        yield "optimizer", "every group has its own in group_optimizers"


def _computes_alike(job: Job, path: str) -> bool:
    """Whether the job's program is the same under the field's earlier value and those on trial."""
    present = sections.at(sections.to_tree(job.config), path)
    earlier = dict(job.config.changed).get(path) or present  # None if its part was another.
    trials = [present[:-1] + each if path == "model.pools" else each for each in _TRIALS[path]]
    others = [value for value in dict.fromkeys([earlier, *trials]) if value != present]
    try:
        configs = [resolve(job.config, {path: value}) for value in others]
        learners = [Learner.of(c, job.dataset.task, job.dataset.sizes["train"]) for c in configs]
        own = _program(job, job.learner)
        return all(_program(job, learner) == own for learner in learners)
    except Exception:  # A value that fails is unlike one that works, and a rule can raise anything.
        return False


def _program(job: Job, learner: Learner) -> str:
    """Initialising, a step and a prediction, lowered with all their dead code left out."""

    def run(learner: Learner, seed: jax.Array, batch: Batch) -> Any:
        state, metrics = step(initial_state(learner, seed), batch, jax.random.key(seed))
        return jax.tree.leaves((state[1:], metrics, predict_step(state, batch.inputs)))

    batch = job.dataset.train.take(np.arange(learner.plan.batch_size))
    return jax.jit(run).lower(learner, np.int32(0), batch).as_text()
