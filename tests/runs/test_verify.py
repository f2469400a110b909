import json

import pytest
from helpers import command, read_json, snapshot

import ff_jax


def nudge_loss(folder, epoch, factor):
    rows = ff_jax.Run(None, folder).metrics
    rows[epoch - 1]["loss"] *= factor
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def pretend_an_older_jax(folder):
    record = read_json(folder / "provenance.json")
    record["starts"][0]["environment"]["versions"]["jax"] = "0.1"
    (folder / "provenance.json").write_text(json.dumps(record))


def test_an_untouched_run_is_identical_and_stays_untouched(finished):
    before = snapshot(finished)
    assert "Verdict: identical" in command(f"--verify={finished}")
    assert snapshot(finished) == before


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


def test_other_data_or_an_unfinished_run_is_refused(finished):
    with pytest.raises(ff_jax.InputError, match="not the data"):
        ff_jax.verify(finished, source="mnist")
    (finished / "result.json").unlink()
    with pytest.raises(ff_jax.InputError, match="not a finished run"):
        ff_jax.verify(finished)
