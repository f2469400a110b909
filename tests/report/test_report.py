import csv
import re
import statistics
import struct
from pathlib import Path

import pytest
from helpers import StopAfter, arrays, command, small
from tensorboardX.proto.event_pb2 import Event

import ff_jax


def figures(folder):
    names = {path.stem for path in Path(folder).glob("*.png")}
    assert names == {path.stem for path in Path(folder).glob("*.pdf")}
    return names


def events(path):
    data = path.read_bytes()
    while data:
        (length,) = struct.unpack("<Q", data[:8])
        yield Event.FromString(data[12 : 12 + length])
        data = data[16 + length :]


@pytest.mark.slow
def test_one_run_gets_a_page_that_stands_alone(finished, unbroken):
    command(finished, "--tensorboard", module="report")
    expected = {"curves", "layer_errors", "goodness_curves", "filters", "goodness", "confusion"}
    assert figures(finished / "report") - {"mistakes"} == expected | {"margins"}
    page = (finished / "report/report.html").read_text()
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * len(
        figures(finished / "report")
    )
    (file,) = (finished / "report/tensorboard").rglob("events.*")
    losses = {
        e.step: v.simple_value for e in events(file) for v in e.summary.value if v.tag == "loss"
    }
    assert losses == pytest.approx({row["epoch"]: row["loss"] for row in unbroken.metrics})


@pytest.mark.usefixtures("block_by_block")
def test_an_unfinished_run_with_hostile_names():
    name = "<script>$\\frac$"
    data = ([[0, 0], [0, 1], [1, 0], [1, 1]] * 5, [name, "b", "b", name] * 5)
    with pytest.raises(ff_jax.Interrupted):
        ff_jax.train("xor", "run", overrides={"name": name}, data=data, monitor=StopAfter(12))
    page = ff_jax.write_report("run", data=data).read_text()
    assert "Unfinished: epoch 10" in page
    assert "<script>" not in page
    assert {"decision_surface", "confusion"} <= figures("run/report")

    assert "left out" in ff_jax.write_report("run").read_text()
    assert figures("run/report") == {"curves", "filters"}  # Nothing stale remains.


def test_a_report_replaces_no_file_of_the_users(finished):
    before = (finished / "curves.png").read_bytes()
    with pytest.raises(ff_jax.InputError, match="not from a report"):
        ff_jax.write_report(finished, output=finished, data=arrays())
    assert (finished / "curves.png").read_bytes() == before


def test_a_sweep_gets_its_metric_against_a_field(source):
    configs = [
        small(source, optimizer__learning_rate=rate, rule__contrast__threshold=threshold, seed=seed)
        for rate in (1e-3, 1e-4)
        for threshold in (1, 2)
        for seed in (0, 1)
    ]
    runs = ff_jax.train_many(configs, "sweep")
    page = ff_jax.write_report("sweep", x="optimizer.learning_rate", line="rule.contrast.threshold")
    assert figures("sweep/report") == {"curves", "metric"}
    assert "Fields that differ" in page.read_text()
    with Path("sweep/report/metric.csv").open() as file:
        rows = list(csv.reader(file))
    errors = [run.result["test_error_percent"] for run in runs[4:6]]
    assert rows[1][:4] == ["rule.contrast.threshold=1.0", "0.0001", "2", "0"]
    assert list(map(float, rows[1][4:])) == pytest.approx(
        [statistics.mean(errors), statistics.stdev(errors)]
    )
    assert r"optimizer.learning\_rate" in Path("sweep/report/metric.tex").read_text()
    with pytest.raises(ff_jax.InputError, match=r"Did you mean optimizer\.learning_rate"):
        ff_jax.write_report("sweep", x="optimizer.learning_rat")

    assert ff_jax.write_report(runs[0].workdir, runs[2].workdir) == Path("report/report.html")
