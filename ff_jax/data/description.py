"""Says what the data was taken to be."""

from collections.abc import Mapping, Sequence

from ff_jax.data.encoder import Encoder
from ff_jax.data.examples import SPLIT_NAMES, listed


def describe(encoder: Encoder, sizes: Mapping[str, int], skipped: Sequence[str]) -> tuple[str, ...]:
    parts = ", ".join(f"{sizes[split]:,} {split}" for split in SPLIT_NAMES if split in sizes)
    lines = f"Data: {parts} examples, each {_inputs(encoder)}.", f"Label: {_labels(encoder)}."
    return (*lines, describe_skipped(skipped)) if skipped else lines


def describe_skipped(skipped: Sequence[str]) -> str:
    return f"Skipped: {'; '.join(dict.fromkeys(skipped))}."


def _inputs(encoder: Encoder) -> str:
    if len(encoder.input_shape) == 3:
        height, width, channels = encoder.input_shape
        return f"an image {height} high and {width} wide, in {channels} channel(s)"
    size = f"{encoder.input_shape[0]:,} feature(s)"
    if encoder.headless_width:
        return f"{size} from {len(encoder.features or ()):,} column(s) with no header"
    if not encoder.features:
        return size
    columns = zip(
        encoder.features, encoder.categories or [None] * len(encoder.features), strict=True
    )
    names = [name if v is None else f"{name} as {len(v)} one-hot" for name, v in columns]
    return f"{size}: {listed(names, 6)}"


def _labels(encoder: Encoder) -> str:
    column = f"column {listed(encoder.label_columns)}, " if encoder.label_columns else ""
    if not encoder.classes:
        return f"{column}{encoder.outputs} real value(s)"
    return f"{column}{encoder.outputs:,} classes: {listed(encoder.classes, 10)}"
