"""Decides how far the compiled loop runs before the host gets a turn."""

from ff_jax.training.loop import MAX_ROWS
from ff_jax.training.plan import Plan

# The longest wait for a signal or a checkpoint.
_CALL_SECONDS = 1.5
# Rows that come faster than this share a call, and their `seconds` are interpolated.
_ROW_SECONDS = 0.1


def next_stop(plan: Plan, position: int, chunks_per_second: float) -> int:
    rows = min(int(chunks_per_second * _ROW_SECONDS / plan.chunks_per_row), MAX_ROWS)
    return min(
        position + max(int(chunks_per_second * _CALL_SECONDS), 1),
        plan.next_row(position) + max(rows - 1, 0) * plan.chunks_per_row,
        plan.stage_at(position).end * plan.chunks_per_epoch,
    )
