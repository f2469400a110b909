"""The first Ctrl-C or SIGTERM asks training to save and stop. A second Ctrl-C exits at once."""

import concurrent.futures
import os
import signal
from collections.abc import Callable
from typing import Any

from ff_jax.cli.console import Console


def call_with_signals(work: Callable[[], int], console: Console) -> int:
    def request_stop(number: int, _: Any) -> None:
        console.signal = number
        signal.signal(signal.SIGINT, exit_now)
        # Not `print`, which the interrupted code may be in the middle of.
        os.write(2, b"\nSaving before stopping. Press Ctrl-C again to exit at once.\n")

    def exit_now(number: int, _: Any) -> None:
        os._exit(128 + number)  # Files are replaced atomically, so none is left half written.

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, request_stop)
    # Python handles signals only in the main thread, and not while that thread is inside XLA.
    with concurrent.futures.ThreadPoolExecutor(1) as worker:
        future = worker.submit(work)
        while not concurrent.futures.wait([future], timeout=0.1).done:
            if console.signal and not console.is_training:
                exit_now(console.signal, None)  # Loading data can take long, and saves nothing.
        console.close_bar()
        return future.result()
