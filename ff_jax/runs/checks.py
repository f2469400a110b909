"""Properties that every rule should have, checked on a sample of a config's own data."""

import contextlib
import itertools
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ff_jax.config.resolve import ConfigLike, resolve
from ff_jax.config.schema import Config
from ff_jax.data.dataset import Batch
from ff_jax.data.readers.npz import Arrays
from ff_jax.errors import Interrupted
from ff_jax.nets.network import Params
from ff_jax.part import overrides
from ff_jax.rules.parts.pairs import Pairs, UniformLabel
from ff_jax.rules.rule import Rule
from ff_jax.runs import api
from ff_jax.runs.monitor import Monitor
from ff_jax.training.step import TrainState, gradients, predict_step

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
    state, batch = state._replace(params=_noisy(state.params, 0.01)), sample.take(slice(_BATCH))
    checks = [
        *_locality(state, batch),
        *_negatives(state, batch),
        _independence(state, batch),
        *_finite_gradients(state, batch),
        *_short_runs(config, Batch(sample.inputs, random.permutation(sample.targets))),
    ]
    return [Check(name, bool(passed)) for name, passed in checks]


def _locality(state: TrainState, batch: Batch) -> Iterator[tuple[str, Any]]:
    rule, names = state.learner.rule, list(state.net.blocks)
    if not rule.local:
        return
    reach = rule.reach(state.net)
    blocks = [names[i : i + reach] for i in range(0, len(names), reach)]
    if overrides(rule, Rule, "gradients"):
        stays, reaches = _follow_updates(state, batch, blocks)
        yield "An update does not depend on the layers above its block", stays
    else:
        stays, reaches = _follow_losses(state, batch, blocks)
        yield "A loss has exactly zero gradient outside its own group or block", stays
    if reach > 1:
        yield f"A gradient reaches through each block of {reach} layers", reaches


def _follow_losses(state: TrainState, batch: Batch, blocks: list[list[str]]) -> tuple[bool, bool]:
    """Whether each loss stays in a block, and whether each block has a loss that fills it."""
    by_group, pushed = jax.tree.map(bool, _touched(state, batch))
    spans = [{name, *itertools.compress(each, each.values())} for name, each in by_group.items()]
    spans += [set(itertools.compress(each, each.values())) for each in pushed]
    stays = all(len(span) <= 1 or any(span <= set(block) for block in blocks) for span in spans)
    return stays, all(any(set(_weighted(state, b)) <= span for span in spans) for b in blocks)


@jax.jit
def _touched(state: TrainState, batch: Batch) -> Any:
    """For each loss and each push, whether its gradient for each group is other than zero."""
    key, rule = jax.random.key(0), state.learner.rule
    net = state.net.replace(key=key, learning=tuple(state.params))
    scaled = Batch(net.task.scale(batch.inputs), batch.targets)

    def sources(params: Params) -> Any:
        found = rule.loss(net, params, state.running, scaled, key)
        pushes = [jnp.vdot(value, jax.lax.stop_gradient(push)) for value, push in found.pushes]
        return dict(found.by_group), pushes

    values, pull_back = jax.vjp(sources, state.params)
    leaves, structure = jax.tree.flatten(values)

    def touched_by(source: int) -> dict[str, jax.Array]:
        (found,) = pull_back(jax.tree.unflatten(structure, jnp.eye(len(leaves))[source]))
        return {name: optax.tree.norm(each, ord=1) != 0 for name, each in found.items()}

    return jax.tree.unflatten(structure, map(touched_by, range(len(leaves))))


def _follow_updates(state: TrainState, batch: Batch, blocks: list[list[str]]) -> tuple[bool, bool]:
    """The same with no loss to differentiate: changes weights, and sees which updates move."""
    rule = state.learner.rule
    if _wrong_labels(rule):  # Hard negatives hear from every layer, and rightly so.
        uniform = rule.replace(negatives=UniformLabel())
        state = state._replace(learner=state.learner.replace(rule=uniform))
    before, others = _updates(state, batch), _noisy(state.params, 1.0)

    def move(groups: list[str], changed: list[str]) -> bool:
        params = state.params | {name: others[name] for name in changed}
        after = _updates(state._replace(params=params), batch)
        same = [jax.tree.map(np.array_equal, before.get(name), after.get(name)) for name in groups]
        return not jax.tree.all(same)

    stays, reaches, above = True, True, list(state.params)
    for block in blocks:
        above = [name for name in above if name not in block]
        stays &= not move(block, above)
        if len(weighted := _weighted(state, block)) > 1:
            reaches &= move(weighted[:1], weighted[-1:])
    return stays, reaches


@jax.jit
def _updates(state: TrainState, batch: Batch) -> dict[str, Any]:
    return dict(gradients(state, batch, jax.random.key(0), tuple(state.params))[0].by_group)


def _weighted(state: TrainState, layers: list[str]) -> list[str]:
    return [name for name in layers if jax.tree.leaves(state.params.get(name))]


def _noisy(params: Params, std: float) -> Params:
    random = np.random.default_rng(0)
    return jax.tree.map(lambda w: w + random.normal(0, std, w.shape).astype(w.dtype), params)


def _wrong_labels(rule: Rule) -> Pairs | None:
    pairs = getattr(rule, "negatives", None)
    return pairs if isinstance(pairs, Pairs) and pairs.relabels else None


def _negatives(state: TrainState, batch: Batch) -> Iterator[tuple[str, Any]]:
    pairs, task = _wrong_labels(state.learner.rule), state.learner.net.task
    if pairs is None:
        return
    scaled = Batch(task.scale(batch.inputs), batch.targets)
    # Scores that are sure of the true label tempt a hard negative the most.
    scores = 100 * jax.nn.one_hot(batch.targets, task.outputs)
    draw = jax.jit(jax.vmap(lambda key: pairs.pair(task, scaled, lambda: scores, key)))
    positives, negatives = draw(jax.random.split(jax.random.key(0), 1000))
    offsets = np.ravel(negatives.targets - positives.targets) % task.outputs
    yield "A negative never has the true label", offsets.all()
    if isinstance(pairs, UniformLabel):
        counts = np.bincount(offsets, None, task.outputs)[1:].tolist()
        even = all(_is_chance(count, offsets.size, 1 / len(counts)) for count in counts)
        yield "Wrong labels are uniform", even


def _independence(state: TrainState, batch: Batch) -> tuple[str, Any]:
    among_others = predict_step(state, batch.inputs).scores[0]
    among_copies = predict_step(state, np.repeat(batch.inputs[:1], len(batch.inputs), 0)).scores[0]
    passed = np.allclose(among_others, among_copies, rtol=1e-5, atol=1e-6)
    return "An example's prediction does not depend on its batch", passed


def _finite_gradients(state: TrainState, batch: Batch) -> Iterator[tuple[str, Any]]:
    def are_finite(state: TrainState, batch: Batch) -> bool:
        return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(_updates(state, batch)))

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
    has_classes, targets = shuffled.targets.ndim == 1, np.asarray(shuffled.targets)
    # Each class's examples take turns, so that the training half lacks no class.
    turns = (
        np.tril(targets[:, None] == targets, -1).sum(1) if has_classes else np.arange(len(targets))
    )
    train, test = shuffled.take(turns % 2 == 0), shuffled.take(turns % 2 == 1)
    held_out = len(train.targets) // 5 * config.rule.needs_validation
    short = config.replace(
        epochs=2 * max(len(config.stages), 1),
        stage_epochs=(),
        data=config.data.replace(validation=held_out, validation_source=None, test_source=None),
        changed=(),  # An override that read the user's files has no effect on this sample.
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
