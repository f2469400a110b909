"""Keeps the processes of one run in step. Process 0 leads: it alone decides, reads and writes.

Before each call of the loop every process gives one number, and all see all of them. The leader's
is the position to train to. Any process that ends gives a negative one, so that none is left
waiting.
"""

import contextlib
import re
import socket
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from ff_jax.devices.batching import refusing_a_late_start
from ff_jax.errors import Error, InputError, Interrupted

_LISTENING, _FINISHED, _INTERRUPTED, _FAILED = 0, -1, -2, -3
# The id that this process was given. On a TPU pod, JAX's own index follows the chips instead.
_process_id: int | None = None


class _EndedElsewhere(Error):
    """Every process knows of it already."""


class _FinishedElsewhere(_EndedElsewhere):
    pass


class _InterruptedElsewhere(_EndedElsewhere, Interrupted):
    pass


def join_hosts(coordinator: str, processes: int, process_id: int, bind: str | None = None) -> None:
    """Makes this process one of several that train one run. Call it before the first JAX operation.

    `coordinator` is the HOST:PORT of process 0, which listens there or at `bind`, and nowhere else.
    """
    for name, address in (("coordinator", coordinator), ("bind", bind or coordinator)):
        if not (match := re.fullmatch(r"\S+:(\d+)", address)) or not 0 < int(match[1]) < 2**16:
            raise InputError(f"{name}={address} is not HOST:PORT. Try, say, 127.0.0.1:7000.")
    if not 0 <= process_id < processes:
        raise InputError(f"process_id={process_id} is not from 0 to {processes - 1}. Count from 0.")
    # That service would take over SIGTERM, on which a run has to be saved.
    jax.config.update("jax_enable_preemption_service", False)
    if process_id == 0:
        _check_free(bind or coordinator)
    with refusing_a_late_start("Joining hosts"):
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            coordinator_bind_address=bind or coordinator,
            cluster_detection_method="deactivate",  # Detection asks a cloud's metadata address.
        )
    global _process_id
    _process_id = process_id


def _check_free(address: str) -> None:
    """jaxlib 0.12.2 can crash if it cannot listen."""
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        socket.create_server((host.strip("[]"), int(port)), family=family).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen at {address} ({error.strerror}). "
            "Give a free port, at an address of process 0's host."
        ) from None


def is_leader() -> bool:
    return _own_id() == 0


def _own_id() -> int:
    return jax.process_index() if _process_id is None else _process_id


@contextlib.contextmanager
def together() -> Iterator[None]:
    """However this block ends in one process, it ends so in all."""
    try:
        yield
    except _FinishedElsewhere:
        return
    except _EndedElsewhere:
        raise
    except BaseException as error:
        _gather(_INTERRUPTED if isinstance(error, Interrupted | KeyboardInterrupt) else _FAILED)
        raise
    _gather(_FINISHED)


def announce(number: int = _LISTENING) -> list[int]:
    """Gives a number from 0 to 2^31 - 1, and returns each process's."""
    numbers = _gather(number)
    if _FAILED in numbers:
        raise _EndedElsewhere(f"Process {numbers.index(_FAILED)} failed. Its output says why.")
    if _INTERRUPTED in numbers:
        raise _InterruptedElsewhere
    if _FINISHED in numbers:
        raise _FinishedElsewhere
    return numbers


def from_leader(tree: Any) -> Any:
    """The leader's arrays. The others give any of the same shapes."""
    if jax.process_count() == 1:
        return tree
    announce()
    return multihost_utils.broadcast_one_to_all(tree, is_source=is_leader())


def _gather(number: int) -> list[int]:
    if jax.process_count() == 1:
        return [number]
    pairs = multihost_utils.process_allgather(np.array([_own_id(), number], np.int32))
    return [number for _, number in sorted(pairs.tolist())]
