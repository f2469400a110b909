"""Each case of docs/run-folder.md, in one process."""

import errno
import fcntl
import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import own_parts
import pytest
from helpers import StopAfter, arrays, read_json, small, snapshot, untimed, write_idx

import ff_jax
from ff_jax import files
from ff_jax.runs.folder import RunFolder
from ff_jax.sweep.entry import Entry

pytestmark = pytest.mark.usefixtures("block_by_block")


def assert_same_run(run, unbroken):
    assert untimed(run.metrics) == untimed(unbroken.metrics)
    assert run.result["weights_sha256"] == unbroken.result["weights_sha256"]


def interrupt(config, calls, workdir="run"):
    with pytest.raises(ff_jax.Interrupted):
        ff_jax.train(config, workdir, monitor=StopAfter(calls))


def test_what_a_finished_folder_holds(unbroken):
    folder, result = unbroken.workdir, unbroken.result
    assert {path.name for path in folder.glob("[!.]*")} == {
        *("config.json", "metrics.jsonl", "result.json", "provenance.json"),
        *("model.npz", "checkpoint.msgpack", "curves.png"),
    }
    assert [row["epoch"] for row in unbroken.metrics] == [1, 2, 3, 4]
    assert np.all(np.diff([row["seconds"] for row in unbroken.metrics]) >= 0)
    assert result == unbroken.metrics[-1] | {"weights_sha256": unbroken.model.weights_sha256}
    assert result["test_error_percent"] < 40
    with np.load(folder / "model.npz", allow_pickle=False) as saved:
        assert saved["params/layer_0/kernel"].shape == (35, 37)
    (start,) = read_json(folder / "provenance.json")["starts"]
    assert {"versions", "devices", "threads", "batching"} <= start["environment"].keys()


def test_the_model_file_alone_gives_the_runs_error(unbroken):
    model = ff_jax.load(shutil.copy(unbroken.workdir / "model.npz", "copy.npz"))
    assert model.data_checksum == read_json(unbroken.workdir / "provenance.json")["data_checksum"]
    pixels, labels = arrays(test=301)[1]
    error = 100 * np.mean(model.predict(pixels) != labels)
    assert error == pytest.approx(unbroken.result["test_error_percent"])
    assert model.activities(pixels)["layer_0"].shape == (301, 37)
    with pytest.raises(ff_jax.InputError, match="0 to 255"):
        model.predict(pixels / 255)
    with pytest.raises(ff_jax.InputError, match="shape"):
        model.predict(pixels.transpose(0, 2, 1))


@pytest.mark.parametrize("calls", [1, 3, 8])
def test_a_resumed_run_is_bit_identical(source, unbroken, calls):
    interrupt(small(source), calls)
    epochs = ff_jax.load("run").epochs_trained
    assert epochs == calls / 3
    with Path("run/metrics.jsonl").open("a") as log:
        log.write('{"epoch": 99}\n{"epo')  # As if killed after the checkpoint, while logging.
    monitor = StopAfter()
    assert_same_run(ff_jax.train(small(source), "run", monitor=monitor), unbroken)
    assert monitor.notes[-1].startswith(f"Resuming from epoch {int(epochs)}")


def test_a_resumed_run_says_what_changed_around_it(source, monkeypatch):
    interrupt(small(source), 1)
    monkeypatch.setattr("ff_jax.runs.provenance.available_cores", lambda: 96)
    monitor = StopAfter()
    ff_jax.train(small(source), "run", monitor=monitor)
    assert "threads was" in monitor.notes[-1]


def test_a_keyboard_interrupt_saves(source, unbroken):
    class Impatient(ff_jax.Monitor):
        def rows(self, folder, rows):
            if rows[-1]["epoch"] >= 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ff_jax.train(small(source), "run", monitor=Impatient())
    assert ff_jax.load("run").epochs_trained > 0
    assert_same_run(ff_jax.train(small(source), "run"), unbroken)


def test_a_finished_run_is_left_alone_even_with_other_logging_or_moved_data(finished):
    before, monitor = snapshot(finished), StopAfter()
    moved = write_idx(Path("moved"), arrays(2103, 301), packed=True)
    ff_jax.train(small(moved, log__every=2, name="other"), finished, monitor=monitor)
    assert snapshot(finished) == before
    assert "earlier result" in monitor.notes[0]


def own_files(folder):
    return {path: kept for path, kept in snapshot(Path(folder)).items() if path.name[0] != "."}


@pytest.fixture(scope="module")
def two_epochs(source, tmp_path_factory):
    return ff_jax.train(small(source, epochs=2), tmp_path_factory.mktemp("two")).workdir


@pytest.mark.parametrize("has_checkpoint", [True, False])
def test_raising_the_epochs_keeps_the_finished_run_until_the_longer_one_ends(
    source, unbroken, two_epochs, has_checkpoint
):
    shutil.copytree(two_epochs, "run")
    if not has_checkpoint:
        Path("run/checkpoint.msgpack").unlink()
    before = own_files("run")
    interrupt(small(source), 1)
    assert before.items() < own_files("run").items()
    assert ff_jax.load("run").epochs_trained == 2
    assert ff_jax.load("run/extension").epochs_trained == pytest.approx(2 * has_checkpoint + 1 / 3)
    assert ff_jax.train(small(source, epochs=2), "run").result["epoch"] == 2
    assert ff_jax.Run(small(source), Path("run")).status == "pending"
    assert_same_run(ff_jax.train(small(source), "run"), unbroken)
    assert not Path("run/extension").exists()


def test_an_extension_that_diverges_leaves_the_finished_run():
    exploding = {"optimizer": ff_jax.SGD(30.0), "log.every": 1}
    result = ff_jax.train("xor", "run", overrides=exploding | {"epochs": 1}).result
    before = own_files("run")
    with pytest.raises(ff_jax.Diverged, match="keeps its earlier model and result"):
        ff_jax.train("xor", "run", overrides=exploding)
    assert before.items() < own_files("run").items()
    assert ff_jax.load("run").weights_sha256 == result["weights_sha256"]


@pytest.mark.parametrize(
    "dependent", [{"optimizer.schedule": "Cosine"}, {"stages": (("layer_0",), ("output",))}]
)
def test_raising_the_epochs_is_refused_if_something_depends_on_them(dependent):
    ff_jax.train("xor", "run", overrides=dependent | {"epochs": 2})
    with pytest.raises(ff_jax.InputError, match="epochs was 2, now 4, and a schedule"):
        ff_jax.train("xor", "run", overrides=dependent | {"epochs": 4})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "seed was 0, now 1"),
        ({"epochs": 3}, "epochs was 4, now 3"),
        ({"epochs": 5, "model__widths": (9,)}, r"widths was \(37,\), now \(9,\)"),
        ({"optimizer": ff_jax.SGD()}, "optimizer.type was Adam, now SGD. Use"),
        ({"data__source": "mnist"}, "another checksum"),
    ],
)
def test_another_run_is_refused_by_its_difference(source, finished, changes, message):
    before = snapshot(finished)
    with pytest.raises(ff_jax.InputError, match=message):
        ff_jax.train(small(source, **changes), finished)
    assert snapshot(finished) == before


@pytest.mark.slow
def test_an_edited_part_is_refused_but_a_new_comment_is_not(source, tmp_path, monkeypatch):
    code = """
import ff_jax
def helper(h):
    return abs(h).mean(-1)
class Mine(ff_jax.Goodness):
    def __call__(self, h):
        return helper(h)
"""
    monkeypatch.syspath_prepend(tmp_path)
    Path("edited.py").write_text(code)
    changes = {"rule__goodness__type": "edited:Mine", "epochs": 1}
    ff_jax.train(small(source, **changes), "run")

    Path("edited.py").write_text(code.replace("helper(h)\n", "helper(h)  # Why.\n"))
    importlib.reload(importlib.import_module("edited"))
    ff_jax.train(small(source, **changes), "run")

    Path("edited.py").write_text(code.replace("mean", "sum"))
    importlib.reload(importlib.import_module("edited"))
    with pytest.raises(ff_jax.InputError, match="source of edited:Mine has changed"):
        ff_jax.train(small(source, **changes), "run")


def test_a_folder_in_use_is_refused_and_a_stale_lock_is_not(source, unbroken):
    with RunFolder(Path("run")).locked(), pytest.raises(ff_jax.InputError, match="in use"):
        ff_jax.train(small(source), "run")
    Path("run/.ff_jax_lock").write_text("1\nanother-host\n")
    Path("run/.config.json.ff_jax_partial").write_text("{")
    Path("run/.model.npz.0123abcd.ff_jax_partial").write_text("PK")
    with files.replacing(Path("run/predictions.csv")):  # Another command's, still at work.
        assert_same_run(ff_jax.train(small(source), "run"), unbroken)
    assert [path.name for path in Path("run").glob(".*")] == [".ff_jax_lock"]


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_folder_with_no_flock_is_refused(monkeypatch, number):
    def flock(*_):
        raise OSError(number, "No locks")

    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.raises(ff_jax.InputError, match="run is on a file system with no flock"):
        ff_jax.train("xor", "run")
    with pytest.raises(ff_jax.InputError, match="sweep is on a file system with no flock"):
        ff_jax.train_many(["xor"], "sweep")


def test_two_writers_of_one_file_never_mix():
    with files.replacing(Path("out")) as first:
        first.write(b"1" * 10_000)
        with files.replacing(Path("out")) as second:
            second.write(b"2" * 30_000)
        assert Path("out").read_bytes() == b"2" * 30_000
        first.write(b"1" * 10_000)
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"out": b"1" * 20_000}


@pytest.mark.parametrize(
    "names", [["notes.txt"], ["config.json"], ["config.json", "provenance.json"]]
)
def test_a_folder_of_other_things_is_refused_untouched(source, names):
    Path("mine").mkdir()
    for name in names:
        Path("mine", name).write_text("{}")
    before = snapshot(Path("mine"))
    with pytest.raises(ff_jax.InputError, match="not a run folder"):
        ff_jax.train(small(source), "mine")
    assert snapshot(Path("mine")) == before


@pytest.mark.slow
@pytest.mark.parametrize("extends", [False, True])
def test_a_crash_at_any_write_leaves_a_folder_that_resumes(
    source, unbroken, two_epochs, monkeypatch, extends
):
    replace, budget = Path.replace, 0

    def crashing(path, target):
        nonlocal budget
        budget -= 1
        if budget == 0:
            raise OSError(28, "No space left on device")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", crashing)
    # Three files at the start and six at the end, and seven that an extension moves up.
    for write in range(1, 17 if extends else 10):
        budget, folder = write, Path(f"run{write}")
        if extends:
            shutil.copytree(two_epochs, folder)
        with pytest.raises(OSError, match="No space"):
            ff_jax.train(small(source), folder)
        if extends:
            assert ff_jax.load(folder).epochs_trained == (2 if write < 15 else 4)
            assert read_json(folder / "result.json")["epoch"] == 2
        assert_same_run(ff_jax.train(small(source), folder), unbroken)


def test_damage_anywhere_in_a_checkpoint_is_refused_and_nothing_is_overwritten(source):
    interrupt(small(source), 4)
    path = Path("run/checkpoint.msgpack")
    whole = path.read_bytes()
    zeroed = [whole[:at] + bytes(512) + whole[at + 512 :] for at in range(0, len(whole), 2000)]
    as_version_1 = whole.replace(b"format_version\x02", b"format_version\x01")
    for damaged in (*zeroed, as_version_1, whole[:-1] + bytes([whole[-1] ^ 1]), b"", b"\x80"):
        path.write_bytes(damaged)
        before = own_files("run")
        with pytest.raises(ff_jax.InputError, match=r"checkpoint\.msgpack is damaged"):
            ff_jax.train(small(source), "run")
        assert own_files("run") == before


def test_another_runs_checkpoint_is_refused(source, finished):
    interrupt(small(source, seed=1), 1)
    shutil.copy(finished / "checkpoint.msgpack", "run")
    with pytest.raises(ff_jax.InputError, match="of another run: seed was 0, now 1"):
        ff_jax.train(small(source, seed=1), "run")


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("metrics.jsonl", lambda text: text + "{}\n"),
        ("metrics.jsonl", lambda text: "[]\n" + text),
        ("metrics.jsonl", lambda text: text.replace('"epoch": 2', '"epoch": "2"')),
        ("metrics.jsonl", lambda text: text.replace('"test_error_percent"', '"x"', 1)),
        ("metrics.jsonl", lambda text: text[: text.index("\n") + 1]),
        ("metrics.jsonl", lambda text: ""),
        ("metrics.jsonl", lambda text: text.replace('"loss": ', '"loss": -', 1)),
        ("metrics.jsonl", lambda text: text[text.index("\n") + 1 :]),
        ("result.json", lambda text: "{}"),
        ("result.json", lambda text: json.dumps(json.loads(text) | {"loss": None})),
        ("config.json", lambda text: "{}"),
        ("config.json", lambda text: json.dumps(json.loads(text) | {"epochs": "4"})),
        ("provenance.json", lambda text: '{"format_version": 2}'),
        ("provenance.json", lambda text: json.dumps(json.loads(text) | {"starts": [{}]})),
        ("provenance.json", lambda text: json.dumps(json.loads(text) | {"format_version": "2"})),
    ],
)
def test_a_damaged_record_is_named(source, finished, name, damage):
    (finished / name).write_text(damage((finished / name).read_text()))
    before = snapshot(finished)
    for epochs in (4, 5):
        with pytest.raises(ff_jax.InputError, match=f"{name} is damaged"):
            ff_jax.train(small(source, epochs=epochs), finished)
    with pytest.raises(ff_jax.InputError, match=f"{name} is damaged"):
        ff_jax.write_report(finished)
    assert snapshot(finished) == before


def test_an_edited_config_does_not_pass_as_the_finished_runs(finished):
    files.write_json(finished / "config.json", read_json(finished / "config.json") | {"seed": 1})
    before, message = snapshot(finished), r"config\.json is not what .* seed was 0, now 1"
    with pytest.raises(ff_jax.InputError, match=message):
        ff_jax.train(finished / "config.json", finished)
    with pytest.raises(ff_jax.InputError, match=message):
        Entry.recorded(RunFolder(finished))
    assert snapshot(finished) == before


def test_a_finished_runs_damaged_model_is_named_and_can_be_written_again(
    source, finished, unbroken
):
    whole, monitor = (finished / "model.npz").read_bytes(), StopAfter()
    (finished / "model.npz").write_bytes(whole[:-3000] + bytes(512) + whole[-2488:])
    ff_jax.train(small(source), finished, monitor=monitor)
    assert "model.npz is lost or damaged" in monitor.notes[1]
    (finished / "result.json").unlink()
    run = ff_jax.train(small(source), finished)
    assert run.model.weights_sha256 == unbroken.result["weights_sha256"]


def test_an_unfinished_runs_log_is_rebuilt_from_its_checkpoint(source, unbroken):
    interrupt(small(source), 4)
    with Path("run/metrics.jsonl").open("a") as log:
        log.write("{}\n")
    monitor = StopAfter()
    assert_same_run(ff_jax.train(small(source), "run", monitor=monitor), unbroken)
    assert any("metrics.jsonl is damaged" in note for note in monitor.notes)


def test_a_newer_format_is_refused(source, finished):
    files.write_json(finished / "provenance.json", {"format_version": 3})
    with pytest.raises(ff_jax.InputError, match=r"format version 3.*Upgrade"):
        ff_jax.train(small(source), finished)


def test_damaged_files_get_a_short_error(source):
    interrupt(small(source), 1)
    for path in (Path("run/checkpoint.msgpack"), Path("run/model.npz")):
        path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ff_jax.InputError, match=r"checkpoint\.msgpack is damaged"):
        ff_jax.train(small(source), "run")
    with pytest.raises(ff_jax.InputError, match="not a whole ff_jax model"):
        ff_jax.load("run")


def test_a_pickle_in_a_model_file_is_not_loaded():
    class Planted:
        def __reduce__(self):
            return open, ("unpickled", "w")

    np.savez("model.npz", description=np.array(Planted(), dtype=object))
    with pytest.raises(ff_jax.InputError):
        ff_jax.load("model.npz")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("overrides", "what"),
    [
        ({"optimizer": ff_jax.SGD(30.0)}, "a loss"),
        ({"rule": own_parts.Steep()}, "the optimiser state"),
    ],
)
def test_divergence_stops_the_run_and_keeps_finite_weights(overrides, what):
    with pytest.raises(ff_jax.Diverged, match=what):
        ff_jax.train("xor", "run", overrides=overrides)
    assert not Path("run/result.json").exists()
    with np.load("run/model.npz") as saved:
        assert all(np.isfinite(saved[name]).all() for name in saved if name != "description")
