"""A run's folder: what state it is in, and who may write to it."""

import contextlib
import dataclasses
import datetime
import errno
import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import filelock

from ff_jax import files
from ff_jax.config import compare, sections, stored, user_code
from ff_jax.config.schema import Config
from ff_jax.data.dataset import Dataset
from ff_jax.errors import InputError
from ff_jax.runs import records
from ff_jax.training.metrics import Row

Status = Literal["finished", "failed", "pending"]

LOCK = ".ff_jax_lock"
CHECKPOINT = "checkpoint.msgpack"
# In the order in which those of an extension take over: the result, which ends it, comes last.
_FILES = (
    *("config.json", "provenance.json", CHECKPOINT, "metrics.jsonl", "model.npz", "curves.png"),
    *("failure.json", "result.json"),
)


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


@contextlib.contextmanager
def lock(folder: Path, timeout: float) -> Iterator[None]:
    """An operating-system lock, which dies with its process. A marker file would outlive it."""
    try:
        held = filelock.FileLock(folder / LOCK, timeout=timeout, fallback_to_soft=False).acquire()
    except filelock.Timeout:
        raise InputError(
            f"{folder} is in use by another process. Wait for it, or use another workdir."
        ) from None
    except (OSError, NotImplementedError) as error:
        lacking = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL)
        if isinstance(error, OSError) and error.errno not in lacking:
            raise
        raise InputError(
            f"{folder} is on a file system with no flock, so two runs could overwrite each other. "
            "Use a workdir on a local disk, or mount this one with locking on."
        ) from None
    with held:
        yield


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

    @classmethod
    def at(cls, workdir: str | os.PathLike[str]) -> Self:
        return cls(files.local_path(workdir))

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    @property
    def holds_run(self) -> bool:
        return (self / "provenance.json").is_file() and (self / "config.json").is_file()

    @property
    def extension(self) -> "RunFolder":
        """Where a finished run trains for more epochs, so that it stays whole until they end."""
        return RunFolder(self / "extension")

    @property
    def status(self) -> Status:
        if (self / "result.json").exists():
            return "pending" if (self.extension / "result.json").exists() else "finished"
        return "failed" if (self / "failure.json").exists() else "pending"

    def towards(self, epochs: int) -> "RunFolder":
        """The folder that says how training for that many epochs stands."""
        is_short = self.status == "finished" and self.read("result")["epoch"] < epochs
        return self.extension if is_short else self

    def read(self, name: records.Name) -> dict[str, Any]:
        return records.read(self / f"{name}.json", name)

    def config(self) -> sections.Tree:
        """Refuses a config.json that was edited after its run had finished."""
        saved = self.read("config")
        if self.status != "finished":
            return saved
        trained = records.read_model(self / "model.npz")[0].get("config")
        if trained and (changes := compare.changes_but_epochs(stored.current(trained), saved)):
            raise InputError(
                f"{self / 'config.json'} is not what model.npz was trained with: {changes}. "
                "Restore it, and train the edited config in another workdir."
            )
        return saved

    def rows(self, checksum: bool = True) -> list[Row]:
        """The metrics so far, without a last line that is still being written."""
        path = self / "metrics.jsonl"
        rows = records.read_rows(path)
        if self.status == "finished":
            gap = records.disagreement(rows, self.read("result"))
            recorded = checksum and self.read("provenance").get("metrics_sha256")
            if not gap and recorded and recorded != records.rows_sha256(rows):
                gap = "it does not match its checksum in provenance.json"
            # An extension may be taking over just now.
            if gap and self.status == "finished" and rows == records.read_rows(path):
                raise files.damaged(path, gap, "Restore both")
        return rows

    def write_rows(self, rows: Sequence[Row]) -> None:
        files.write_text(self / "metrics.jsonl", _lines(rows))

    def append_rows(self, rows: Sequence[Row]) -> None:
        with (self / "metrics.jsonl").open("a", encoding="utf-8") as file:
            file.write(_lines(rows))

    def status_for(self, config: Config, dataset: Dataset) -> Status:
        """How far this folder has got with that run. Refuses a folder that holds anything else."""
        entries = foreign_entries(self.path)
        if not self.holds_run:
            if entries == [self / "provenance.json"]:
                self.read("provenance")  # It is written first, so a run was killed just after.
            elif entries:
                raise InputError(
                    f"{self.path} is not a run folder, and it holds {entries[0].name}. "
                    "Use a new or empty workdir."
                )
            return "pending"
        provenance, saved = self.read("provenance"), self.config()
        self.refuse_if_misread(provenance, dataset)
        if is_finished := self.status == "finished":
            saved["epochs"] = self.rows()[-1]["epoch"]
        then, now = map(compare.decisive_fields, (saved, sections.to_tree(config)))
        changes = compare.differences(then, now)
        extends = changes.keys() == {"epochs"} and config.epochs > saved["epochs"]
        if extends and config.retraces(config.replace(epochs=saved["epochs"])):
            changes.clear()
        elif extends:
            changes["epochs"] += ", and a schedule or the stages depend on it"
        if provenance["data_checksum"] != dataset.checksum and "data.validation" not in changes:
            changes["data"] = f"the data in data.source={config.data.source} has another checksum"
        for part in user_code.edited(config, provenance["user_parts"]):
            changes[part] = f"the source of {part} has changed"
        if changes:
            raise InputError(
                f"{self.path} holds another run: {'; '.join(changes.values())}. "
                "Use another workdir, or undo the change."
            )
        if extends:
            return self.extension.status_for(config, dataset) if is_finished else "pending"
        return self.status

    def refuse_if_misread(self, provenance: dict[str, Any], dataset: Dataset) -> None:
        if provenance["format_version"] == 1 and dataset.misread_in_version_1:
            reasons = "; ".join(reason.rstrip(".") for reason in dataset.misread_in_version_1)
            raise InputError(
                f"{self.path} was trained by ff_jax 0.1.0, which misread its data: {reasons}. "
                "Its model still predicts. Train it anew in another workdir."
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Also tidies up after a process that was killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        with lock(self.path, timeout=0):
            for folder in (self, self.extension):
                files.remove_partials(folder.path, _FILES)
            self.adopt_extension()
            yield

    def adopt_extension(self) -> None:
        """Moves a finished extension's files up. If cut short, the next call completes it."""
        if not (self.extension / "result.json").exists():
            return
        for name in _FILES:
            if (self.extension / name).exists():
                (self.extension / name).replace(self / name)
        with contextlib.suppress(OSError):  # It stays if it holds files of the user's.
            self.extension.path.rmdir()


def _lines(rows: Sequence[Row]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)
