"""Records the software and hardware that a run started on."""

import datetime
import functools
import hashlib
import importlib.metadata
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ff_jax.config import compare, sections
from ff_jax.devices.batching import Batching, available_cores

Environment = dict[str, Any]

_PACKAGE = Path(__file__).parent.parent


def environment(batching: Batching) -> Environment:
    """Everything outside the config and the data that can change a run's last bits."""
    devices = jax.local_devices()[: batching.devices]
    vector_units = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    return {
        "versions": _versions(),
        "source_sha256": source_sha256(),
        "devices": [device.device_kind for device in devices],
        "backend": " ".join(devices[0].client.platform_version.split()),
        "processor": " ".join([platform.machine(), *vector_units]),
        "threads": max(
            available_cores(), jax.local_device_count() * (devices[0].platform == "cpu")
        ),
        "batching": str(batching),
        "xla_flags": os.environ.get("XLA_FLAGS", ""),
        "jax_options": {
            name: jax.config.values[name]
            for name in ("jax_enable_x64", "jax_threefry_partitionable")
        },
    }


def start_record(epoch: int, batching: Batching) -> dict[str, Any]:
    return {
        "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "from_epoch": epoch,
        "command": sys.orig_argv,
        "git_commit": _git_commit(),
        "environment": environment(batching),
    }


def changes(starts: Sequence[dict[str, Any]], now: Environment) -> list[str]:
    """A phrase for each way in which `now` differs from any of the recorded starts."""
    found: dict[str, str] = {}
    for start in starts:
        found |= compare.differences(sections.flatten(start["environment"]), sections.flatten(now))
    return list(found.values())


def sources(starts: Sequence[dict[str, Any]]) -> list[str]:
    """The `source_sha256` of each version of the code that took part in a run."""
    return list(dict.fromkeys(start["environment"]["source_sha256"] for start in starts))


@functools.cache
def _versions() -> dict[str, str]:
    names = ("jax", "jaxlib", "flax", "optax", "numpy")
    versions = {name: importlib.metadata.version(name) for name in names}
    return {"python": platform.python_version(), **versions}


@functools.cache
def source_sha256() -> str:
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        if path.parent.name != "presets":  # So that a wheel and its checkout agree.
            digest.update(path.read_bytes())
    return digest.hexdigest()


@functools.cache
def _git_commit() -> str | None:
    if not (_PACKAGE.parent / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    described = subprocess.run(command, cwd=_PACKAGE, capture_output=True, text=True, check=False)
    return described.stdout.strip() or None
