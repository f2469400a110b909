"""Finds the runs in some folders, and writes their report."""

import os
import shutil
import tempfile
from pathlib import Path

from ff_jax import files
from ff_jax.data.readers.npz import Arrays
from ff_jax.errors import InputError
from ff_jax.runs.folder import RunFolder, foreign_entries
from ff_jax.runs.monitor import Monitor

_MARKER = ".ff_jax_report"


def write_report(
    *folders: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    x: str | None = None,
    line: str | None = None,
    metric: str | None = None,
    tensorboard: bool = False,
    data: Arrays | None = None,
    monitor: Monitor | None = None,
) -> Path:
    """Writes `report.html` and its figures for run or sweep folders, and returns the page's path.

    `output` is by default `report` inside a single folder, or else in the working folder. With
    several runs, `metric` is drawn against the field `x`, with a line per value of `line`.
    `data` is for a run that was trained on arrays.
    """
    from ff_jax.report import comparison, one_run, page

    paths = [files.local_path(folder) for folder in folders]
    runs = list({run.path.resolve(): run for path in paths for run in _runs_in(path)}.values())
    if not runs:
        raise InputError("No folder is given. Name a run's folder, or a sweep's.")
    if len(runs) == 1 and (x or line or metric):
        raise InputError("--x, --line and --metric compare runs, but there is only one.")
    target = files.local_path(output or Path(paths[0] if len(paths) == 1 else "", "report"))
    earlier = _earlier_files(target)
    with tempfile.TemporaryDirectory() as scratch:
        sheet = page.Page(", ".join(path.resolve().name for path in paths), Path(scratch))
        if len(runs) == 1:
            for omission in one_run.fill(sheet, runs[0], data):
                (monitor or Monitor()).note(omission)
        else:
            comparison.fill(sheet, runs, x, line, metric)
        name = sheet.write().name
        if tensorboard:
            _write_events(runs, sheet.folder / "tensorboard")
        _publish(sheet.folder, target, earlier)
    return target / name


def _runs_in(folder: Path) -> list[RunFolder]:
    children = foreign_entries(folder) if folder.is_dir() else []
    runs = [run for run in map(RunFolder, [folder, *children]) if run.holds_run]
    if not runs:
        raise InputError(f"{folder} holds no run. Name a run's folder, or a sweep's.")
    return runs[:1] if runs[0].path == folder else runs


def _earlier_files(target: Path) -> set[Path]:
    """What the last report wrote here, and so may be replaced."""
    marker = target / _MARKER
    listed = marker.read_text(encoding="utf-8").splitlines() if marker.exists() else []
    return {path for path in _files_in(target) if path.as_posix() in listed} if listed else set()


def _files_in(folder: Path) -> list[Path]:
    return [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]


def _publish(made: Path, target: Path, earlier: set[Path]) -> None:
    new = _files_in(made)
    if taken := [path for path in new if (target / path).exists() and path not in earlier]:
        raise InputError(f"{target / taken[0]} is not from a report. Name another --output.")
    for path in earlier:
        (target / path).unlink()
    target.mkdir(parents=True, exist_ok=True)
    (target / _MARKER).write_text("".join(f"{path.as_posix()}\n" for path in new), encoding="utf-8")
    for path in new:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(made / path, target / path)


def _write_events(runs: list[RunFolder], folder: Path) -> None:
    from tensorboardX import SummaryWriter

    paths = [run.path.resolve() for run in runs]
    common = os.path.commonpath([path.parent for path in paths])
    for run, path in zip(runs, paths, strict=True):
        with SummaryWriter(str(folder / path.relative_to(common))) as writer:
            for row in run.rows():
                for name in row.keys() - {"epoch"}:
                    writer.add_scalar(name, row[name], row["epoch"])
