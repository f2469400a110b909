"""Trains many runs into one sweep folder."""

import os
import time
from collections.abc import Iterable, Sequence

from ff_jax import files
from ff_jax.config.resolve import ConfigLike, resolve
from ff_jax.data.readers.npz import Arrays
from ff_jax.errors import InputError
from ff_jax.runs import diagnosis, idle
from ff_jax.runs.api import Run, device_name
from ff_jax.runs.job import prepare
from ff_jax.runs.monitor import Monitor
from ff_jax.runs.rounds import train_jobs
from ff_jax.sweep.folder import SweepFolder
from ff_jax.sweep.summary import Summary, unranked_because

_SUMMARY_SECONDS = 30
_MOST_WARNINGS = 5


class Sweep:
    """Checks every run and its folder when it is made, and writes nothing until `train`."""

    def __init__(
        self,
        configs: Iterable[ConfigLike],
        workdir: str | os.PathLike[str],
        data: Arrays | None = None,
        shard: tuple[int, int] = (0, 1),
        name_by: Sequence[str] = (),
    ) -> None:
        self.path, (index, shards) = files.local_path(workdir), shard
        if not 0 <= index < shards:
            raise InputError(f"shard={index}/{shards} is out of range. Count from 0, as in 0/4.")
        jobs = list(prepare([resolve(config) for config in configs], data))
        if not jobs:
            raise InputError("The list of configs is empty. Give at least one.")
        self._folder = SweepFolder(self.path, jobs, name_by)
        if not all(folder.holds_run for folder in self._folder.run_folders):
            idle.refuse_overrides(jobs)
        pairs = list(zip(self._folder.run_folders, jobs, strict=True))
        self.runs = [Run.of(job, folder) for folder, job in pairs]
        self._jobs = dict(pairs)
        shard_jobs = list(self._jobs.items())[index::shards]
        self.statuses = {f: f.status_for(job.config, job.dataset) for f, job in shard_jobs}

    def train(self, monitor: Monitor, at_once: int | None = None) -> Summary:
        if at_once is not None and at_once < 1:
            raise InputError(f"at_once={at_once} is not a positive integer.")
        pending = {f: self._jobs[f] for f, status in self.statuses.items() if status == "pending"}
        monitor.note(
            f"Training {len(pending)} of {len(self._jobs)} runs on device {device_name()}, "
            f"in {self.path}"
        )
        datasets = {job.dataset.checksum: job.dataset for job in pending.values()}
        described = [line for dataset in datasets.values() for line in dataset.description]
        for note in (*described, *dict.fromkeys(n for j in pending.values() for n in j.notes)):
            monitor.note(note)
        if reason := unranked_because(list(self._folder.planned.values())):
            monitor.note(f"No winner will be named: {reason}.")
        self._folder.summarize(draw=False)
        summarized = time.monotonic()
        try:
            for _ in train_jobs(pending, monitor, at_once):
                if time.monotonic() - summarized > _SUMMARY_SECONDS:
                    self._folder.summarize(draw=False)
                    summarized = time.monotonic()
        except BaseException:
            self._folder.summarize(draw=False)
            raise
        self._warn(monitor)
        return self._folder.summarize(draw=True)

    def _warn(self, monitor: Monitor) -> None:
        warnings = [
            f"{folder.path.name}: {warning}"
            for folder in self.statuses
            if folder.towards(self._jobs[folder].config.epochs).status == "finished"
            and (warning := diagnosis.warning(self._jobs[folder], folder.read("result")))
        ]
        for warning in warnings[:_MOST_WARNINGS]:
            monitor.note(warning)
        if more := len(warnings[_MOST_WARNINGS:]):
            monitor.note(f"{more} more runs have such a warning, in their provenance.json.")


def train_many(
    configs: Iterable[ConfigLike],
    workdir: str | os.PathLike[str],
    *,
    data: Arrays | None = None,
    at_once: int | None = None,
    shard: tuple[int, int] = (0, 1),
    monitor: Monitor | None = None,
) -> list[Run]:
    """Trains or resumes each config in its own folder under `workdir`, and writes `summary.csv`.

    Returns a `Run` per config, in order. One that diverged has the status `failed`, and one that
    belongs to another `shard` (index, count) may be `pending`. `at_once` is the most runs to
    train side by side: by default one per CPU device or 64 per accelerator, memory allowing.
    """
    sweep = Sweep(configs, workdir, data, shard)
    sweep.train(monitor or Monitor(), at_once)
    return sweep.runs
