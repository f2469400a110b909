"""Keeps decoded images, so that decoding is paid once."""

import contextlib
import hashlib
import os
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

import filelock
import numpy as np
import platformdirs

from ff_jax import files

Decoded = dict[str, np.ndarray]


def cached(
    name: str, sources: Callable[[], Iterable[Path]], decode: Callable[[], Decoded], version: int
) -> Decoded:
    """What `decode` returned last time under `name`, unless any of `sources` has changed since.

    Raise `version` when the decoding changes.
    """
    folder = Path(os.environ.get("FF_JAX_CACHE") or platformdirs.user_cache_path("ff_jax"))
    path = folder / f"{hashlib.sha256(os.fsencode(name)).hexdigest()[:32]}.npz"
    stamp = _stamp(sources(), version)
    with (
        contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        path.open("rb") as file,
        np.lib.npyio.NpzFile(file, allow_pickle=False) as saved,
    ):
        if saved["stamp"] == stamp:
            return {key: saved[key] for key in saved if key != "stamp"}
    decoded = decode()
    # A cache that cannot be written, or that another process is writing, only costs time.
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock"), timeout=0), files.replacing(path) as out:
            np.savez(out, allow_pickle=False, stamp=stamp, **decoded)
    return decoded


def _stamp(sources: Iterable[Path], version: int) -> str:
    facts = [(str(p), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p in sources for s in [p.stat()]]
    return hashlib.sha256(ascii([version, facts]).encode()).hexdigest()
