"""Runs a command: its flags, its errors and its exit status."""

import errno
import re
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from absl import flags

from ff_jax.cli import signals
from ff_jax.cli.console import Console
from ff_jax.config import sections, user_code
from ff_jax.config.resolve import preset_names
from ff_jax.config.values import Text
from ff_jax.errors import Error, InputError, Interrupted

_OVERRIDE = "--config."


def shared_flags() -> flags.FlagValues:
    """A command's own set of flags, free of those that libraries define."""
    own = flags.FlagValues()
    own.set_gnu_getopt(True)
    flags.DEFINE_multi_string("import", [], "A module that defines parts.", flag_values=own)
    return own


def training_flags() -> flags.FlagValues:
    own = shared_flags()
    flags.DEFINE_string("workdir", None, "Where to write.", flag_values=own)
    return own


def run(
    body: Callable[..., int], own: flags.FlagValues, usage: str | None, takes_paths: bool = False
) -> NoReturn:
    """Parses the flags, calls `body` with any plain arguments, and exits with its status."""
    _run(lambda paths: body(*paths), own, usage, sys.argv, takes_paths)


def run_training(
    body: Callable[[dict[str, Text], Console], int],
    own: flags.FlagValues,
    usage: str | None,
    console: Console,
) -> NoReturn:
    """The same for a command that takes `--config.FIELD` overrides and saves on a signal."""

    def train(_: Sequence[str]) -> int:
        try:
            return signals.call_with_signals(lambda: body(_overrides(), console), console)
        except Interrupted:
            print(f"Stopped. {_how_to_resume(own, console)}".strip(), file=sys.stderr)
            return 128 + (console.signal or signal.SIGTERM)  # None if another process got it.
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise Error(f"{error}. Free some space. {_how_to_resume(own, console)}") from None

    argv = [argument for argument in sys.argv if not _is_override(argument)]
    _run(train, own, f"{usage}\nPresets: {', '.join(preset_names())}", argv, takes_paths=False)


def parse_shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)):
        raise InputError(f"--shard={text} is not INDEX/COUNT. Try --shard=0/4.")
    return int(match[1]), int(match[2])


def _run(
    body: Callable[[Sequence[str]], int],
    own: flags.FlagValues,
    usage: str | None,
    argv: list[str],
    takes_paths: bool,
) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):  # Names from data must print in any locale.
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    if {"-h", "--help"} & set(argv):
        print(usage)
        sys.exit(0)
    try:
        paths = _parse(argv, own)
        if paths and not takes_paths:
            raise InputError(f"Stray argument {paths[0]}. Write --flag=VALUE, quoting any spaces.")
        for module in getattr(own, "import"):
            user_code.import_code(module)
        sys.exit(body(paths))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        sys.stderr.close()
        sys.exit(1)
    except (Error, OSError) as error:
        remedy = ". Check the path, its permissions and the free space." * isinstance(
            error, OSError
        )
        print(f"error: {error}{remedy}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def _parse(argv: list[str], own: flags.FlagValues) -> list[str]:
    try:
        paths: list[str] = own(argv)[1:]
    except flags.UnrecognizedFlagError as error:
        name = error.flagname
        hint = sections.suggest(name, own, "--")
        if "workdir" in own:
            hint += f" A field is set by --config.{name.removeprefix('config.')}=VALUE."
        raise InputError(f"--{name} is no flag. {hint}") from None
    except flags.Error as error:
        raise InputError(f"{error}. See --help.") from None
    if empty := [name for name in own if own[name].value == ""]:
        raise InputError(f"--{empty[0]} is empty. Give it a value, or leave it out.")
    return paths


def _is_override(argument: str) -> bool:
    return argument.startswith(_OVERRIDE) and "=" in argument


def _overrides() -> dict[str, Text]:
    pairs = (each.removeprefix(_OVERRIDE).split("=", 1) for each in filter(_is_override, sys.argv))
    return {path: Text(value) for path, value in pairs}


def _how_to_resume(own: flags.FlagValues, console: Console) -> str:
    if own.workdir:
        return f"Progress is saved in {own.workdir}. Run the same command to resume."
    if console.workdir:
        return f"Progress is saved. To resume, add --workdir={console.workdir} to the command."
    return ""
