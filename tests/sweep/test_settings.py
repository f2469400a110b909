"""Which runs are averaged as the seeds of one setting."""

import shutil
from pathlib import Path

import pytest
from helpers import StopAfter, arrays, read_json, small, write_idx

import ff_jax
from ff_jax import files
from ff_jax.runs.folder import RunFolder
from ff_jax.sweep.entry import Entry
from ff_jax.sweep.summary import Summary


@pytest.fixture
def variant(finished):
    """Copies a finished run, as if it had had another seed, path, code or data."""

    def variant(seed, source="a", code=("1" * 64,), **recorded):
        folder = shutil.copytree(finished, Path(f"run{len(list(Path().iterdir()))}"))
        (folder / "model.npz").unlink()  # It would give the edits away.
        config, record = read_json(folder / "config.json"), read_json(folder / "provenance.json")
        config["data"]["source"] = source
        starts = [{"from_epoch": 0, "environment": {"source_sha256": each}} for each in code]
        files.write_json(folder / "config.json", config | {"seed": seed})
        files.write_json(folder / "provenance.json", record | {"starts": starts} | recorded)
        return RunFolder(folder)

    return variant


def settings(*runs):
    summary = Summary({run: Entry.recorded(run) for run in runs})
    return {setting.label: len(setting.rows) for setting in summary.settings}


def test_other_code_is_another_setting(variant):
    runs = [variant(0), variant(1), variant(2, code=["2" * 64]), variant(3, code=["1" * 64, "2"])]
    assert settings(*runs) == {"code=11111111": 2, "code=22222222": 1, "code=11111111+2": 1}


def test_an_edited_part_is_another_setting(variant):
    runs = [variant(seed, user_parts={"mine:Hinge": digest}) for seed, digest in enumerate("aab")]
    assert settings(*runs) == {"code.mine:Hinge=a": 2, "code.mine:Hinge=b": 1}


def test_data_is_known_by_its_checksum_and_labelled_by_its_path_if_that_tells(variant):
    first, moved = variant(0, "a", data_checksum="x"), variant(1, "b", data_checksum="x")
    assert settings(first, moved) == {"ff": 2}
    changed = variant(2, "a", data_checksum="y")
    assert settings(first, moved, changed) == {"data_checksum=x": 2, "data_checksum=y": 1}
    other = variant(2, "c", data_checksum="y")
    assert settings(first, moved, other) == {"data.source=a": 2, "data.source=c": 1}


def test_the_same_seed_twice_is_not_two_seeds(variant):
    assert settings(variant(0), variant(1), variant(0)) == {"repeat=1": 2, "repeat=2": 1}


def test_a_sweep_whose_data_has_moved_trains_only_the_new_runs(source):
    ff_jax.train_many([small(source, seed=seed) for seed in (0, 1)], "sweep")
    moved, monitor = write_idx(Path("moved"), arrays(2103, 301)), StopAfter()
    grid = [small(moved, seed=s, optimizer__learning_rate=r) for r in (3e-3, 4e-3) for s in (0, 1)]
    ff_jax.train_many(grid, "sweep", monitor=monitor)
    assert monitor.notes[0].startswith("Training 2 of 4")
    assert "data.source" not in Path("sweep/summary.csv").read_text()
