"""Properties that every rule should have, checked on a sample of a config's own data."""

import contextlib
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ff_jax.config.resolve import ConfigLike, resolve
from ff_jax.config.schema import Config
from ff_jax.data.dataset import Batch
from ff_jax.data.readers.npz import Arrays
from ff_jax.errors import Interrupted
from ff_jax.rules.parts.pairs import UniformLabel
from ff_jax.runs import api
from ff_jax.runs.monitor import Monitor
from ff_jax.training.step import TrainState, predict_step

_SAMPLE = 1000
_BATCH = 16
_DEVIATIONS = 5  # How far a statistical check lets a count stray.


class Check(NamedTuple):
    name: str
    passed: bool


def check_rule(config: ConfigLike, data: Arrays | None = None) -> list[Check]:
    """Runs each check that applies to the config's rule. It takes seconds, and keeps no files."""
    config = resolve(config)
    dataset = api.load_dataset(config, data)
    random = np.random.default_rng(0)
    sample = dataset.train.take(random.permutation(dataset.sizes["train"])[:_SAMPLE])
    state = api.init_state(config, dataset)
    # Weights that start at zero would hide a gradient that flows through them.
    noisy = jax.tree.map(
        lambda w: w + random.normal(0, 0.01, w.shape).astype(w.dtype), state.params
    )
    state, batch = state._replace(params=noisy), sample.take(slice(_BATCH))
    checks = [
        *_locality(state, batch),
        *_negatives(state, batch),
        _independence(state, batch),
        *_finite_gradients(state, batch),
        *_short_runs(config, Batch(sample.inputs, random.permutation(sample.targets))),
    ]
    return [Check(name, bool(passed)) for name, passed in checks]


@jax.jit
def _gradients(state: TrainState, batch: Batch) -> dict[str, Any]:
    """The gradient of each group's loss with respect to every group."""
    net, rule = state.learner.net, state.learner.rule
    scaled = Batch(net.task.scale(batch.inputs), batch.targets)

    def losses(params: Any) -> dict[str, jax.Array]:
        return dict(rule.loss(net, params, state.running, scaled, jax.random.key(0)).by_group)

    values, pull_back = jax.vjp(losses, state.params)
    return {
        name: pull_back({other: jnp.float32(other == name) for other in values})[0]
        for name in values
    }


def _locality(state: TrainState, batch: Batch) -> Iterator[tuple[str, Any]]:
    if state.learner.rule.local:
        foreign = [
            {group: gradient for group, gradient in by_group.items() if group != name}
            for name, by_group in _gradients(state, batch).items()
        ]
        passed = not any(np.any(leaf) for leaf in jax.tree.leaves(foreign))
        yield "A group's loss has exactly zero gradient for every other group", passed


def _negatives(state: TrainState, batch: Batch) -> Iterator[tuple[str, Any]]:
    negatives, task = getattr(state.learner.rule, "negatives", None), state.learner.net.task
    if negatives is None or not negatives.relabels:
        return
    scaled = Batch(task.scale(batch.inputs), batch.targets)
    # Scores that are sure of the true label tempt a hard negative the most.
    scores = 100 * jax.nn.one_hot(batch.targets, task.outputs)
    draw = jax.jit(jax.vmap(lambda key: negatives(task, scaled, lambda: scores, key).targets))
    labels = np.asarray(draw(jax.random.split(jax.random.key(0), 1000)))
    yield "A negative never has the true label", (labels != batch.targets).all()
    if isinstance(negatives, UniformLabel):
        counts = np.bincount(((labels - batch.targets) % task.outputs).ravel(), None, task.outputs)
        even = all(
            _is_chance(count, labels.size, 1 / (task.outputs - 1)) for count in counts[1:].tolist()
        )
        yield "Wrong labels are uniform", even


def _independence(state: TrainState, batch: Batch) -> tuple[str, Any]:
    among_others = predict_step(state, batch.inputs).scores[0]
    among_copies = predict_step(state, np.repeat(batch.inputs[:1], len(batch.inputs), 0)).scores[0]
    passed = np.allclose(among_others, among_copies, rtol=1e-5, atol=1e-6)
    return "An example's prediction does not depend on its batch", passed


def _finite_gradients(state: TrainState, batch: Batch) -> Iterator[tuple[str, Any]]:
    def are_finite(state: TrainState, batch: Batch) -> bool:
        return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(_gradients(state, batch)))

    blank = batch._replace(inputs=np.zeros_like(batch.inputs))
    yield "A blank input gives finite gradients", are_finite(state, blank)
    dead = jax.tree.map_with_path(
        lambda path, w: w - 1e4 if path[-1] == jax.tree_util.DictKey("bias") else w, state.params
    )
    yield "Dead layers give finite gradients", are_finite(state._replace(params=dead), batch)


class _StopAtOnce(Monitor):
    has_trained = False

    def advance(self, epochs: float) -> None:
        self.has_trained = True

    def should_stop(self) -> bool:
        return self.has_trained


def _short_runs(config: Config, shuffled: Batch) -> Iterator[tuple[str, Any]]:
    train, test = shuffled.take(slice(0, None, 2)), shuffled.take(slice(1, None, 2))
    has_classes = test.targets.ndim == 1
    if has_classes:
        test = test.take(np.isin(test.targets, train.targets))
    short = config.replace(
        epochs=2 * max(len(config.stages), 1),
        stage_epochs=(),
        data=config.data.replace(validation=len(train.targets) // 5 * config.rule.needs_validation),
    )
    with tempfile.TemporaryDirectory() as scratch:
        unbroken = api.train(short, Path(scratch, "unbroken"), data=(train, test))
        with contextlib.suppress(Interrupted):
            api.train(short, Path(scratch, "broken"), data=(train, test), monitor=_StopAtOnce())
        resumed = api.train(short, Path(scratch, "broken"), data=(train, test))
        same = resumed.result["weights_sha256"] == unbroken.result["weights_sha256"]
        yield "A resumed run is bit-identical", same
        if has_classes:
            guesses, count = unbroken.model.predict(test.inputs), len(test.targets)
            chance = np.mean(guesses[:, None] == test.targets)
            right = count * (1 - unbroken.result["test_error_percent"] / 100)
            yield "With shuffled labels, test error is at chance", _is_chance(right, count, chance)


def _is_chance(count: float, trials: int, probability: float) -> bool:
    deviation = math.sqrt(trials * probability * (1 - probability))
    return abs(count - trials * probability) <= _DEVIATIONS * deviation + 1
