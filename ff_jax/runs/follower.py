"""The part that processes other than the leader play in a run on several hosts."""

import zlib

from ff_jax.config import compare, sections
from ff_jax.devices import hosts
from ff_jax.devices.batching import Batching
from ff_jax.devices.placement import Placement
from ff_jax.errors import InputError, Interrupted
from ff_jax.runs.job import Job
from ff_jax.runs.monitor import Monitor


def check_agreement(job: Job, batching: Batching) -> None:
    fields = compare.identity(compare.decisive_fields(sections.to_tree(job.config)))
    run = f"{fields} {job.config.log.every} {job.dataset.checksum} {batching}"
    digests = hosts.announce(zlib.crc32(run.encode()) >> 1)
    if others := [i for i, digest in enumerate(digests) if digest != digests[0]]:
        raise InputError(
            f"Process {others[0]} has another config, data set or number of devices than "
            "process 0. Give every process the same."
        )


def follow(job: Job, batching: Batching, monitor: Monitor) -> None:
    """Trains as far as the leader says, until it ends. Call it inside `hosts.together`."""
    monitor.expect([], job.config.epochs)
    placement = Placement(job.dataset.splits, batching)
    stacked = placement.stack([job.first_progress()])
    while not monitor.should_stop():
        stacked, _ = placement.advance(stacked, hosts.announce()[0])
    raise Interrupted
