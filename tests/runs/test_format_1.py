"""Run folders that ff_jax 0.1.0 wrote."""

import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from flax import serialization
from helpers import StopAfter, read_json, snapshot

import ff_jax
from ff_jax.config import user_code

STORED = Path(__file__).parent / "format_1"
MISREAD = ["channels_first", "copies", "deep", "row_id"]
CASES = sorted(path.name.removesuffix("-unfinished") for path in STORED.glob("*-unfinished"))
SOUND = [name for name in CASES if name not in MISREAD]


@pytest.fixture(autouse=True)
def _import_the_users_parts(monkeypatch):
    monkeypatch.syspath_prepend(STORED)
    importlib.import_module("stored_parts")


def copy(name, **overrides):
    """A copy of the folder, and its own config with the data where it now is."""
    folder = shutil.copytree(STORED / name, Path(name))
    source = read_json(folder / "config.json")["data"]["source"]
    moved = {"data.source": source.replace("/data", str(STORED / "data"))}
    return folder, ff_jax.resolve(folder / "config.json", moved | overrides)


def slow_but(names, *quick):
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", slow_but(SOUND, "ff", "flowers", "own_goodness", "own_rule"))
def test_a_finished_run_is_recognised_and_left_unchanged(name):
    folder, config = copy(name)
    before, monitor = snapshot(folder), StopAfter()
    run = ff_jax.train(config, folder, monitor=monitor)
    assert "already finished" in monitor.notes[0]
    assert run.result == read_json(STORED / name / "result.json")
    assert snapshot(folder) == before


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_a_finished_run_reports(name, monkeypatch):
    drawn = []  # Rendering takes ten times as long as the rest, and is alike for every format.
    monkeypatch.setattr("ff_jax.report.page.Page.figure", lambda _, name, *__: drawn.append(name))
    before = snapshot(STORED / name)
    page = ff_jax.write_report(STORED / name, output="report").read_text()
    assert f"loss {read_json(STORED / name / 'result.json')['loss']:.4g}" in page
    assert snapshot(STORED / name) == before
    assert "curves" in drawn


@pytest.mark.parametrize("name", slow_but(SOUND, "xor"))
def test_an_unfinished_run_resumes_and_ends_as_its_twin_did(name):
    (folder, config), monitor = copy(f"{name}-unfinished"), StopAfter()
    run, twin = ff_jax.train(config, folder, monitor=monitor), ff_jax.Run(None, STORED / name)
    assert any(note.startswith("Resuming from epoch 2") for note in monitor.notes)
    assert [row["loss"] for row in run.metrics] == pytest.approx(
        [row["loss"] for row in twin.metrics], rel=2e-3
    )
    with np.load(folder / "model.npz") as now, np.load(twin.workdir / "model.npz") as then:
        for key in (key for key in then if key.startswith("params/")):
            np.testing.assert_allclose(now[key], then[key], atol=2e-3, err_msg=key)
    assert read_json(folder / "provenance.json")["format_version"] == 2


@pytest.mark.parametrize("name", MISREAD)
def test_a_run_on_misread_data_is_refused_with_the_reason(name):
    unfinished, config = copy(f"{name}-unfinished")
    reasons, before = ff_jax.load_dataset(config).misread_in_version_1, snapshot(unfinished)
    with pytest.raises(ff_jax.InputError, match="misread") as resuming:
        ff_jax.train(config, unfinished)
    with pytest.raises(ff_jax.InputError, match="misread") as verifying:
        ff_jax.verify(STORED / name, source=config.data.source)
    assert all(reasons[0].rstrip(".") in str(each.value) for each in (resuming, verifying))
    assert snapshot(unfinished) == before


@pytest.mark.parametrize(("array", "message"), [("params", "model.npz"), ("nu", "zeroed")])
def test_a_checkpoint_with_no_checksum_is_still_checked(array, message):
    folder, config = copy("ff-unfinished")
    whole = (folder / "checkpoint.msgpack").read_bytes()
    arrays = serialization.msgpack_restore(whole)["arrays"]
    (kernel,) = (arrays[name] for name in arrays if f"/{array}/" in name and "kernel" in name)
    at = whole.index(kernel.tobytes()) + 1024
    (folder / "checkpoint.msgpack").write_bytes(whole[:at] + bytes(512) + whole[at + 512 :])
    with pytest.raises(ff_jax.InputError, match=f"is damaged.*{message}"):
        ff_jax.train(config, folder)


def test_an_edit_shows_under_the_old_fingerprint(monkeypatch):
    folder, config = copy("own_goodness")
    recorded = read_json(folder / "provenance.json")["user_parts"]
    monkeypatch.setattr("stored_parts.SCALE", 0.25)
    assert user_code.edited(config, recorded) == ["stored_parts:SumAbs"]


@pytest.mark.slow
def test_a_run_verifies_though_the_rerun_logs_more_but_not_with_a_metric_dropped():
    folder, _ = copy("xor")
    assert ff_jax.verify(folder).outcome != "different"
    rows = ff_jax.Run(None, folder).metrics
    del rows[1]["layer_0/dead_percent"]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "checkpoint.msgpack").unlink()
    assert ff_jax.verify(folder).detail == "At epoch 2, metrics.jsonl lacks layer_0/dead_percent."


@pytest.mark.slow
def test_the_sweep_opens_and_extends():
    sweep = shutil.copytree(STORED / "sweep", Path("sweep"))
    first, before = ff_jax.resolve(sweep / "seed=0/config.json"), snapshot(sweep / "seed=0")
    ff_jax.train_many([first.replace(seed=seed) for seed in (0, 1, 2)], sweep)
    assert snapshot(sweep / "seed=0") == before
    page = ff_jax.write_report(sweep).read_text()
    assert "code=0738727d" in page
    runs = ff_jax.train_many([first.replace(seed=seed, epochs=30) for seed in (0, 1, 2)], sweep)
    assert [(run.workdir.name, run.result["epoch"]) for run in runs] == [
        (f"seed={seed}", 30) for seed in (0, 1, 2)
    ]
