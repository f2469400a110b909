"""Encodes what a caller gives a model: data as it is stored, or a `Dataset`'s own arrays."""

import dataclasses
from typing import Any

import numpy as np

from ff_jax.data.encoder import Encoded, Encoder
from ff_jax.data.examples import listed
from ff_jax.data.notes import doubts
from ff_jax.data.readers.npz import examples_of
from ff_jax.data.section import Data
from ff_jax.data.targets import index_of
from ff_jax.errors import InputError


def inputs(encoder: Encoder, given: Any) -> tuple[np.ndarray, list[str]]:
    """The encoded inputs, and any doubts about them."""
    maker, origin = _maker(given), "the input"
    if maker:
        _check_same_columns(maker, encoder)
    examples = examples_of(origin, given, None, Data(), None if maker else encoder)
    if examples.inputs.ndim < 2 and encoder.input_shape != (1,):
        raise InputError(
            f"The input has shape {examples.inputs.shape}, but this model takes shape "
            f"(n, {listed(encoder.input_shape)}). Give even one example in a list."
        )
    layout = encoder
    if maker and _meaning(maker) == _meaning(encoder):  # Only the shape and type are left to check.
        layout = Encoder(encoder.input_shape, encoder.input_type, None, 0)
    elif maker:
        layout = dataclasses.replace(encoder, channels_first=False)
    encoded = layout.inputs(examples)
    return encoded, [] if maker is encoder else list(doubts(encoder, encoded, origin))


def targets(encoder: Encoder, given: Any) -> np.ndarray:
    """Class indices, with -1 for a label that the model does not have, or real targets."""
    maker = _maker(given)
    if maker and maker.classes:
        given = np.array(maker.classes)[np.asarray(given)]
    if not np.size(given):
        raise InputError("There are no targets. Give one for each example.")
    labels = encoder.labels(examples_of("the input", [], given, Data(), None))
    if not encoder.classes:
        return labels
    indices = index_of(labels, encoder.classes)
    places = index_of(labels, tuple(range(encoder.outputs)))
    is_known, may_be_places = indices >= 0, not maker and (places >= 0).all()
    if may_be_places and not any(str(name).isdigit() for name in encoder.classes):
        return places  # No class is named by a number, so these can only be indices.
    if not is_known.any() or (may_be_places and not is_known.all()):
        raise InputError(
            f"The label {labels[is_known.argmin()]} is none of this model's classes: "
            f"{listed(encoder.classes)}. Give labels as the training data had them."
        )
    return indices


def _maker(array: Any) -> Encoder | None:
    return array.encoder if isinstance(array, Encoded) else None


def _meaning(encoder: Encoder) -> tuple[Any, ...]:
    return encoder.features, encoder.categories, encoder.origins


def _check_same_columns(maker: Encoder, encoder: Encoder) -> None:
    is_recoded = encoder.categories or encoder.origins or (maker.origins and encoder.features)
    are_named = maker.features and encoder.features
    if _meaning(maker) != _meaning(encoder) and (is_recoded or are_named):
        raise InputError(
            "These inputs were encoded for other columns than this model's. Give it the table "
            "itself, as a DataFrame or through the predict command."
        )
