import csv
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import arrays, command, finish, flowers, start, write_images, write_table
from PIL import Image

import ff_jax
from ff_jax.files import spreadsheet_text
from ff_jax.predict import reading, tables

PIXELS, LABELS = arrays(test=301)[1]


@pytest.fixture(scope="module")
def table_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    table = write_table(folder / "flowers.csv", flowers(names=("=cmd()", "-1", "007"), spread=2))
    overrides = {"data.source": table, "model.widths": 20, "epochs": 2}
    return ff_jax.train("ff_fast", folder / "run", overrides=overrides)


def predicted(model, source, **options):
    text = io.StringIO()
    given = reading.read_inputs(model, str(source), **options)
    outcome = tables.write_predictions(model, given, text)
    return list(csv.DictReader(io.StringIO(text.getvalue()))), outcome


@pytest.mark.slow
def test_the_command_needs_only_the_model_file_and_gives_the_runs_error(unbroken, source):
    shutil.copy(unbroken.workdir / "model.npz", "alone.npz")
    arguments = ["--model=alone.npz", f"--input={source}", "--output=out.csv"]
    output = command(*arguments, module="predict")
    assert f"Error: {unbroken.result['test_error_percent']:.2f}%" in output
    with Path("out.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["row", "prediction", "label", "score_0", "score_1", "score_2"]
    assert [int(row["prediction"]) for row in rows] == unbroken.model.predict(PIXELS).tolist()
    assert np.float32(rows[-1]["score_2"]) == unbroken.model.scores(PIXELS)[-1, 2]

    Path("out.csv").write_text("my,own\ndata,here\n")
    assert "holds no predictions" in command(*arguments, module="predict", status=2)
    assert Path("out.csv").read_text() == "my,own\ndata,here\n"


@pytest.mark.slow
def test_two_commands_with_one_output_leave_one_whole_table(unbroken):
    counts = 30_000, 30_001
    for count in counts:
        np.savez(f"{count}.npz", x=np.resize(PIXELS, (count, 7, 5)))
    arguments = f"--model={unbroken.workdir}", "--output=out.csv"
    for process in [start(*arguments, f"--input={n}.npz", module="predict") for n in counts]:
        finish(process)
    rows = np.loadtxt("out.csv", delimiter=",", skiprows=1)[:, 0].tolist()
    assert rows in [list(range(1, count + 1)) for count in counts]


def test_every_form_of_input_gives_the_same_predictions(unbroken):
    model, pixels = unbroken.model, PIXELS[:12]
    np.savez("bare.npz", x=pixels)
    write_table("bare.csv", [[f"pixel{i}" for i in range(35)], *pixels.reshape(12, -1)])
    write_images("loose", np.repeat(pixels[..., None], 3, -1), [""] * 12)
    for source in ("bare.npz", "bare.csv", "loose"):
        rows, outcome = predicted(model, source)
        assert [int(row["prediction"]) for row in rows] == model.predict(pixels).tolist()
        assert outcome == "Predicted 12 example(s)."
    assert predicted(model, "loose/0003.png")[0] == rows[3:4]
    write_images("sorted", pixels, LABELS[:12])
    assert f"Error: {model.error(pixels, LABELS[:12]):.2f}%" in predicted(model, "sorted")[1]


def test_an_image_of_another_size_is_resized_only_on_request(unbroken):
    Image.fromarray(PIXELS[0]).resize((50, 70)).save("=big.png")
    with pytest.raises(ff_jax.InputError, match="--resize"):
        predicted(unbroken.model, "=big.png")
    assert predicted(unbroken.model, "=big.png", resize=True)[0][0]["file"] == "'=big.png"


def test_columns_are_matched_by_name_and_class_names_stay_text(table_run):
    rows, _ = predicted(table_run.model, table_run.config.data.source)
    assert {row["prediction"] for row in rows} == {"'=cmd()", "-1", "007"}
    lines = [f"{mass};x;{length};{width}" for length, width, mass, _ in flowers(spread=2)]
    Path("other.csv").write_text("\ufeffA title\n\n" + "\r\n".join([lines[0].upper(), *lines[1:]]))
    unlabelled = [{name: v for name, v in row.items() if name != "label"} for row in rows]
    assert predicted(table_run.model, "other.csv")[0] == unlabelled
    write_table("short.csv", [row[1:] for row in flowers()])
    with pytest.raises(ff_jax.InputError, match="no columns named length"):
        predicted(table_run.model, "short.csv")


def test_a_held_out_test_part_can_be_cut_again(table_run):
    given = reading.read_split(table_run.model, table_run.config.data.source, "test")
    outcome = tables.write_predictions(table_run.model, given, io.StringIO())
    assert table_run.result["test_error_percent"] > 0
    assert f"30 example(s). Error: {table_run.result['test_error_percent']:.2f}%" in outcome


@pytest.mark.slow
def test_real_outputs_and_their_error():
    x = np.linspace(0, 1, 50)[:, None]
    np.savez("line.npz", x_train=x, y_train=3 * x, x_test=x[::5], y_test=3 * x[::5])
    run = ff_jax.train("xor", overrides={"data.source": "line.npz", "epochs": 3})
    rows, outcome = predicted(run.model, "line.npz")
    np.testing.assert_allclose(
        [float(r["prediction"]) for r in rows], run.model.predict(x[::5])[:, 0], 1e-6
    )
    assert float(outcome.split()[-1][:-1]) == pytest.approx(
        run.result["test_mean_squared_error"], 1e-4
    )


def test_only_formulas_are_escaped():
    formulas, others = ["=1", "+A1", "-1+2", "@x", " =1", "\t1"], ["-1", "+2.5", "-", "a=b", "'x"]
    assert [spreadsheet_text(text) for text in formulas] == [f"'{text}" for text in formulas]
    assert [spreadsheet_text(text) for text in others] == others
