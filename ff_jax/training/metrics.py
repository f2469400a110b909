"""A row of `metrics.jsonl`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

Row = dict[str, Any]


def error_names(row: Iterable[str]) -> list[str]:
    """The held-out errors among a row's names, validation first."""
    names = (name for name in row if name.startswith(("validation_", "test_")) and "error" in name)
    return sorted(names, reverse=True)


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


def describe(row: Row) -> str:
    return (
        f"epoch {row['epoch']}, loss {row['loss']:.4g}, time {row['seconds']:.1f} s, "
        + describe_errors(row)
    )
