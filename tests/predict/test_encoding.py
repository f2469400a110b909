"""Every way into a model goes through its own encoder."""

import importlib
import shutil
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import command, flowers, images, write_images, write_table

import ff_jax
from ff_jax.data import given
from ff_jax.predict import reading
from ff_jax.runs import model_file

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PIXELS, LABELS = images(90)
PIXELS[:, [0, -1]] = PIXELS[:, :, [0, -1]] = 0


def untrained(data=None, **fields):
    """A saved and loaded model with its first weights, and its data set."""
    overrides = {f"data.{name}": value for name, value in fields.items()}
    config = ff_jax.resolve("backprop", {**overrides, "model.widths": 5})
    dataset = ff_jax.load_dataset(config, data)
    saved = model_file.SavedModel(config, ff_jax.init_state(config, dataset), 0, dataset.checksum)
    model_file.write(Path("model.npz"), saved, dataset.task)
    return ff_jax.load("model.npz"), dataset


def mixed_frame():
    frame = pd.DataFrame(flowers((3, 1, 2))[1:], columns=flowers()[0])
    frame["colour"] = pd.Categorical(["red", "blue", "red", None, "green"] * 30)
    frame["time"] = 1_700_000_000 + np.arange(150) * 7 % 60
    frame.loc[4, "mass"] = np.nan
    return frame


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    mixed_frame().to_csv(folder / "a.csv", index=False)
    overrides = {"data.source": folder / "a.csv", "data.validation": 20, "epochs": 1}
    return ff_jax.train(
        "backprop",
        folder / "run",
        overrides=overrides | {"model.widths": 5, "min_epoch_examples": 1},
    )


def test_a_table_gives_the_same_scores_in_every_form(run):
    model, frame = run.model, mixed_frame()
    expected = model.scores(reading.read_inputs(model, run.config.data.source).inputs)
    features = frame.drop(columns="label")
    for form in (frame, frame.iloc[:, ::-1], features.to_numpy(), features.to_numpy().tolist()):
        np.testing.assert_array_equal(model.scores(form), expected)
    wrong = 100 * np.mean(model.predict(frame) != frame["label"])
    assert (
        0 < wrong == model.error(frame, frame["label"]) == model.error(frame, frame["label"] * 1.0)
    )
    with pytest.raises(ff_jax.InputError, match="no columns named mass"):
        model.predict(frame.drop(columns="mass"))


def test_a_data_sets_own_arrays_give_the_runs_error_and_train_a_step(run):
    dataset = ff_jax.load_dataset(run.config)
    assert run.model.task.classes == (1, 2, 3)
    for split in ("test", "validation"):
        error = run.model.error(*dataset.splits[split].take(slice(None, None, -1)))
        assert 0 < error == pytest.approx(run.result[f"{split}_error_percent"])
    with pytest.raises(ff_jax.InputError, match="label 0 is none of this model's classes"):
        run.model.error(dataset.test.inputs, dataset.test.targets.tolist())
    state, batch = ff_jax.init_state(run.config, dataset), dataset.train.take(slice(8))
    marked, plain = (
        ff_jax.step(state, each, jax.random.key(0))[1]["loss"]
        for each in (batch, jax.tree.map(np.asarray, batch))
    )
    assert marked == plain


def test_arrays_encoded_for_other_columns_are_refused(run):
    other = ff_jax.load_dataset(run.config, mixed_frame().iloc[:, ::-1])
    with pytest.raises(ff_jax.InputError, match="encoded for other columns"):
        run.model.error(*other.test)


@pytest.mark.parametrize("classes", [("a", "b", "c"), (1, 2, 3), ("1", "10", "2"), (False, True)])
def test_labels_are_the_users_or_a_data_sets(classes):
    places = LABELS % len(classes)
    labels = np.array(classes)[places]
    dataset = ff_jax.load_dataset(ff_jax.Config(), ((PIXELS, labels), (PIXELS, labels)))
    for form in (labels, labels.tolist(), labels[:, None], dataset.test.targets):
        np.testing.assert_array_equal(given.targets(dataset.task.encoder, form), places)


def test_a_model_trained_on_a_data_frame_matches_columns_by_name():
    frame = mixed_frame()[["length", "width"]]
    model, _ = untrained((frame, mixed_frame()["label"]))
    np.testing.assert_array_equal(
        model.scores(frame[["width", "length"]]), model.scores(frame.values)
    )
    with pytest.warns(UserWarning, match="length is near .*Check the units"):
        model.scores(frame * [1000, 1])
    with pytest.warns(UserWarning, match="1 label.s. are new"):
        model.error(frame[:2], [1, 7])


def test_a_model_of_a_table_with_no_header_takes_it_with_or_without_labels():
    rows = [[row[3], *row[:3]] for row in flowers()[1:]]
    model, _ = untrained(source=write_table("a.csv", rows), label_column=0)
    labelled = reading.read_inputs(model, "a.csv")
    bare = reading.read_inputs(model, str(write_table("b.csv", [rows[0][1:]])))
    assert (labelled.targets[0], bare.targets) == ("rose", None)
    assert (
        bare.inputs.tolist() == labelled.inputs[:1].tolist() == [np.float32(rows[0][1:]).tolist()]
    )


def test_channels_come_in_either_order():
    colour, labels = images(30, shape=(8, 6, 3))
    planes = colour.transpose(0, 3, 1, 2)
    encoder = ff_jax.load_dataset(ff_jax.Config(), (planes, labels)).task.encoder
    for form in (planes, colour, planes.reshape(30, -1), encoder.marked(colour.reshape(30, -1))):
        np.testing.assert_array_equal(given.inputs(encoder, form)[0], colour)


@pytest.mark.parametrize(("trained", "other"), [(1.0, 1 / 255), (1 / 255, 1.0)])
def test_pixels_on_the_wrong_scale_are_refused(trained, other):
    rows = PIXELS.reshape(90, -1)
    encoder = ff_jax.load_dataset(ff_jax.Config(), (rows * trained, LABELS)).task.encoder
    assert given.inputs(encoder, rows * trained)[1] == []
    with pytest.raises(ff_jax.InputError, match="Scale them alike"):
        given.inputs(encoder, rows * other)


def test_inverted_images_are_said_to_be_unlike_the_training_data():
    model, _ = untrained((PIXELS, LABELS))
    write_images("same", PIXELS[:5], LABELS[:5])
    write_images("inverted", 255 - PIXELS[:5], LABELS[:5])
    assert not reading.read_inputs(model, "same").notes
    (note,) = reading.read_inputs(model, "inverted").notes
    assert "unlike the training data: their background is lighter, at 255 against 0 to 0" in note
    with pytest.warns(UserWarning, match="inverted"):
        model.predict(255 - PIXELS[:1])


def test_of_training_and_validation_parts_prediction_takes_validation_and_says_so():
    write_images("set/train", PIXELS, LABELS)
    write_images("set/val", PIXELS[:6], LABELS[:6])
    model, dataset = untrained(source="set")
    found = reading.read_inputs(model, "set")
    assert (len(found.inputs), found.notes) == (
        6,
        ["set has no test part, so this is its validation part."],
    )
    np.testing.assert_array_equal(
        reading.read_split(model, "set", "test").inputs, dataset.test.inputs
    )


@pytest.mark.parametrize("change", [lambda f: f[::-1], lambda f: f[1:], lambda f: f.assign(mass=1)])
def test_a_split_of_changed_rows_is_refused(run, change):
    mixed_frame().to_csv("same.csv", sep=";")
    assert len(reading.read_split(run.model, "same.csv", "test").inputs) == 30
    change(mixed_frame()).to_csv("changed.csv", index=False)
    for split in ("train", "validation", "test"):
        with pytest.raises(ff_jax.InputError, match="The data has changed"):
            reading.read_split(run.model, "changed.csv", split)


def test_any_damage_to_a_model_file_is_named_or_harmless(run):
    whole = (run.workdir / "model.npz").read_bytes()
    for start in range(0, len(whole), 397):
        Path("model.npz").write_bytes(
            (whole[:start] + bytes(512) + whole[start + 512 :])[: len(whole)]
        )
        with pytest.raises(ff_jax.InputError, match=r"model\.npz is damaged"):
            ff_jax.load("model.npz")


@pytest.mark.slow
def test_a_part_that_was_edited_since_training_is_refused(monkeypatch):
    def define(power):
        Path("mine.py").write_text(
            "import ff_jax\nclass Power(ff_jax.Goodness):\n"
            f"    def __call__(self, h): return (h ** {power}).mean(-1)\n"
        )
        sys.modules.pop("mine", None)
        return importlib.import_module("mine").Power()

    monkeypatch.syspath_prepend(Path.cwd())
    overrides = {"rule.goodness": define(2), "epochs": 1, "model.widths": 4}
    run = ff_jax.train("ff", "run", overrides=overrides, data=(PIXELS, LABELS))
    shutil.copy("run/model.npz", "alone.npz")
    assert run.model.predict(PIXELS).shape == (90,)
    define(4.0)
    for use, path in ((ff_jax.load, "alone.npz"), (ff_jax.write_report, "run")):
        with pytest.raises(ff_jax.InputError, match="source of mine:Power has changed"):
            use(path)


@pytest.mark.slow
def test_the_command_expands_home_and_refuses_a_url(run):
    home = {"module": "predict", "env": {"HOME": str(run.workdir.parent)}}
    output = command("--model=~/run", "--input=~/a.csv", "--output=~/p.csv", **home)
    assert "31 gap(s)" in output
    assert "add --split=test" in output
    assert len((run.workdir.parent / "p.csv").read_text().splitlines()) == 151
    arguments = "--model=~/run", "--input=~/a.csv", "--output=gs://bucket/p.csv"
    assert "is a URL" in command(*arguments, status=2, **home)
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_a_report_draws_an_encoded_table(run):
    assert "Confusion matrix" in ff_jax.write_report(run.workdir, output="report").read_text()
