"""Keeps one locked run folder up to date while its run trains."""

import time
from typing import Any

import numpy as np

from ff_jax import files
from ff_jax.config import sections, user_code
from ff_jax.devices.batching import Batching
from ff_jax.errors import InputError
from ff_jax.runs import arrays, checkpoint, diagnosis, model_file, provenance, records
from ff_jax.runs.checkpoint import Checkpoint
from ff_jax.runs.folder import CHECKPOINT, RunFolder
from ff_jax.runs.job import Job
from ff_jax.runs.monitor import Monitor
from ff_jax.training.epoch import Progress
from ff_jax.training.metrics import Row


class Recorder:
    def __init__(self, job: Job, folder: RunFolder, monitor: Monitor) -> None:
        self.job, self.monitor = job, monitor
        self._home, self.folder = folder, folder.towards(job.config.epochs)
        self._record = self._provenance()
        self.position = 0
        self._rows: list[Row] = []
        self._began = time.monotonic()

    @property
    def epochs_done(self) -> float:
        return self.position / self.job.learner.plan.chunks_per_epoch

    def start(self, batching: Batching) -> Progress:
        """Readies the folder, and returns the checkpoint's progress or a new run's."""
        folder, record = self.folder, self._record
        saved = [f for f in (folder, self._home) if f.holds_run and (f / CHECKPOINT).exists()]
        progress = self._restore(saved[0]) if saved else self.job.first_progress()
        try:
            folder.rows()
        except InputError:  # A power cut can garble appended rows, and must not block resuming.
            self.monitor.note(f"{folder / 'metrics.jsonl'} is damaged, and is written anew.")
        if saved:
            record["starts"] = saved[0].read("provenance")["starts"]
            part = f" and {self.epochs_done % 1:.0%} of the next" if self.epochs_done % 1 else ""
            self.monitor.note(f"Resuming from epoch {int(self.epochs_done)}{part} in {folder.path}")
            now = provenance.environment(batching)
            if changes := provenance.changes(record["starts"][-1:], now):
                self.monitor.note(
                    f"It may not end bit-identical to an unbroken run: {'; '.join(changes)}."
                )
        elif self._home.holds_run:
            self.monitor.note(f"Resuming from epoch 0 in {folder.path}, as there is no checkpoint")
        record["starts"].append(provenance.start_record(int(self.epochs_done), batching))
        folder.path.mkdir(exist_ok=True)
        (folder / "failure.json").unlink(missing_ok=True)
        files.write_json(folder / "provenance.json", record)
        files.write_json(folder / "config.json", sections.to_tree(self.job.config))
        folder.write_rows(self._rows)
        return progress

    def log(self, rows: dict[str, np.ndarray], stop: int, call_began: float) -> None:
        """Records a call of the loop that has just reached `stop`."""
        if stop <= self.position:
            return  # This run was saved further on than those beside it, and is waiting.
        chunks_per_epoch = self.job.learner.plan.chunks_per_epoch
        seconds = np.interp(
            rows["epoch"] * chunks_per_epoch,
            (self.position, stop),
            (call_began - self._began, time.monotonic() - self._began),
        )
        rows = rows | {k: np.full(len(seconds), v) for k, v in self.job.baselines.items()}
        names = sorted(rows.keys() - {"epoch"}, key=lambda name: ("/" in name, name))
        new = [
            {"epoch": int(rows["epoch"][i]), "seconds": round(float(seconds[i]), 3)}
            # Float32 holds no more digits, and would give an error of 2.1% as 2.0999999.
            | {name: float(f"{rows[name][i]:.7g}") for name in names}
            for i in np.flatnonzero(rows["epoch"])
        ]
        self.monitor.advance((stop - self.position) / chunks_per_epoch)
        self.position = stop
        if new:
            self._rows += new
            self.folder.append_rows(new)
            self.monitor.rows(self.folder, new)

    def save(self, progress: Progress) -> None:
        # After a KeyboardInterrupt, the rows can be ahead of the progress that is saved.
        epochs = int(progress.position) / self.job.learner.plan.chunks_per_epoch
        rows = [row for row in self._rows if row["epoch"] <= epochs]
        saved = Checkpoint(progress, rows, time.monotonic() - self._began)
        checkpoint.write(self.folder / CHECKPOINT, saved, self.job.config)
        model = model_file.SavedModel(
            self.job.config, progress.state, epochs, self.job.dataset.checksum
        )
        model_file.write(self.folder / "model.npz", model, self.job.dataset.task)

    def fail(self, last_good: Progress, reason: str) -> None:
        self.save(last_good)
        failure = {"reason": reason, "last_good_epoch": int(self.epochs_done)}
        files.write_json(self.folder / "failure.json", failure)
        self.monitor.skip(self.job.config.epochs - self.epochs_done)
        self.monitor.ended(self.folder)

    def finish(self, progress: Progress, draw: bool) -> None:
        self.save(progress)
        self.folder.write_rows(self._rows)  # Appended rows may not have reached the disk yet.
        if draw or (self._home / "curves.png").exists():
            from ff_jax.plots import curves, style

            style.save(curves.curves(self._rows), self.folder / "curves.png")
        if warning := diagnosis.warning(self.job, self._rows[-1]):
            self._record["notes"].append(warning)
        self._record["metrics_sha256"] = records.rows_sha256(self._rows)
        files.write_json(self.folder / "provenance.json", self._record)
        digest = arrays.weights_sha256(arrays.by_name(arrays.weights(progress.state)))
        files.write_json(self.folder / "result.json", self._rows[-1] | {"weights_sha256": digest})
        self._home.adopt_extension()
        self.monitor.ended(self._home)

    def _restore(self, folder: RunFolder) -> Progress:
        shapes, path = self.job.first_progress(shapes_only=True), folder / CHECKPOINT
        progress, self._rows, seconds = checkpoint.read(path, shapes, self.job.config)
        self.position = int(progress.position)
        self._began -= seconds
        return progress

    def _provenance(self) -> dict[str, Any]:
        return {
            "format_version": files.FORMAT_VERSION,
            "data_checksum": self.job.dataset.checksum,
            "examples": self.job.dataset.sizes,
            "parameters": self.job.footprint.parameters,
            "user_parts": user_code.fingerprints(self.job.config),
            "notes": self.job.notes,
            "starts": [],
        }
