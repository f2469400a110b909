"""Training from Python."""

import dataclasses
import functools
import os
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from ff_jax.config.resolve import ConfigLike, Overrides, resolve
from ff_jax.config.schema import Config
from ff_jax.data import prepare as data_prepare
from ff_jax.data.dataset import Dataset
from ff_jax.data.readers.npz import Arrays
from ff_jax.devices import compiler, hosts
from ff_jax.devices.batching import Batching, one_run
from ff_jax.errors import Diverged, InputError
from ff_jax.runs import diagnosis, follower, idle, records
from ff_jax.runs.folder import RunFolder, Status
from ff_jax.runs.job import Job, prepare
from ff_jax.runs.model import Model, load
from ff_jax.runs.monitor import Monitor
from ff_jax.runs.rounds import train_job
from ff_jax.training import preflight
from ff_jax.training.metrics import Row
from ff_jax.training.step import Learner, TrainState, initial_state


@dataclasses.dataclass(frozen=True)
class Run:
    """A run's folder, read on demand."""

    config: Config = dataclasses.field(repr=False)
    workdir: Path

    @classmethod
    def of(cls, job: Job, folder: RunFolder) -> Self:
        """Its config is as its config.json has it, with no memory of overrides."""
        return cls(job.config.replace(changed=(), notes=()), folder.path)

    @property
    def status(self) -> Status:
        return self._folder.status

    @property
    def result(self) -> dict[str, Any]:
        """The last row of the metrics, and `weights_sha256`. Empty unless the run has finished."""
        return self._folder.read("result") if self.status == "finished" else {}

    @property
    def metrics(self) -> list[Row]:
        return self._folder.rows()

    @property
    def notes(self) -> list[str]:
        """Choices made for its data, and a warning if it ended at chance or has a dead layer."""
        return list(RunFolder(self.workdir).read("provenance")["notes"])

    @property
    def _folder(self) -> RunFolder:
        return RunFolder(self.workdir).towards(getattr(self.config, "epochs", 0))

    @functools.cached_property
    def model(self) -> Model:
        return load(self.workdir)


def train(
    config: ConfigLike,
    workdir: str | os.PathLike[str] | None = None,
    *,
    overrides: Overrides | None = None,
    data: Arrays | None = None,
    monitor: Monitor | None = None,
    devices: int = 1,
) -> Run:
    """Trains one run, or resumes it, or returns it as it is if `workdir` holds it finished.

    Without `workdir`, it makes a new folder under `runs/`. `data` takes the place of
    `data.source`. Each batch is split over `devices` devices of every host that has joined.
    Raises `InputError` before any training, or `Diverged`.
    """
    monitor = monitor or Monitor()
    with hosts.together():
        if workdir is None and jax.process_count() > 1:
            raise InputError("A run on several hosts needs a workdir. Give each process the same.")
        batching, given = one_run(devices), None if workdir is None else RunFolder.at(workdir)
        (job,) = prepare([resolve(config, overrides)], data, batching.memories)
        follower.check_agreement(job, batching)
        if hosts.is_leader() and not (given and given.holds_run):  # What has begun may resume.
            idle.refuse_overrides([job])
        folder = given or RunFolder.new(job.config.name)
        if hosts.is_leader():
            lead(job, folder, batching, monitor)
        else:
            follower.follow(job, batching, monitor)
    return Run.of(job, folder)


def lead(job: Job, folder: RunFolder, batching: Batching, monitor: Monitor) -> None:
    """`train` for a job that is ready, in the process that writes."""
    if folder.status_for(job.config, job.dataset) == "finished":
        monitor.note("This run has already finished. Its earlier result follows.")
        if not records.read_model(model := folder / "model.npz", whole=True)[0]:
            monitor.note(f"{model} is lost or damaged. To write it again, delete result.json.")
    else:
        monitor.note(
            f"Training {job.config.name} ({job.footprint.parameters:,} parameters, "
            f"{job.dataset.sizes['train']:,} examples) on device {device_name()}, in {folder.path}"
        )
        split = [f"Each batch is {batching}."] * (batching.method == "split")
        for note in (*job.dataset.description, *job.notes, *split):
            monitor.note(note)
        train_job(folder, job, monitor, batching)
    if (trained := folder.towards(job.config.epochs)).status == "failed":
        failure = trained.read("failure")
        kept = "the last good checkpoint" if trained == folder else "its earlier model and result"
        raise Diverged(
            f"Training diverged after epoch {failure['last_good_epoch']}: {failure['reason']}. "
            f"{folder.path} keeps {kept}. Try a lower optimizer.learning_rate."
        )
    if warning := diagnosis.warning(job, folder.read("result")):
        monitor.note(warning)


def load_dataset(config: ConfigLike, data: Arrays | None = None) -> Dataset:
    """The examples that `train` would use, for a loop of your own."""
    return data_prepare.load_dataset(resolve(config).data, data)


def init_state(config: ConfigLike, dataset: Dataset) -> TrainState:
    """The state that `train` would start from, for a loop of your own around `step`."""
    resolved = resolve(config)
    learner = Learner.of(resolved, dataset.task, dataset.sizes["train"])
    preflight.check(learner, dataset, compiler.options_for(learner))
    state: TrainState = initial_state(learner, np.int32(resolved.seed))
    return state


def device_name() -> str:
    device = jax.local_devices()[0]
    return (
        device.platform if device.platform == "cpu" else f"{device.platform} ({device.device_kind})"
    )
