"""Models of format 1 load and predict as they did, and their data is read as it was."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, command, read_json

import ff_jax
from ff_jax.predict import reading, tables

STORED = ROOT / "tests/runs/format_1"
NAMES = sorted(path.name.removesuffix("-unfinished") for path in STORED.glob("*-unfinished"))
MISREAD = {
    "row_id": "column Id",
    "copies": "copies",
    "channels_first": "channels",
    "deep": "16-bit",
}
QUICK = ("xor", "row_id", "deep")

with np.load(STORED / "scores.npz") as saved:
    EXPECTED = dict(saved)


@pytest.fixture(autouse=True)
def _import_the_users_parts(monkeypatch):
    monkeypatch.syspath_prepend(STORED)
    __import__("stored_parts")


def source_of(name):
    source = read_json(STORED / name / "config.json")["data"]["source"]
    return source.replace("/data", str(STORED / "data"), 1)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in NAMES]
)
def test_a_stored_model_predicts_the_same_from_arrays_and_from_its_files(name):
    inputs = EXPECTED[f"{name}/inputs"]
    for folder in (name, f"{name}-unfinished"):
        model = ff_jax.load(STORED / folder)
        np.testing.assert_allclose(model.scores(inputs), EXPECTED[f"{folder}/scores"], 1e-4, 1e-5)
    found = reading.read_inputs(model, source_of(name))
    assert {row.tobytes() for row in inputs} <= {row.tobytes() for row in found.inputs}
    assert "rror: " in tables.write_predictions(model, found, io.StringIO())


@pytest.mark.parametrize("name", NAMES)
def test_data_that_was_read_rightly_is_read_the_same(name):
    fields = read_json(STORED / name / "config.json")["data"] | {"source": source_of(name)}
    dataset = ff_jax.load_dataset({"data": fields})
    is_same = dataset.checksum == read_json(STORED / name / "provenance.json")["data_checksum"]
    if name in MISREAD:
        assert not is_same
        assert MISREAD[name] in " ".join(dataset.misread_in_version_1)
        return
    assert (is_same, dataset.misread_in_version_1) == (True, ())
    with np.load(STORED / name / "model.npz") as saved:
        np.testing.assert_array_equal(dataset.task.mean, saved["scaling/mean"])
        np.testing.assert_array_equal(dataset.task.std, saved["scaling/std"])


def test_a_split_needs_the_runs_record_and_data_that_was_read_rightly():
    found = reading.read_split(ff_jax.load(STORED / "flowers"), source_of("flowers"), "test")
    np.testing.assert_array_equal(found.inputs[:8], EXPECTED["flowers/inputs"])
    alone = ff_jax.load(shutil.copy(STORED / "flowers/model.npz", "alone.npz"))
    with pytest.raises(ff_jax.InputError, match=r"provenance\.json"):
        reading.read_split(alone, source_of("flowers"), "test")
    with pytest.raises(ff_jax.InputError, match=r"0\.1\.0 misread.*copies"):
        reading.read_split(ff_jax.load(STORED / "copies"), source_of("copies"), "test")


def test_an_edited_part_is_known_from_the_runs_record():
    path = shutil.copytree(STORED / "own_goodness", Path("run")) / "provenance.json"
    path.write_text(json.dumps(read_json(path) | {"user_parts": {"stored_parts:SumAbs": "0"}}))
    with pytest.raises(ff_jax.InputError, match="stored_parts:SumAbs has changed"):
        ff_jax.load("run")


@pytest.mark.slow
def test_a_misread_run_still_predicts_and_reports():
    arguments = f"--model={STORED / 'row_id'}", f"--input={source_of('row_id')}"
    assert "Predicted 60 example(s)" in command(*arguments, module="predict")
    with np.load(shutil.copytree(STORED / "row_id", Path("run")) / "model.npz") as saved:
        arrays = dict(saved)
    moved = arrays["description"].item().replace("/data/row_id.csv", source_of("row_id"))
    np.savez("run/model.npz", **arrays | {"description": moved})
    page = ff_jax.write_report("run").read_text()
    assert "First-layer filters" in page
    assert "it took the column Id for a feature" in page
