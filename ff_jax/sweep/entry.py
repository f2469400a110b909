"""What a run is an instance of: its config, its code and its data."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Self

from ff_jax.config import compare, sections, user_code
from ff_jax.data.section import SOURCE_FIELDS
from ff_jax.runs import provenance
from ff_jax.runs.folder import RunFolder
from ff_jax.runs.job import Job
from ff_jax.sweep.naming import Fields

_PATHS = [f"data.{name}" for name in SOURCE_FIELDS]
_DIGITS = 8


@dataclasses.dataclass(frozen=True)
class Entry:
    """What is known of a run before it has trained."""

    fields: Fields
    parameters: int
    examples: Mapping[str, int]
    data_checksum: str
    sources: Sequence[str]  # Several, if ff_jax changed between its starts.
    user_parts: Mapping[str, str]

    @classmethod
    def planned(cls, job: Job) -> Self:
        return cls(
            compare.fields(sections.to_tree(job.config)),
            job.footprint.parameters,
            job.dataset.sizes,
            job.dataset.checksum,
            [provenance.source_sha256()],
            user_code.fingerprints(job.config),
        )

    @classmethod
    def recorded(cls, run: RunFolder) -> Self:
        record = run.read("provenance")
        return cls(
            compare.fields(run.config()),
            record["parameters"],
            record["examples"],
            record["data_checksum"],
            provenance.sources(record["starts"]),
            record["user_parts"],
        )


def with_one_path_per_data_set(entries: Sequence[Entry]) -> list[Entry]:
    """Data that was moved or copied is the same data, and goes by its first entry's path."""
    paths: dict[str, Fields] = {}
    for entry in entries:
        paths.setdefault(entry.data_checksum, {path: entry.fields.get(path) for path in _PATHS})
    return [dataclasses.replace(e, fields=e.fields | paths[e.data_checksum]) for e in entries]


def told_apart(entries: Sequence[Entry]) -> list[Fields]:
    """Each run's fields, with more of them for what sets it apart outside its config."""
    entries = with_one_path_per_data_set(entries)
    checksums = collections.defaultdict(set)
    for entry in entries:
        checksums[_data_section(entry)].add(entry.data_checksum)
    runs, seen = [], collections.Counter[str]()
    for entry in entries:
        fields = entry.fields | {"code": "+".join(source[:_DIGITS] for source in entry.sources)}
        fields |= {f"code.{part}": digest[:_DIGITS] for part, digest in entry.user_parts.items()}
        if len(checksums[_data_section(entry)]) > 1:  # Otherwise the config tells which it is.
            fields["data_checksum"] = entry.data_checksum[:_DIGITS]
        # The same seed again would shrink the spread, and is no further evidence.
        seen[identity := compare.identity(fields)] += 1
        runs.append(fields | {"repeat": seen[identity]})
    return runs


def _data_section(entry: Entry) -> str:
    return compare.identity({k: v for k, v in entry.fields.items() if k.startswith("data.")})
