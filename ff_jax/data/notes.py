"""Sentences on what was chosen, made up or doubted in reading data."""

from collections.abc import Iterator

import numpy as np

from ff_jax.data import splits
from ff_jax.data.encoder import Encoder
from ff_jax.data.examples import Examples, Source, listed
from ff_jax.data.section import Data
from ff_jax.data.targets import spelled_alike

_FEWEST_ROWS = 20  # In fewer, anything may happen by chance.


def choices(encoder: Encoder, data: Data, cuts: dict[str, splits.Cut]) -> Iterator[str]:
    if "test" in cuts:
        yield (
            f"The data has no test part, so {cuts['test'].is_held.sum():,} examples are held out "
            f"as one{', stratified by class' if encoder.classes else ''}."
        )
    if any(cut.moved_copies for cut in cuts.values()):
        yield "Some examples are copies of others. Copies stay together, in one part."
    for split in (split for split, cut in cuts.items() if cut.parts_copies):
        yield (
            f"Too few examples differ to keep copies together, so the {split} part repeats "
            "training examples. Its error says nothing of new ones."
        )
    if encoder.channels_first and not data.channels:
        yield "The channels are taken to come first. If they come last, set data.channels=last."
    if not encoder.classes and data.targets is None:
        yield "The targets are taken as real values. For classes, set data.targets=classes."


def suspicions(encoder: Encoder, train: Examples, targets: np.ndarray) -> Iterator[str]:
    """What may well be a slip in the training data, but is too unsure to mend or refuse."""
    for name, values in zip(encoder.features or (), encoder.categories or (), strict=False):
        if pair := spelled_alike(values or ()):
            yield f"In column {name}, {pair} are two values. If they are one, spell them alike."
    if len(table := train.inputs) < _FEWEST_ROWS:
        return
    if encoder.classes and len(lone := np.flatnonzero(np.bincount(targets) == 1)):
        yield (
            f"The class {listed(encoder.classes[i] for i in lone)} has only one example. "
            "If that is a heading, a total or a slip, remove it."
        )
    if table.ndim == 2 and table.shape[1] > 1:
        likely = np.flatnonzero(_count_up(table[:_FEWEST_ROWS]))
        names = train.features or range(table.shape[1])
        if counters := [names[i] for i in likely if _count_up(table[:, i])]:
            yield (
                f"Column {listed(counters)} counts up. If it only numbers the rows, leave it out "
                "(data.ignore_columns): in sorted data it gives the label away."
            )


def _count_up(columns: np.ndarray) -> np.ndarray:
    return np.asarray((columns[1:] > columns[:-1]).all(0) & (np.floor(columns) == columns).all(0))


def repairs(encoder: Encoder, examples: Examples) -> Iterator[str]:
    """A sentence for each thing that the encoder has to make up or leave out."""
    inputs, origin = examples.inputs, examples.origin
    if examples.files and (inputs.dtype, encoder.input_type) == (np.uint16, "uint8"):
        yield f"{origin} has 16-bit images, which are cut to 8 bits like the training images."
    if not encoder.features or inputs.shape[1:] != (len(encoder.features),):
        return
    if (gaps := np.isnan(inputs).sum(0)).any():
        yield (
            f"{gaps.sum():,} gap(s) in {origin} are filled from the training part, in "
            f"{listed(np.array(encoder.features)[gaps > 0])}."
        )
    columns = zip(
        encoder.features, examples.categories or (), encoder.categories or (), strict=False
    )
    new = [f"{n}={v}" for n, own, known in columns for v in own or () if v not in (known or ())]
    if new:
        yield f"Values in {origin} that training has not seen are all zeros: {listed(new)}."


def doubts(encoder: Encoder, inputs: np.ndarray, origin: str) -> Iterator[str]:
    """Says how encoded inputs are unlike the training data. Refuses a plainly wrong scale."""
    if encoder.profile:
        encoder.profile.check_scale(inputs, origin)
        if how := encoder.profile.difference(inputs, encoder.input_names):
            yield f"The examples of {origin} are unlike the training data: {how}."


def misreadings(
    source: Source, parts: dict[str, Examples], encoder: Encoder, cuts: dict[str, splits.Cut]
) -> Iterator[str]:
    yield from source.misread_in_version_1
    for part in parts.values():
        yield from part.misread_in_version_1
    if any(cut.moved_copies for cut in cuts.values()):
        yield "it put copies of an example on both sides of a split"
    if encoder.channels_first:
        yield "it took the channels to come last"
    if encoder.origins:
        yield "it rounded different values of a feature to one"
    if encoder.input_type == "uint16":
        yield "it cut 16-bit images to 8 bits"
