"""Runs a command: its flags, its errors and its exit status."""

import errno
import re
import signal
import sys
import textwrap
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
_OVERRIDE_HELP = "Changes a field, such as --config.epochs=5 or --config.model.widths='(500,)'."


def shared_flags() -> flags.FlagValues:
    """A command's own set of flags, free of those that libraries define.

    `--help` lists each flag's help. One that begins "DIR: " shows as `--flag=DIR`.
    """
    own = flags.FlagValues()
    own.set_gnu_getopt(True)
    about = "MODULE: Loads a module or .py file that defines parts of your own."
    flags.DEFINE_multi_string("import", [], about, flag_values=own)
    return own


def training_flags() -> flags.FlagValues:
    own = shared_flags()
    about = "DIR: Where to write. The same command resumes."
    flags.DEFINE_string("workdir", None, about, flag_values=own)
    return own


def run(
    body: Callable[..., int], own: flags.FlagValues, usage: str | None, takes_paths: bool = False
) -> NoReturn:
    """Parses the flags, calls `body` with any plain arguments, and exits with its status."""
    _run(lambda paths, _: body(*paths), own, usage, takes_paths)


def run_training(
    body: Callable[[dict[str, Text], Console], int],
    own: flags.FlagValues,
    usage: str | None,
    console: Console,
    choose_devices: Callable[[], None],
) -> NoReturn:
    """The same for a command that takes `--config.FIELD` overrides and saves on a signal.

    Devices are chosen before a user's modules load, as those may start JAX by making an array.
    """

    def train(_: Sequence[str], overrides: dict[str, Text]) -> int:
        try:
            return signals.call_with_signals(lambda: body(overrides, console), console)
        except Interrupted:
            print(f"Stopped. {_how_to_resume(own, console)}".strip(), file=sys.stderr)
            return 128 + (console.signal or signal.SIGTERM)  # None if another process got it.
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise Error(f"{error}. Free some space. {_how_to_resume(own, console)}") from None

    _run(train, own, usage, takes_paths=False, first=choose_devices)


def parse_shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)):
        raise InputError(f"--shard={text} is not INDEX/COUNT. Try --shard=0/4.")
    return int(match[1]), int(match[2])


def _run(
    body: Callable[[Sequence[str], dict[str, Text]], int],
    own: flags.FlagValues,
    usage: str | None,
    takes_paths: bool,
    first: Callable[[], None] = lambda: None,
) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):  # Names from data must print in any locale.
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    if {"-h", "--help"} & set(sys.argv):
        print(_help(usage or "", own))
        sys.exit(0)
    try:
        paths, overrides = _parse(own)
        if paths and not takes_paths:
            raise InputError(f"Stray argument {paths[0]}. Write --flag=VALUE, quoting any spaces.")
        first()
        for module in getattr(own, "import"):
            user_code.import_code(module)
        sys.exit(body(paths, overrides))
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


def _help(usage: str, own: flags.FlagValues) -> str:
    described = {}
    for name in sorted(own, key=lambda name: name in ("workdir", "import")):
        # absl adds a line to the help of a repeatable flag.
        value, text = "", own[name].help.partition(";\n")[0]
        if not own[name].boolean:
            named = re.fullmatch(r"([^a-z\s]+): (.*)", text)
            value, text = (f"={named[1]}", named[2]) if named else ("=VALUE", text)
        described[f"--{name}{value}"] = text
        if name == "config":
            described[f"{_OVERRIDE}FIELD=VALUE"] = _OVERRIDE_HELP
    width = max(map(len, described)) + 2
    lines = [
        textwrap.fill(text, 100, initial_indent=flag.ljust(width), subsequent_indent=" " * width)
        for flag, text in described.items()
    ]
    presets = [f"Presets: {', '.join(preset_names())}"] if "config" in own else []
    return "\n".join([usage.strip(), "", *lines, *presets])


def _parse(own: flags.FlagValues) -> tuple[list[str], dict[str, Text]]:
    """Sets the flags, and returns the plain arguments and the overrides."""
    arguments, overrides = sys.argv[:1], {}
    try:
        for argument in own.read_flags_from_files(sys.argv[1:]):
            if "workdir" in own and argument.startswith(_OVERRIDE) and "=" in argument:
                path, value = argument.removeprefix(_OVERRIDE).split("=", 1)
                overrides[path] = Text(value)
            else:
                arguments.append(argument)
        paths: list[str] = own(arguments)[1:]
    except UnicodeDecodeError:
        raise InputError("--flagfile is not text. Name a file with one flag a line.") from None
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
    return paths, overrides


def _how_to_resume(own: flags.FlagValues, console: Console) -> str:
    if own.workdir:
        return f"Progress is saved in {own.workdir}. Run the same command to resume."
    if console.workdir:
        return f"Progress is saved. To resume, add --workdir={console.workdir} to the command."
    return ""
