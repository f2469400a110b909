"""A sweep's folder, which several processes may share."""

from collections.abc import Sequence
from pathlib import Path

from ff_jax import files
from ff_jax.config import compare
from ff_jax.config.resolve import read_json
from ff_jax.errors import InputError
from ff_jax.runs.folder import RunFolder, foreign_entries, lock
from ff_jax.runs.job import Job
from ff_jax.sweep import naming
from ff_jax.sweep.entry import Entry, with_one_path_per_data_set
from ff_jax.sweep.summary import Summary

_MARKER = "sweep.json"
_LOCK_SECONDS = 600
_MOST_DRAWN = 40


class SweepFolder:
    """Gives each job its run folder. Nothing is written until `summarize`."""

    def __init__(self, path: Path, jobs: Sequence[Job], name_by: Sequence[str] = ()) -> None:
        self.path = path
        found = foreign_entries(path)
        if (path / _MARKER).exists():
            files.check_version(path / _MARKER, read_json(path / _MARKER).get("format_version"))
        elif found:
            raise InputError(
                f"{path} is not a sweep folder, and it holds {found[0].name}. "
                "Use a new or empty workdir."
            )
        on_disk = self._on_disk()
        both = with_one_path_per_data_set([*map(Entry.planned, jobs), *on_disk.values()])
        entries, earlier = both[: len(jobs)], both[len(jobs) :]
        # A run keeps its folder when the grid grows a new axis and so would name it otherwise.
        known = {compare.identity(e.fields): run for e, run in zip(earlier, on_disk, strict=True)}
        names = naming.folder_names([entry.fields for entry in entries], name_by)
        self.run_folders = [
            known.get(compare.identity(entry.fields), RunFolder(path / name))
            for entry, name in zip(entries, names, strict=True)
        ]
        self.planned: dict[RunFolder, Entry] = {}
        for run, entry in zip(self.run_folders, entries, strict=True):
            if self.planned.setdefault(run, entry) != entry:
                raise InputError(f"Two different runs would share {run.path}. Use a new workdir.")

    def summarize(self, draw: bool) -> Summary:
        """Rewrites the summary from every run in the folder, whichever process trained it."""
        self.path.mkdir(parents=True, exist_ok=True)
        with lock(self.path, timeout=_LOCK_SECONDS):
            files.remove_partials(self.path, (_MARKER, "summary.csv", "summary.png"))
            if not (self.path / _MARKER).exists():
                files.write_json(self.path / _MARKER, {"format_version": files.FORMAT_VERSION})
            entries = self.planned | self._on_disk()
            for run, planned in self.planned.items():  # Its folder may await more epochs.
                entries[run] = max(entries[run], planned, key=lambda entry: entry.fields["epochs"])
            summary = Summary(entries)
            files.write_csv(self.path / "summary.csv", summary.rows)
            if draw and summary.metrics:
                _draw(summary, self.path / "summary.png")
        return summary

    def _on_disk(self) -> dict[RunFolder, Entry]:
        runs = [run for run in map(RunFolder, foreign_entries(self.path)) if run.holds_run]
        return {run: Entry.recorded(run) for run in runs}


def _draw(summary: Summary, path: Path) -> None:
    from ff_jax.plots import comparisons, style

    shown, labels = summary.settings[:_MOST_DRAWN], []
    for setting in shown:
        counts = [
            f"{n} {status}" for status in ("failed", "pending") if (n := setting.count(status))
        ]
        labels.append(f"{setting.label} ({', '.join(counts)})" if counts else setting.label)
    values = {metric: [setting.values(metric) for setting in shown] for metric in summary.metrics}
    style.save(comparisons.dots(labels, values), path)
