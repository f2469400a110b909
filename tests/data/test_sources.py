"""Each form of data gives the same examples, and bad data gets an error that places the fault."""

from pathlib import Path

import numpy as np
import pytest
from helpers import arrays, flowers, images, write_images, write_table
from PIL import Image

import ff_jax
from ff_jax.data.readers import image_files

(X, Y), (X_TEST, Y_TEST) = DATA = arrays(60, 21)


def load(source, data=None, **fields):
    return ff_jax.load_dataset(ff_jax.Config(data=ff_jax.Data(str(source), **fields)), data)


def pixel_table(path, x, y):
    header = ["label", *(f"pixel{i}" for i in range(x[0].size))]
    return write_table(path, [header, *np.column_stack([y, x.reshape(len(x), -1)])])


def test_npz_tables_and_arrays_hold_the_same_examples():
    np.savez("plain.npz", x_train=X, y_train=Y, x_test=X_TEST, y_test=Y_TEST)
    np.savez(
        "keras.npz",
        X_train=X * 1.0,
        Y_train=np.eye(3)[Y],
        X_test=X_TEST * 1.0,
        Y_test=np.eye(3)[Y_TEST],
    )
    np.savez("more.npz", x=X_TEST, y=Y_TEST[:, None] * 1.0)
    tables = {
        "source": pixel_table("a.csv", X, Y),
        "test_source": str(pixel_table("b.csv", X_TEST, Y_TEST)),
    }
    expected = load("arrays", DATA).checksum
    assert load("plain.npz").checksum == load("keras.npz").checksum == expected
    assert load("arrays", (X, Y), test_source="more.npz").checksum == expected
    assert load(**tables, image_shape=(7, 5)).checksum == expected


def test_an_image_folder_with_parts_colour_and_stray_files():
    colour = np.stack([X, 255 - X, X // 2], -1)
    names = np.array(["cat", "dog", "émeu"])
    write_images("set/Train", colour, names[Y])
    write_images("set/val", colour[:9], names[Y[:9]])
    write_images("set/test", X_TEST, names[Y_TEST])  # Grey.
    for stray in (
        "set/.DS_Store",
        "set/Train/cat/._0.png",
        "set/Train/Thumbs.db",
        "set/Train/.git/a.png",
    ):
        Path(stray).parent.mkdir(exist_ok=True)
        Path(stray).write_text("not an image")
    dataset = load("set")
    assert dataset.task.classes == ("cat", "dog", "émeu")
    assert dataset.sizes == {"train": 60, "validation": 9, "test": 21}
    np.testing.assert_array_equal(dataset.train.inputs, colour[np.argsort(Y, kind="stable")])
    np.testing.assert_allclose(dataset.task.mean, colour.mean((0, 1, 2)), rtol=1e-6)
    assert dataset.test.inputs.shape == (21, 7, 5, 3)


def test_images_are_decoded_once_until_a_file_changes(monkeypatch):
    write_images("set", X, Y)
    first = load("set").checksum
    with monkeypatch.context() as patch:
        patch.setattr(image_files, "_decode", None)
        assert load("set").checksum == first
    Image.fromarray(255 - X[0]).save(next(Path("set/0").iterdir()))
    assert load("set").checksum != first


def test_images_of_other_sizes_need_a_resize_and_a_broken_one_is_named():
    write_images("set", X, Y)
    Image.new("L", (30, 20)).save("set/1/big.JPG")
    with pytest.raises(ff_jax.InputError, match=r"big\.JPG.*data\.resize"):
        load("set")
    assert load("set", resize=(8, 6)).task.input_shape == (8, 6, 1)
    Path("set/1/big.JPG").write_bytes(Path("set/1/big.JPG").read_bytes()[:100])
    with pytest.raises(ff_jax.InputError, match=r"big\.JPG is not a readable image"):
        load("set", resize=(8, 6))


def test_transparent_sixteen_bit_and_rotated_images():
    def decoded(image, **options):
        image.save("one.png", **options)
        return image_files.decode([Path("one.png")], None)[0]

    assert decoded(Image.new("RGBA", (1, 1), (0, 0, 0, 0))).ravel().tolist() == [255] * 3
    assert decoded(Image.fromarray(np.array([[32768]], np.uint16))).item() == 32768
    sideways = Image.Exif()
    sideways[0x0112] = 6
    np.testing.assert_array_equal(
        decoded(Image.fromarray(X[0]), exif=sideways)[..., 0], np.rot90(X[0], -1)
    )


def test_a_missing_test_part_is_held_out_by_class():
    labels = np.repeat([1, 2, 3], [100, 50, 1])
    dataset = load("arrays", (np.arange(151.0), labels))
    assert dataset.task.classes == (1, 2, 3)
    assert np.bincount(dataset.test.targets).tolist() == [20, 10]
    assert sorted([*dataset.train.inputs, *dataset.test.inputs]) == list(range(151))
    assert dataset.task.mean == pytest.approx(dataset.train.inputs.mean())
    assert "30 examples are held out" in dataset.notes[0]


@pytest.mark.parametrize("seed", [0, 1, 42])
def test_splits_are_random_for_data_that_was_shuffled_with_a_common_seed(seed):
    data = np.random.RandomState(seed).permutation(1000).astype(float), np.arange(1000) % 2
    for dataset in (load("arrays", data), load("arrays", (data, data), validation=200)):
        assert all(250 < split.inputs.std() < 330 for split in dataset.splits.values())


SAVED_AS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "windows": lambda text: text.replace("\n", "\r\n"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,,\n  \n", 3),
    "title": lambda text: "Flowers, 2019\n\n" + text,
    "padded title": lambda text: "Flowers,,,\nMeasured in cm,,,\n,,,\n" + text,
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: '"' + text.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "capitals": lambda text: text.replace("label", "LABEL"),
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "aligned by spaces": lambda text: "  " + text.replace(",", "   ").replace("\n", " \n "),
    "one space": lambda text: text.replace(",", " "),
    "numpy's header": lambda text: "# " + text.replace(",", " "),
    "units": lambda text: text.replace("\n", "\ncm,cm,kg,\n", 1),
    "units and types": lambda text: text.replace(
        "\n", "\n(cm),(mm),(m2),(-)\nreal,real,real,text\n", 1
    ),
    "padded date": lambda text: "2019-05-01,,,\n" + text,
    "wide note": lambda text: "Measured by,Anne,Ben,Cy\n" + text,
    "row index": lambda text: "".join(
        f"{i or ''},{row}" for i, row in enumerate(text.splitlines(True))
    ),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_as_people_save_it(way):
    clean = write_table("clean.csv", flowers())
    Path("saved.csv").write_bytes(SAVED_AS[way](clean.read_text()).encode())
    assert load("saved.csv").checksum == load(clean).checksum
    assert load(clean).task.features == ("length", "width", "mass")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,inf,3,rose", "line 6, column width, holds 'inf'"),
        ("1,2,3,?", "line 6, column label, has no label"),
        ("1,2,3,NA", "line 6, column label, has no label"),
        ("1,2,1e99,rose", "line 6, column mass"),
        ("1,2 cm,3,rose", "line 6, column width, holds '2 cm'"),
        ("1,2,3,", "line 6, column label, has no label"),
        ("1,2,3", "line 6, has 3 cell.s., but the header has 4"),
        ("1,2,3,rose,5", "line 6, has 5 cell"),
    ],
)
def test_a_bad_cell_is_placed_by_line_and_column(row, message):
    rows = flowers()
    write_table("bad.csv", [["A title"], *rows[:3], [], [row], *rows[3:]])
    with pytest.raises(ff_jax.InputError, match=f"bad.csv, {message}"):
        load("bad.csv")


@pytest.mark.parametrize(
    ("change", "fields", "message"),
    [
        (lambda rows: [*rows, [1, 2, 3, "Rose."]], {}, "Rose. and rose"),
        (lambda rows: rows[1:], {}, "no header"),
        (lambda rows: rows[:1], {}, "no rows"),
        (lambda rows: rows, {"label_column": "kind"}, "data.label_column.*length, width"),
        (lambda rows: rows, {"ignore_columns": ("id",)}, "no columns named id"),
        (lambda rows: rows, {"image_shape": (2, 2)}, "needs 4 values"),
        (lambda rows: [["a", "a", "b", "label"], *rows[1:]], {}, "2 columns named a"),
        (lambda rows: [rows[0], *rows[1::3]], {}, "bad.csv is rose. Give at least two"),
        (
            lambda rows: [rows[0], *([*r[:3], i] for i, r in enumerate(rows[1:]))],
            {},
            "data.targets",
        ),
        (
            lambda rows: [rows[0], *([f'"1,{i:03}"', *r[1:]] for i, r in enumerate(rows[1:]))],
            {},
            "1,000",
        ),
    ],
)
def test_a_table_that_cannot_be_used_says_why(change, fields, message):
    with pytest.raises(ff_jax.InputError, match=message):
        load(write_table("bad.csv", change(flowers())), **fields)


def test_points_beside_decimal_commas_are_not_taken_for_decimal_points():
    Path("bad.csv").write_text("length;count;label\n" + "5,1;1.941;oak\n4,7;3.12;elm\n" * 5)
    with pytest.raises(ff_jax.InputError, match="column length, but points in column count"):
        load("bad.csv")


def test_other_parts_are_matched_by_column_name_and_must_have_known_classes():
    rows = flowers()
    write_table("train.csv", rows)
    write_table("test.csv", [[*row[::-1], "note"] for row in rows])
    dataset = load(
        "train.csv", test_source="test.csv", validation_source="test.csv", ignore_columns=("Mass",)
    )
    assert dataset.task.features == ("length", "width")
    np.testing.assert_array_equal(dataset.test.inputs, dataset.train.inputs)
    write_table("test.csv", [*rows[:3], [1, 2, 3, "fern"]])
    with pytest.raises(ff_jax.InputError, match=r"Example 3 of .*test\.csv has the label fern"):
        load("train.csv", test_source="test.csv")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"pictures": X}, "no x_train"),
        ({"x_train": X}, "no labels"),
        ({"x_train": X, "y_train": Y[:5]}, "60 examples, but there are 5 labels"),
        ({"x_train": X, "y_train": Y.astype(object)}, "plain arrays"),
        ({"x_train": np.where(np.arange(60)[:, None] == 7, np.nan, [1, 2]), "y_train": Y}, "row 7"),
        ({"x_train": X / 255, "y_train": Y, "x_test": X, "y_test": Y}, "Scale them alike"),
    ],
)
def test_a_bad_npz_is_named(contents, message):
    np.savez("bad.npz", **contents)
    with pytest.raises(ff_jax.InputError, match=message) as refusal:
        load("bad.npz")
    assert "bad.npz" in str(refusal.value)


def test_data_too_large_for_the_device_is_refused_with_the_sizes(monkeypatch):
    monkeypatch.setattr("ff_jax.training.memory.device_bytes", lambda: 2**25)
    with pytest.raises(ff_jax.InputError, match=r"data.source holds 53 MiB.*32 MiB"):
        ff_jax.train("ff")


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["ff_fast", "backprop"])
def test_the_general_presets_learn_a_small_table_and_more_classes_than_features(preset):
    run = ff_jax.train(preset, overrides={"data.source": write_table("a.csv", flowers())})
    assert run.result["test_error_percent"] < 10
    assert "Augmentation is off: the inputs are not images." in run.notes
    angles = np.arange(400) % 8
    points = np.exp(1j * np.pi * angles / 4)[:, None].view(float)
    noisy = points + np.random.default_rng(0).normal(0, 0.05, points.shape)
    assert ff_jax.train(preset, data=(noisy, angles + 1)).result["test_error_percent"] < 3


@pytest.mark.slow
def test_backprop_learns_real_targets_in_their_own_units():
    x = np.random.default_rng(0).normal(size=(300, 2))
    y = np.column_stack([3e5 + 1e4 * x[:, 0] * x[:, 1], x[:, 0]])
    write_table("a.csv", [["a", "b", "price", "size"], *np.hstack([x, y])])
    run = ff_jax.train(
        "backprop", overrides={"data.source": "a.csv", "data.label_column": ("price", "size")}
    )
    assert (((run.model.predict(x) - y) ** 2).mean(0) < 0.05 * y.var(0)).all()
    with pytest.raises(ff_jax.InputError, match="needs class labels"):
        ff_jax.train("ff_fast", data=(x, y))


@pytest.mark.slow
def test_the_label_is_never_silently_written_over_features():
    with pytest.raises(ff_jax.InputError, match=r"rule\.label\.type=LabelVectors"):
        ff_jax.train("ff", overrides={"data.source": write_table("a.csv", flowers())})
    run = ff_jax.train("ff", overrides={"epochs": 1}, data=images(40))
    assert any("overwrites the first 3 input values" in note for note in run.notes)
