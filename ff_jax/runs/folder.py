"""A run's folder: what state it is in, and who may write to it."""

import contextlib
import dataclasses
import datetime
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import filelock

from ff_jax import files
from ff_jax.config import compare, sections, stored, user_code
from ff_jax.config.resolve import read_json
from ff_jax.config.schema import Config
from ff_jax.errors import InputError
from ff_jax.training.metrics import Row

Status = Literal["finished", "failed", "pending"]

LOCK = ".ff_jax_lock"


def safe_name(text: str) -> str:
    """Text as one folder name that needs no quoting in a shell."""
    return re.sub(r"[^\w.=,+-]+", "_", text).lstrip("._=+-").rstrip("._") or "run"


def foreign_entries(folder: Path) -> list[Path]:
    """What a folder holds besides our lock and temporary files."""
    if not folder.exists():
        return []
    if not folder.is_dir():
        raise InputError(f"workdir={folder} is a file. Name a folder.")
    ours = (LOCK, files.TEMPORARY_SUFFIX)
    return sorted(path for path in folder.iterdir() if not path.name.endswith(ours))


def lock(folder: Path, timeout: float) -> filelock.BaseFileLock:
    """An operating-system lock, which dies with its process. A marker file would outlive it."""
    return filelock.FileLock(folder / LOCK, timeout=timeout, fallback_to_soft=False)


@dataclasses.dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def new(cls, name: str) -> Self:
        """Makes a folder under `runs/` that no other process gets."""
        stem = f"{safe_name(name)[:100]}-{datetime.datetime.now():%Y%m%d-%H%M%S}"
        for attempt in itertools.count(1):
            path = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
            if not path.exists():
                path.parent.mkdir(exist_ok=True)
                with contextlib.suppress(FileExistsError):
                    path.mkdir()
                    break
        return cls(path)

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    @property
    def holds_run(self) -> bool:
        return (self / "provenance.json").is_file() and (self / "config.json").is_file()

    @property
    def status(self) -> Status:
        if (self / "result.json").exists():
            return "finished"
        return "failed" if (self / "failure.json").exists() else "pending"

    def read(self, name: Literal["config", "provenance", "result", "failure"]) -> dict[str, Any]:
        path = self / f"{name}.json"
        contents = read_json(path)
        if name == "provenance":
            if "format_version" not in contents:
                raise self._not_a_run(path)
            files.check_version(path, contents["format_version"])
        return stored.current(contents) if name == "config" else contents

    def rows(self) -> list[Row]:
        """The metrics so far, without a last line that is still being written."""
        path = self / "metrics.jsonl"
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        try:
            return [json.loads(line) for line in lines]
        except ValueError as error:
            raise InputError(f"{path} is damaged ({error}). Restore it.") from None

    def write_rows(self, rows: Sequence[Row]) -> None:
        files.write_text(self / "metrics.jsonl", _lines(rows))

    def append_rows(self, rows: Sequence[Row]) -> None:
        with (self / "metrics.jsonl").open("a", encoding="utf-8") as file:
            file.write(_lines(rows))

    def status_for(self, config: Config, data_checksum: str) -> Status:
        """How far this folder has got with that run. Refuses a folder that holds anything else."""
        entries = foreign_entries(self.path)
        if not self.holds_run:
            if entries == [self / "provenance.json"]:
                self.read("provenance")  # It is written first, so a run was killed just after.
            elif entries:
                raise self._not_a_run(entries[0])
            return "pending"
        provenance, saved = self.read("provenance"), self.read("config")
        then, now = map(compare.decisive_fields, (saved, sections.to_tree(config)))
        changes = compare.differences(then, now)
        extends = changes.keys() == {"epochs"} and config.epochs > saved["epochs"]
        if extends and config.retraces(config.replace(epochs=saved["epochs"])):
            changes.clear()
        elif extends:
            changes["epochs"] += ", and a schedule or the stages depend on it"
        if provenance["data_checksum"] != data_checksum and "data.validation" not in changes:
            changes["data"] = f"the data in data.source={config.data.source} has another checksum"
        for part, fingerprint in user_code.fingerprints(config).items():
            if provenance["user_parts"].get(part, fingerprint) != fingerprint:
                changes[part] = f"the source of {part} has changed"
        if changes:
            raise InputError(
                f"{self.path} holds another run: {'; '.join(changes.values())}. "
                "Use another workdir, or undo the change."
            )
        return "pending" if extends else self.status

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = lock(self.path, timeout=0).acquire()
        except filelock.Timeout:
            raise InputError(
                f"{self.path} is in use by another process. Wait for it, or use another workdir."
            ) from None
        with held:
            yield

    def _not_a_run(self, entry: Path) -> InputError:
        return InputError(
            f"{self.path} is not a run folder, and it holds {entry.name}. "
            "Use a new or empty workdir."
        )


def _lines(rows: Sequence[Row]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)
