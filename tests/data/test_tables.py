"""Tables as people publish them: identifiers, text, gaps, times, and no header."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import flowers, write_table

import ff_jax

HEADER, *ROWS = flowers()
COUNT = np.arange(150)


def load(rows, **fields):
    source = str(write_table("table.csv", rows))
    return ff_jax.load_dataset(ff_jax.Config(data=ff_jax.Data(source, **fields)))


def with_column(name, values, place=0):
    table = zip([HEADER, *ROWS], [name, *values], strict=True)
    return [[*row[:place], value, *row[place:]] for row, value in table]


def every_input(dataset):
    return np.concatenate([split.inputs for split in dataset.splits.values()])


@pytest.mark.parametrize(
    ("name", "values", "place"),
    [
        ("Id", COUNT + 1, 0),
        ("Unnamed: 0", COUNT % 100, 0),
        ("PassengerId", COUNT * 7 + 900_000_001, 2),
        ("sample_id", [f"S-{i}" for i in COUNT], 4),
        ("n", COUNT[::-1], 1),
        ("Zeile", COUNT + 1001, 0),
        ("image", COUNT + 1001, 2),
        ("passenger", COUNT * 3 // 2, 0),
        ("rownames", COUNT * 10, 0),
        ("CUSTOMERID", COUNT * 3 + 100, 0),
    ],
)
def test_a_column_that_only_identifies_rows_is_no_feature(name, values, place):
    dataset = load(with_column(name, values, place))
    assert dataset.checksum == load(flowers()).checksum
    assert f"column {name}, which only identifies rows" in dataset.description[2]
    assert dataset.misread_in_version_1 == (f"it took the column {name} for a feature",)


@pytest.mark.parametrize(
    ("name", "values", "fields"),
    [
        ("year", COUNT + 1850, {}),
        ("timestep", COUNT, {}),
        ("price", COUNT * 7, {}),
        ("store_id", COUNT % 12, {}),
        ("n", COUNT, {"keep_columns": ("n",)}),
    ],
)
def test_other_whole_numbers_stay_features(name, values, fields):
    dataset = load(with_column(name, values), **fields)
    assert sorted(every_input(dataset)[:, 0]) == sorted(values)
    assert not dataset.misread_in_version_1


@pytest.mark.parametrize(
    ("header", "label"),
    [
        ("class,a,b,c", "class"),
        ("a,b,c,Y", "Y"),
        ("id,y,a,b", "y"),
        ("a,target,b,c", "target"),
        ("a,Class,b,label", "label"),
        ("a,Class,b,c", None),
        ("x,y,z,activity", None),
        ("x,class,z,y", None),
    ],
)
def test_class_and_y_are_guessed_only_at_an_end(header, label):
    rows = [header.split(","), *([i % 2, i % 3, i % 4, i % 5] for i in range(60))]
    if label:
        assert load(rows).task.encoder.label_columns == (label,)
    else:
        with pytest.raises(ff_jax.InputError, match=r"Set data\.label_column"):
            load(rows)


@pytest.mark.parametrize("separator", [";", ","])
@pytest.mark.parametrize("cells", [["1.133", "997"] * 5, ["997"] * 60 + ["2.000", "1.133"]])
def test_a_point_that_may_mark_thousands_is_refused(cells, separator):
    rows = [f"{cell}{separator}{i % 2}" for i, cell in enumerate(cells)]
    with pytest.raises(ff_jax.InputError, match="beside 997, so its point may mark thousands"):
        load([[f"price{separator}label"], *zip(rows)])


def test_a_comma_that_may_mark_thousands_is_refused():
    Path("a.csv").write_text("price;label\n" + "1,133;0\n997;1\n" * 5)
    with pytest.raises(ff_jax.InputError, match="beside 997, so its comma may mark thousands"):
        ff_jax.load_dataset(ff_jax.Config(data=ff_jax.Data("a.csv")))


def test_three_decimals_are_decimals():
    dataset = load([["a", "label"], *([f"{100 + i / 8:.3f}", i % 2] for i in range(40))])
    assert sorted(every_input(dataset)[:, 0]) == [100 + i / 8 for i in range(40)]


@pytest.mark.parametrize(("start", "step"), [(1_700_000_000, 1), (1.7e12, 5), (48.1, 2**-22)])
def test_close_large_values_stay_distinct(start, step):
    times = start + step * COUNT
    for dataset in (
        load(with_column("time", times)),
        ff_jax.load_dataset(ff_jax.Config(), (times, COUNT % 2)),
    ):
        np.testing.assert_allclose(sorted(every_input(dataset)[:, 0]), step * COUNT, 1e-6)
        assert dataset.misread_in_version_1


@pytest.mark.parametrize(
    ("form", "step"),
    [("%Y-%m-%d", 86_400), ("%Y-%m-%d %H:%M:%S", 1), ("%Y-%m-%dT%H:%M:%S.%f+02:00", 0.5)],
)
def test_dates_and_times_are_seconds(form, step):
    times = pd.Timestamp("2023-11-14") + pd.to_timedelta(step * (COUNT % 60), "s")
    frame = pd.DataFrame(ROWS, columns=HEADER)
    for dataset in (
        load(with_column("when", times.strftime(form), 3)),
        ff_jax.load_dataset(ff_jax.Config(), frame.assign(when=times)),
        ff_jax.load_dataset(ff_jax.Config(), frame.assign(when=times.tz_localize("UTC"))),
    ):
        assert np.diff(np.unique(every_input(dataset)[:, 3])).tolist() == [step] * 59
    with pytest.raises(ff_jax.InputError, match=r"column when, is not all dates.*2023-02-30"):
        load(with_column("when", [*times.strftime("%Y-%m-%d")[1:], "2023-02-30"]))


@pytest.mark.parametrize(
    ("name", "labels", "classes"),
    [
        ("target", 18 + np.arange(600) % 72, None),
        ("target", np.arange(600) ** 0.5 // 1, None),
        ("label", 5 * (np.arange(600) % 30), None),
        ("target", 18 + np.arange(600) % 15, None),
        ("class", 18 + np.arange(600) % 15, 15),
        ("target", np.arange(600) % 26, 26),
        ("label", np.arange(600) ** 0.5 // 1, 25),
    ],
)
def test_many_whole_numbers_are_classes_only_if_they_look_numbered(name, labels, classes):
    rows = [["a", name], *zip(np.arange(600) / 2, labels.astype(int), strict=True)]
    if classes:
        assert load(rows).task.outputs == classes
        return
    with pytest.raises(ff_jax.InputError, match=r"data\.targets=real"):
        load(rows)
    assert load(rows, targets="real").task.classes is None
    assert load(rows, targets="classes").task.outputs == len(set(labels))


def test_a_table_with_no_header_takes_its_label_by_position():
    expected = load(flowers()).checksum
    assert load(ROWS, label_column=-1).checksum == load(ROWS, label_column=3).checksum == expected
    assert load([[row[3], *row[:3]] for row in ROWS], label_column=0).checksum == expected
    assert (
        load(with_column("", COUNT * 2)[1:], label_column=-1, ignore_columns=(0,)).checksum
        == expected
    )
    assert load(flowers(), label_column=-1).checksum == expected
    assert ff_jax.resolve("ff", {"data.label_column": -1}).data.label_column == -1


@pytest.mark.parametrize(
    "rows",
    [
        [["uv"[i % 2], "w", i / 2, "ab"[i % 2]] for i in range(30)],
        [["yn"[i % 2], "yn"[i % 3 % 2], "pqrst"[i % 5], "ab"[i % 2]] for i in range(30)],
        [
            ["rare", "odd", "once", "a"],
            *(["uv"[i % 2], i % 7 * "w", "x", "ab"[i % 2]] for i in range(29)),
        ],
        [["", "", 1.5, "a"], *([i / 2, i / 4, i / 8, "ab"[i % 2]] for i in range(29))],
    ],
)
def test_the_first_row_of_data_is_never_taken_for_a_header(rows):
    with pytest.raises(ff_jax.InputError, match=r"data\.label_column to a position"):
        load(rows)
    assert sum(load(rows, label_column=-1).sizes.values()) == 30
    assert sum(load([["p", "q", "r", "s"], *rows], label_column="s").sizes.values()) == 30


def test_a_position_that_is_another_columns_name_is_refused():
    rows = [["kind", 0, 1, 2], *([row[3], *row[:3]] for row in ROWS)]
    with pytest.raises(ff_jax.InputError, match="both a position and"):
        load(rows, label_column=0)


def test_text_is_one_hot_and_a_new_value_is_all_zeros():
    write_table("test.csv", [["colour", *HEADER], ["red", *ROWS[0]], ["teal", *ROWS[1]]])
    dataset = load(with_column("colour", ["red", "blue", "007"] * 50), test_source="test.csv")
    assert dataset.task.features[:4] == ("colour=007", "colour=blue", "colour=red", "length")
    assert dataset.train.inputs[:3, :3].tolist() == [[0, 0, 1], [0, 1, 0], [1, 0, 0]]
    assert dataset.test.inputs[:, :3].tolist() == [[0, 0, 1], [0, 0, 0]]
    assert "are all zeros: colour=teal." in dataset.notes[0]
    doors = load(with_column("doors", ["2", "4", "5more"] * 50))
    assert doors.task.features[:3] == ("doors=2", "doors=4", "doors=5more")
    assert "Red and red are two" in load(with_column("c", ["Red", "red"] * 75)).notes[-1]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"Mr {i}" for i in COUNT], r"free text in column note.*data\.ignore_columns"),
        (["$5", "$10", "$15"] * 50, r"column note, holds '\$5'"),
        (["1", "2"] * 74 + ["2", "2 cm"], "line 151, column note, holds '2 cm'"),
        ([i / 2 if i % 3 == 0 else "unknown" for i in COUNT], "line 3, column note, holds 'unk"),
        (["0 255 0 255", "0 0 0 0"] * 75, "column note, holds many numbers in one cell"),
    ],
)
def test_text_that_is_no_category_is_refused_by_name(values, message):
    with pytest.raises(ff_jax.InputError, match=message):
        load(with_column("note", values))


@pytest.mark.parametrize("gap", ["", "NA", "?", " ?", "NaN", "-"])
def test_gaps_are_filled_from_the_training_part_and_counted(gap):
    write_table("test.csv", [["a", "kind", "label"], [gap, "u", 0], [900, "", 1]])
    rows = [["a", "kind", "label"], [1, "v", 0], [gap, "v", 1], [5, "u", 0], [6, "NA", 1]]
    dataset = load(rows, test_source="test.csv")
    assert dataset.train.inputs.tolist() == [[1, 0, 1], [4, 0, 1], [5, 1, 0], [6, 0, 1]]
    assert dataset.test.inputs.tolist() == [[4, 1, 0], [900, 0, 1]]
    assert dataset.notes[0].startswith("2 gap(s) in")


def test_held_out_rows_do_not_touch_the_fill():
    dataset = load(with_column("a", np.where(COUNT % 3, COUNT**2 / 4, np.nan)))
    values = dataset.train.inputs[:, 0]
    assert values[dataset.train.targets == 2][0] == pytest.approx(values.mean())


def test_a_data_frame_is_the_same_table():
    rows = with_column("colour", ["red", "blue", "NA"] * 50)
    rows = [[*row, flag] for row, flag in zip(rows, ["ripe", *(COUNT % 2 == 0)], strict=True)]
    expected = load(rows)
    frame = pd.read_csv("table.csv").astype({"colour": "category", "mass": "Float64"})
    for data in (frame, (frame.drop(columns="label"), frame["label"])):
        dataset = ff_jax.load_dataset(ff_jax.Config(), data)
        assert (dataset.checksum, dataset.description) == (expected.checksum, expected.description)
    with pytest.raises(ff_jax.InputError, match="row 2"):
        ff_jax.load_dataset(ff_jax.Config(), (frame[["mass"]], frame["colour"].astype("string")))


def test_free_text_is_refused_where_the_labels_come_apart():
    frame = pd.DataFrame({"mass": COUNT / 2, "name": [f"Mr {i}" for i in COUNT]})
    with pytest.raises(ff_jax.InputError, match="free text in column name"):
        ff_jax.load_dataset(ff_jax.Config(), (frame, COUNT % 2))


def test_the_description_says_what_the_data_was_taken_to_be():
    assert load([["A title"], *with_column("", COUNT)], validation=20).description == (
        "Data: 100 train, 20 validation, 30 test examples, each 3 feature(s): length, width, mass.",
        "Label: column label, 3 classes: iris, lily, rose.",
        "Skipped: line 1 of table.csv, above the data; column 0, which has no name.",
    )


def test_home_is_expanded_and_a_url_is_refused(monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    expected = load(flowers()).checksum
    config = ff_jax.Config(data=ff_jax.Data("~/table.csv"))
    assert ff_jax.load_dataset(config).checksum == expected
    with pytest.raises(ff_jax.InputError, match="is a URL"):
        load(flowers(), test_source="gs://bucket/test.csv")


def test_what_may_be_a_slip_is_pointed_out():
    assert len(load(flowers()).notes) == 1
    assert "Column code counts up" in load(with_column("code", COUNT**2)).notes[-1]
    arrays = np.column_stack([COUNT % 7, COUNT]), COUNT // 50
    assert "Column 1 counts up" in ff_jax.load_dataset(ff_jax.Config(), arrays).notes[-1]
    assert "Total has only one example" in load([*flowers(), [9, 9, 9, "Total"]]).notes[-1]


def test_a_label_left_among_the_features_is_refused():
    frame = pd.DataFrame(ROWS, columns=HEADER)
    with pytest.raises(ff_jax.InputError, match="Drop column label"):
        ff_jax.load_dataset(ff_jax.Config(), (frame, frame["label"]))
    derived = ff_jax.load_dataset(ff_jax.Config(), (frame[["mass", "width"]], frame["mass"] > 0))
    assert derived.task.features == ("mass", "width")
