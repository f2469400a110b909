"""A row of `metrics.jsonl`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

Row = dict[str, Any]

_ERRORS = {
    f"{part}_{error}"
    for part in ("validation", "test")
    for error in ("error_percent", "mean_squared_error")
}


def error_names(row: Iterable[str]) -> list[str]:
    """The plain held-out errors among a row's names, validation first."""
    return sorted(_ERRORS.intersection(row), reverse=True)


def deviation(values: Sequence[float]) -> float:
    """The sample standard deviation, or NaN for fewer than two values."""
    return float(np.std(values, ddof=1)) if len(values) > 1 else np.nan


def describe_errors(row: Row) -> str:
    """Such as `validation error 2.10%, test error 1.98%`."""
    return ", ".join(
        f"{name.removesuffix('_percent').replace('_', ' ')} "
        + (f"{row[name]:.2f}%" if name.endswith("_percent") else f"{row[name]:.4g}")
        for name in error_names(row)
    )


def describe_epoch(row: Row) -> str:
    return (
        f"epoch {row['epoch']}, loss {row['loss']:.4g}, time {row['seconds']:.1f} s, "
        + describe_errors(row)
    )


def describe(row: Row) -> str:
    """A result, with the figures that show whether rare classes are ever predicted."""
    if not {"test_balanced_error_percent", "test_majority_error_percent"} <= row.keys():
        return describe_epoch(row)
    return (
        f"{describe_epoch(row)} (balanced {row['test_balanced_error_percent']:.2f}%, "
        f"majority class {row['test_majority_error_percent']:.2f}%)"
    )
