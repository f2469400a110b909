"""Expands `--vary` flags into overrides."""

import itertools
import math
from collections.abc import Sequence

from ff_jax.config.values import Text
from ff_jax.errors import InputError

MAX_RUNS = 100_000


def parse(flags: Sequence[str]) -> dict[str, list[Text]]:
    """`FIELD=V1,V2` for each flag. Commas inside parentheses do not split."""
    axes: dict[str, list[Text]] = {}
    for flag in flags:
        field, _, listed = flag.partition("=")
        field, values = field.strip().removeprefix("config."), _split(listed)
        if not field or not all(values):
            raise InputError(f"--vary {flag} lacks a field or a value. Write FIELD=V1,V2.")
        if field in axes:
            raise InputError(f"--vary names {field} twice. List all its values in one flag.")
        axes[field] = values
    return axes


def expand(axes: dict[str, list[Text]]) -> list[dict[str, Text]]:
    if (size := math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise InputError(f"--vary gives {size:,} runs, above the limit of {MAX_RUNS:,}. Vary less.")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _split(listed: str) -> list[Text]:
    values, depth = [""], 0
    for character in listed:
        depth += (character in "([") - (character in ")]")
        if character == "," and depth == 0:
            values.append("")
        else:
            values[-1] += character
    return [Text(value.strip()) for value in values]
