import json

import pytest
from helpers import command, read_json, small, snapshot

import ff_jax
from ff_jax.data.dataset import Dataset
from ff_jax.runs.folder import RunFolder


def nudge_loss(folder, epoch, factor):
    rows = ff_jax.Run(None, folder).metrics
    rows[epoch - 1]["loss"] *= factor
    rewrite(folder, rows)


def rewrite(folder, rows):
    """Keeps result.json in step, as a careful editor would."""
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    digest = read_json(folder / "result.json")["weights_sha256"]
    (folder / "result.json").write_text(json.dumps(rows[-1] | {"weights_sha256": digest}))


def without(name, rows):
    return [{key: value for key, value in row.items() if key != name} for row in rows]


def pretend_an_older_jax(folder):
    record = read_json(folder / "provenance.json")
    record["starts"][0]["environment"]["versions"]["jax"] = "0.1"
    (folder / "provenance.json").write_text(json.dumps(record))


@pytest.mark.slow
def test_an_untouched_run_is_identical_and_stays_untouched(finished):
    before = snapshot(finished)
    assert "Verdict: identical" in command(f"--verify={finished}")
    assert snapshot(finished) == before


@pytest.mark.slow
def test_in_the_same_environment_the_least_gap_is_a_difference(finished):
    nudge_loss(finished, 2, 1.0001)
    assert "Verdict: different. At epoch 2, loss" in command(f"--verify={finished}", status=1)


@pytest.mark.parametrize(("factor", "outcome"), [(1.01, "within tolerance"), (1.2, "different")])
def test_in_another_environment_a_small_gap_is_tolerated(finished, factor, outcome):
    nudge_loss(finished, 2, factor)
    pretend_an_older_jax(finished)
    verdict = ff_jax.verify(finished)
    assert verdict.outcome == outcome
    assert "versions.jax was 0.1" in verdict.detail


@pytest.mark.parametrize("change", [{"weights_sha256": "0"}, {"test_error_percent": 99.0}])
def test_an_edited_result_is_different(finished, change):
    pretend_an_older_jax(finished)
    (finished / "result.json").write_text(json.dumps(read_json(finished / "result.json") | change))
    verdict = ff_jax.verify(finished)
    assert verdict.outcome == "different"
    assert next(iter(change)) in verdict.detail


@pytest.mark.parametrize("has_checkpoint", [True, False])
@pytest.mark.parametrize(
    ("edit", "detail"),
    [
        (lambda rows: [*rows, rows[-1] | {"epoch": 5}], "an extra row for epoch 5"),
        (lambda rows: rows[:-1], "no row for epoch 4"),
        (lambda rows: rows[1:], "no row for epoch 1"),
        (lambda rows: [*rows, rows[-1]], "epoch 4 follows epoch 4"),
        (lambda rows: [rows[1], rows[0], *rows[2:]], "epoch 1 follows epoch 2"),
        (lambda rows: without("layer_0/loss", rows), "At epoch 1"),
        (lambda rows: [row | {"extra": 1} for row in rows], "At epoch 1"),
    ],
)
def test_an_edited_log_is_different(finished, edit, detail, has_checkpoint):
    rewrite(finished, edit(ff_jax.Run(None, finished).metrics))
    if not has_checkpoint:
        (finished / "checkpoint.msgpack").unlink()
    verdict = ff_jax.verify(finished)
    assert verdict.outcome == "different"
    assert detail in verdict.detail


@pytest.mark.slow
def test_every_row_of_an_extended_run_is_checked(source, tmp_path):
    for epochs in (3, 4):
        run = ff_jax.train(small(source, epochs=epochs, log__every=2), tmp_path / "run")
    assert [row["epoch"] for row in run.metrics] == [2, 3, 4]
    assert ff_jax.verify(run.workdir).outcome == "identical"
    nudge_loss(run.workdir, 2, 1.001)
    assert ff_jax.verify(run.workdir).detail.startswith("At epoch 3, loss")
    rewrite(run.workdir, RunFolder(run.workdir).rows(checksum=False)[::2])
    assert ff_jax.verify(run.workdir).outcome == "different"


def test_the_data_is_loaded_once(finished, monkeypatch):
    made, make = [], Dataset.__init__
    monkeypatch.setattr(Dataset, "__init__", lambda *a, **k: made.append(make(*a, **k)))
    assert ff_jax.verify(finished).outcome == "identical"
    assert len(made) == 1


def test_other_data_or_an_unfinished_run_is_refused(finished):
    with pytest.raises(ff_jax.InputError, match="not the data"):
        ff_jax.verify(finished, source="mnist")
    (finished / "result.json").unlink()
    with pytest.raises(ff_jax.InputError, match="not a finished run"):
        ff_jax.verify(finished)
