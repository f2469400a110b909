"""Trains jobs to their end, in rounds of runs that go side by side."""

import collections
import contextlib
import time
from collections.abc import Hashable, Iterator, Mapping

from ff_jax.devices.batching import Batching, side_by_side
from ff_jax.devices.placement import Placement, unstack
from ff_jax.errors import Interrupted
from ff_jax.runs.folder import RunFolder
from ff_jax.runs.job import Job
from ff_jax.runs.monitor import Monitor
from ff_jax.runs.recorder import Recorder
from ff_jax.training import pace
from ff_jax.training.epoch import Progress

# Models that are slow to write are saved less often, to keep saving below this share of the time.
_SAVING_SHARE = 0.1


def train_jobs(
    jobs: Mapping[RunFolder, Job], monitor: Monitor, at_once: int | None = None
) -> Iterator[None]:
    """Yields after each round. At the end, each folder's status is `finished` or `failed`."""
    groups: dict[Hashable, list[RunFolder]] = collections.defaultdict(list)
    for folder, job in jobs.items():
        groups[job.compilation].append(folder)
    monitor.expect(list(jobs), sum(job.config.epochs for job in jobs.values()))
    for folders in groups.values():
        first = jobs[folders[0]]
        batching = side_by_side(len(folders), first.footprint.runs_per_device, at_once)
        placement = Placement(first.dataset.splits, batching)
        for start in range(0, len(folders), batching.runs):
            in_round = {folder: jobs[folder] for folder in folders[start : start + batching.runs]}
            _train_round(in_round, placement, monitor, draw=False)
            yield


def train_job(folder: RunFolder, job: Job, monitor: Monitor, batching: Batching) -> None:
    """The same for one run, whose curves are drawn at the end."""
    monitor.expect([folder], job.config.epochs)
    _train_round({folder: job}, Placement(job.dataset.splits, batching), monitor, draw=True)


def _train_round(
    jobs: Mapping[RunFolder, Job], placement: Placement, monitor: Monitor, draw: bool
) -> None:
    if monitor.should_stop():
        raise Interrupted
    with contextlib.ExitStack() as locks:
        recorders = []
        for folder, job in jobs.items():
            locks.enter_context(folder.locked())
            # Another process may have used the folder since it was first looked at.
            if folder.status_for(job.config, job.dataset) != "finished":
                recorders.append(Recorder(job, folder, monitor))
        if recorders:
            _Round(recorders, placement, monitor).run(draw)


class _Round:
    """Runs that share each call of the compiled loop."""

    def __init__(self, recorders: list[Recorder], placement: Placement, monitor: Monitor) -> None:
        self._live = dict(enumerate(recorders))
        self._placement, self._monitor = placement, monitor
        self._plan = recorders[0].job.learner.plan
        self._interval = min(recorder.job.config.log.checkpoint_seconds for recorder in recorders)
        self._stacked = placement.stack([each.start(placement.batching) for each in recorders])
        self._next_save = time.monotonic() + self._interval
        self._chunks_per_second = 0.0
        monitor.skip(sum(recorder.epochs_done for recorder in recorders))

    def run(self, draw: bool) -> None:
        try:
            while self._live and self._position < self._plan.chunks:
                if self._monitor.should_stop():
                    raise Interrupted
                if time.monotonic() >= self._next_save:
                    self._save()
                self._advance()
        except (Interrupted, KeyboardInterrupt):
            self._save()
            raise
        for index, recorder in self._live.items():
            recorder.finish(self._progress(index), draw)

    @property
    def _position(self) -> int:
        return min(recorder.position for recorder in self._live.values())

    def _progress(self, index: int) -> Progress:
        progress: Progress = unstack(self._stacked, index)
        return progress

    def _advance(self) -> None:
        position, began = self._position, time.monotonic()
        stop = pace.next_stop(self._plan, position, self._chunks_per_second)
        # Runs that resumed further on rest until the others catch up with them.
        stop = min([stop, *(r.position for r in self._live.values() if r.position > position)])
        stacked, reports = self._placement.advance(self._stacked, stop)
        self._chunks_per_second = (stop - position) / max(time.monotonic() - began, 1e-6)
        for index, recorder in list(self._live.items()):
            rows, finite = unstack(reports, index)
            if broken := [kind for kind, is_finite in finite.items() if not is_finite]:
                reason = f"{broken[0]} became non-finite"
                self._live.pop(index).fail(self._progress(index), reason)
            else:
                recorder.log(rows, stop, began)
        self._stacked = stacked

    def _save(self) -> None:
        began = time.monotonic()
        for index, recorder in self._live.items():
            recorder.save(self._progress(index))
        self._next_save = began + max(self._interval, (time.monotonic() - began) / _SAVING_SHARE)
