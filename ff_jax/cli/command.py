"""Runs a command: its flags, its signals and its exit status."""

import concurrent.futures
import errno
import os
import re
import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from absl import flags

from ff_jax.cli.console import Console
from ff_jax.config import sections, user_code
from ff_jax.config.resolve import preset_names
from ff_jax.config.values import Text
from ff_jax.errors import Error, InputError, Interrupted

_OVERRIDE = "--config."
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def shared_flags() -> flags.FlagValues:
    """A command's own set of flags, free of those that libraries define."""
    own = flags.FlagValues()
    own.set_gnu_getopt(True)
    flags.DEFINE_string("workdir", None, "Where to write.", flag_values=own)
    flags.DEFINE_multi_string("import", [], "A module that defines parts.", flag_values=own)
    return own


def run(
    body: Callable[[dict[str, Text], Console], int],
    own: flags.FlagValues,
    usage: str,
    console: Console,
) -> NoReturn:
    """Calls `body` with the `--config.FIELD` overrides, and exits with the status it returns."""
    if {"-h", "--help"} & set(sys.argv):
        print(f"{usage}\nPresets: {', '.join(preset_names())}")
        sys.exit(0)
    try:
        overrides = _parse(sys.argv, own)
        for module in getattr(own, "import"):
            user_code.import_code(module)
        sys.exit(_call_with_signals(lambda: body(overrides, console), console))
    except Interrupted:
        where = own.workdir or console.workdir
        again = "Run the same command" if own.workdir else f"Add --workdir={where}"
        saved = f" Progress is saved in {where}. {again} to resume." if where else ""
        print(f"Stopped.{saved}", file=sys.stderr)
        sys.exit(128 + console.signal)
    except Error as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            where = own.workdir or console.workdir
            _fail(f"{error}. Free some space, then resume with --workdir={where}.", 1)
        _fail(f"{error}. Check the path and its permissions.", 1)


def parse_shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)):
        raise InputError(f"--shard={text} is not INDEX/COUNT. Try --shard=0/4.")
    return int(match[1]), int(match[2])


def _fail(message: str, status: int) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(status)


def _parse(argv: list[str], own: flags.FlagValues) -> dict[str, Text]:
    overrides = {}
    for argument in argv:
        if argument.startswith(_OVERRIDE):
            path, equals, value = argument.removeprefix(_OVERRIDE).partition("=")
            if not equals:
                raise InputError(f"{argument} has no value. Write {argument}=VALUE.")
            overrides[path] = Text(value)
    try:
        _, *stray = own([argument for argument in argv if not argument.startswith(_OVERRIDE)])
    except flags.UnrecognizedFlagError as error:
        name = error.flagname
        hint = sections.suggest(name, own, "--")
        raise InputError(f"--{name} is no flag. {hint} A field is --config.{name}=VALUE.") from None
    except flags.Error as error:
        raise InputError(f"{error}. See --help.") from None
    if stray:
        raise InputError(f"Stray argument {stray[0]}. Write --flag=VALUE, quoting any spaces.")
    if own.workdir == "":
        raise InputError("--workdir is empty. Name a folder.")
    return overrides


def _call_with_signals(work: Callable[[], int], console: Console) -> int:
    """The first signal asks training to save and stop. A second one ends the process at once."""

    def request_stop(number: int, _: Any) -> None:
        console.signal = number
        signal.signal(signal.SIGINT, exit_now)
        # Not `print`, which the interrupted code may be in the middle of.
        os.write(2, b"Saving before stopping. Press Ctrl-C again to exit at once.\n")

    def exit_now(number: int, _: Any) -> None:
        os._exit(128 + number)  # Files are replaced atomically, so none is left half written.

    for number in _SIGNALS:
        signal.signal(number, request_stop)
    # Python handles signals only in the main thread, and not while that thread is inside XLA.
    with concurrent.futures.ThreadPoolExecutor(1) as worker:
        future = worker.submit(work)
        while not concurrent.futures.wait([future], timeout=0.1).done:
            pass
        console.close_bar()
        return future.result()
