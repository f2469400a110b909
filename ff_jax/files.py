"""Writes files that are whole or absent, whenever the process dies."""

import contextlib
import csv
import io
import json
import os
import re
import secrets
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from ff_jax.errors import InputError

FORMAT_VERSION = 2
TEMPORARY_SUFFIX = ".ff_jax_partial"


def local_path(path: str | os.PathLike[str]) -> Path:
    """A path as a user wrote it. A shell leaves `~` alone after `=`."""
    if re.match(r"[A-Za-z][\w+.-]+://", os.fspath(path)):
        raise InputError(f"{path} is a URL. Give a local path, or mount the storage as a folder.")
    return Path(os.path.expanduser(path))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yields a file that takes the place of `path` once all of it is on the disk.

    Of several writers at once, the last to end wins.
    """
    temporary = path.with_name(f".{path.name[:50]}.{secrets.token_hex(8)}{TEMPORARY_SUFFIX}")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


def remove_partials(folder: Path, names: Collection[str]) -> None:
    """Clears what killed writers of those files left. The caller must be their only writer."""
    for path in folder.glob(f".*{TEMPORARY_SUFFIX}"):
        if path.name.startswith(tuple(f".{name}." for name in names)):
            path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def write_csv(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    text = io.StringIO()
    columns = dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: spreadsheet_text(v) for name, v in row.items()} for row in rows)
    write_text(path, text.getvalue())


def check_version(path: Path, version: Any) -> None:
    if not isinstance(version, int) or version < 1:
        raise damaged(path, f"its format version is {version!r:.20}")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this ff_jax reads up to {FORMAT_VERSION}. "
            "Upgrade ff_jax."
        )


def damaged(path: Path, how: object, remedy: str = "Restore it") -> InputError:
    return InputError(f"{path} is damaged ({how!s:.200}). {remedy}.")


def spreadsheet_text(value: Any) -> Any:
    """Keeps a spreadsheet from running a CSV cell as a formula. A signed number is none."""
    is_formula = isinstance(value, str) and re.match(r"[\t\r]|\s*[-=+@](?![\d.]*$)|\s*[=@]", value)
    return f"'{value}" if is_formula else value
