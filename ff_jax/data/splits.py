"""Chooses the examples to hold out, by the data alone, and keeps copies on one side."""

from typing import NamedTuple

import numpy as np

from ff_jax.errors import InputError

_BYTES_AT_ONCE = 2**18


class Cut(NamedTuple):
    is_held: np.ndarray
    moved_copies: bool = False  # Whether a choice that ignored copies would have parted some.
    parts_copies: bool = False  # Whether there were too few different examples to avoid that.


def fingerprints(inputs: np.ndarray) -> np.ndarray:
    """A 64-bit number for each example, equal for copies."""
    size = inputs[:1].nbytes
    word = np.dtype(np.uint8 if size % 4 else np.uint32)
    factors = _random().randint(0, 2**64, size // word.itemsize, np.uint64)
    pieces = []
    for piece in np.array_split(inputs, min(len(inputs), 1 + inputs.nbytes // _BYTES_AT_ONCE)):
        if piece.dtype.kind == "f":
            piece = piece + 0.0  # Makes -0 equal to 0.
        words = np.ascontiguousarray(piece).reshape(len(piece), -1).view(word)
        # A round float differs from another in its high bits alone, which a product would lose.
        pieces.append(np.einsum("nw,w->n", words ^ (words >> 4 * word.itemsize), factors))
    return np.concatenate(pieces)


def validation(prints: np.ndarray, targets: np.ndarray, count: int) -> Cut:
    if count >= len(prints):
        raise InputError(
            f"data.validation={count} leaves none of the {len(prints)} training examples. "
            "Hold out fewer."
        )
    return _cut(prints, targets, np.zeros(len(prints), int), np.array([count]))


def test(prints: np.ndarray, targets: np.ndarray, share: float) -> Cut:
    """Takes `share` of each class, but never a class's last example."""
    strata = targets if targets.ndim == 1 else np.zeros(len(targets), int)
    counts = np.bincount(strata)
    quotas = np.minimum(np.round(share * counts).astype(int), counts - 1)
    if not quotas.any():
        raise InputError(
            f"data.test_share={share} of {len(targets)} examples is none. "
            "Raise it, or give a test part."
        )
    return _cut(prints, targets, strata, quotas)


def _random() -> np.random.RandomState:
    # NumPy guarantees RandomState's stream for ever, so the splits never move. The seed is one that
    # nobody has shuffled their data with: the same shuffle would bring its old order back.
    return np.random.RandomState(0x5EED_FF27)


def _cut(prints: np.ndarray, targets: np.ndarray, strata: np.ndarray, quotas: np.ndarray) -> Cut:
    turns = _random().permutation(len(prints))
    is_held = _fill(turns, strata, np.ones(len(prints), int), quotas)
    # Inputs that are equal by chance, under different targets, give nothing away.
    rows = prints ^ (fingerprints(targets) >> 1)
    held, kept = np.sort(rows[is_held]), np.sort(rows[~is_held])
    if not (kept.take(kept.searchsorted(held), mode="clip") == held).any():
        return Cut(is_held)
    _, firsts, groups, sizes = np.unique(prints, True, True, True)
    # A class with examples to spare gives at least one, even if its copies exceed the quota.
    strata, smallest = strata[firsts], np.full(len(quotas), len(prints))
    np.minimum.at(smallest, strata, sizes)
    can_spare = (np.bincount(strata, minlength=len(quotas)) > 2) & (quotas > 0)
    quotas = np.where(can_spare, np.maximum(quotas, smallest), quotas)
    is_taken = _fill(turns[firsts], strata, sizes, quotas)
    # Large groups that span classes may fit in no class's quota, but in what is left of them all.
    if (room := quotas.sum() - sizes[is_taken].sum()) > quotas.sum() / 2:
        is_spare = can_spare[strata] & ~is_taken
        is_taken |= _fill(turns[firsts], is_spare.astype(int), sizes, np.array([0, room]))
    return Cut(is_taken[groups], True) if is_taken.any() else Cut(is_held, False, True)


def _fill(turns: np.ndarray, strata: np.ndarray, sizes: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Takes groups in turn, each if it still fits in the room that its stratum has."""
    is_taken, waiting = np.zeros(len(turns), bool), np.argsort(strata * np.int64(2**32) + turns)
    while len(waiting := waiting[~is_taken[waiting] & (sizes <= room[strata])[waiting]]):
        own = strata[waiting]
        totals = np.bincount(own, sizes[waiting], len(room))
        taken = waiting[sizes[waiting].cumsum() - (totals.cumsum() - totals)[own] <= room[own]]
        is_taken[taken] = True
        room = room - np.bincount(strata[taken], sizes[taken], len(room))
    return is_taken
