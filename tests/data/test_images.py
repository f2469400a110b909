"""Images as people publish them: in arrays, folders, IDX files and CIFAR's binary files."""

import pickle
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import arrays, images, write_idx, write_images
from PIL import Image

import ff_jax
from ff_jax.data import pixels
from ff_jax.data.readers import image_files

(X, Y), (X_TEST, Y_TEST) = DATA = arrays(15, 6)
COLOUR, LABELS = images(30, shape=(8, 6, 3))
PLANES = COLOUR.transpose(0, 3, 1, 2)


def load(source="arrays", data=None, **fields):
    return ff_jax.load_dataset(ff_jax.Config(data=ff_jax.Data(str(source), **fields)), data)


@pytest.mark.parametrize(
    ("stored", "fields"),
    [
        (PLANES, {}),
        (PLANES * 1.0, {"image_shape": (8, 6, 3)}),
        (PLANES, {"image_shape": (3, 8, 6)}),
        (PLANES.reshape(30, -1), {"image_shape": (3, 8, 6)}),
        (PLANES.reshape(30, -1), {"image_shape": (8, 6, 3), "channels": "first"}),
    ],
)
def test_channels_first_is_the_same_data(stored, fields):
    dataset = load(data=(stored, LABELS), **fields)
    assert dataset.checksum == load(data=(COLOUR, LABELS)).checksum
    assert dataset.misread_in_version_1


def test_a_layout_that_is_unclear_or_would_scramble_is_refused():
    maps = np.random.default_rng(0).normal(size=(30, 2, 8, 6)), LABELS
    with pytest.raises(ff_jax.InputError, match=r"data\.channels"):
        load(data=maps)
    assert load(data=maps, channels="first").task.input_shape == (8, 6, 2)
    assert load(data=(PLANES, LABELS), channels="last").task.input_shape == (3, 8, 6)
    with pytest.raises(ff_jax.InputError, match="would scramble"):
        load(data=(COLOUR, LABELS), image_shape=(6, 8, 3))


@pytest.mark.parametrize(
    "keys", ["{part}_images {part}_labels", "{part}X {part}Y", "X_{part} y_{part}"]
)
def test_other_keys_of_an_npz(keys):
    parts = {"train": DATA[0], "val": DATA[1], "test": DATA[1]}
    named = {}
    for part, (x, y) in parts.items():
        named |= zip(keys.format(part=part).split(), (x, y[:, None]), strict=True)
    np.savez("set.npz", **named, names=["a"])
    dataset = load("set.npz")
    assert dataset.sizes == {"train": 15, "validation": 6, "test": 6}
    np.testing.assert_array_equal(dataset.test.targets, Y_TEST)
    assert dataset.description[2].startswith("Skipped: names in")


@pytest.mark.parametrize("step", [1, 16, 256])
def test_no_grey_level_of_sixteen_bits_is_lost(step):
    deep = X.astype(np.uint16) * step
    write_images("set/train", deep, Y)
    write_images("set/test", X_TEST, Y_TEST)
    dataset = load("set", mean=0.5)
    np.testing.assert_array_equal(dataset.train.inputs[..., 0], deep[Y.argsort(stable=True)])
    np.testing.assert_array_equal(
        dataset.test.inputs[..., 0] / 257, X_TEST[Y_TEST.argsort(stable=True)]
    )
    assert dataset.task.mean == 65535 / 2
    assert len(np.unique(load("set", resize=(9, 9)).train.inputs)) > 100


def test_bytes_stretched_to_sixteen_bits_are_bytes_and_depths_mix():
    write_images("plain", X, Y)
    write_images("stretched", X.astype(np.uint16) * 257, Y)
    assert load("stretched").checksum == load("plain").checksum
    Image.fromarray(np.full((1, 1), 9, np.uint8)).save("a.png")
    Image.fromarray(np.full((1, 1), 9, np.uint16)).save("b.png")
    Image.new("RGB", (1, 1), (1, 2, 3)).save("c.png")
    mixed = image_files.decode([Path(f"{name}.png") for name in "abc"], None)
    assert mixed[:, 0, 0].tolist() == [[2313] * 3, [9] * 3, [257, 514, 771]]


def test_dim_colour_of_sixteen_bits_is_refused():
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header, row = struct.pack(">2I5B", 1, 1, 16, 2, 0, 0, 0), struct.pack(">B3H", 0, 900, 90, 9)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(row)) + chunk(b"IEND", b"")
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    with pytest.raises(ff_jax.InputError, match="16-bit colour"):
        image_files.decode([Path("a.png")], None)


def test_grey_is_pillows():
    expected = Image.fromarray(COLOUR[0]).convert("L")
    np.testing.assert_array_equal(pixels.with_channels(COLOUR, 1)[0, ..., 0], expected)


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.jpg"])
def test_a_cut_exif_block_leaves_the_pixels(name):
    exif = Image.Exif()
    exif[0x010F] = "A camera"
    Image.fromarray(COLOUR[0]).save(name, lossless=True)
    expected = image_files.decode([Path(name)], None)
    for length in range(6, len(exif.tobytes())):
        Image.fromarray(COLOUR[0]).save(name, exif=exif.tobytes()[:length], lossless=True)
        np.testing.assert_array_equal(image_files.decode([Path(name)], None), expected)


def test_no_class_vanishes():
    write_images("set", X, Y)
    for path in Path("set/2").iterdir():
        path.rename(path.with_suffix(".JFIF"))
    assert load("set").task.classes == (0, 1, 2)
    Path("set/3").mkdir()
    with pytest.raises(ff_jax.InputError, match="no images of the class 3"):
        load("set")
    Path("set/3/photo.heic").write_text("not known")
    with pytest.raises(ff_jax.InputError, match=r"set/3 has no readable image.*photo\.heic"):
        load("set")


def test_one_message_names_the_unreadable_files():
    write_images("set", X, Y)
    for i in range(23):
        Path(f"set/0/00_{i:02}.jpg").touch()
    with pytest.raises(ff_jax.InputError, match=r"(?s)00_00\.jpg.*00_19\.jpg.*Nor are 3 more"):
        load("set")


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("set_train", "set_test"),
        ("train", "test_set"),
        ("train_val", "test"),
        ("TrainingData", "TestData"),
        ("archive/trainset", "archive/testset"),
        ("seg_train/seg_train", "seg_test/seg_test"),
    ],
)
def test_parts_under_other_names_and_what_is_skipped(train, test):
    for folder, (x, y) in zip(
        ("plain/train", "plain/test", f"set/{train}", f"set/{test}"), DATA * 2, strict=True
    ):
        write_images(folder, x, y)
    write_images("set/archive/extra" if "archive" in train else "set/extra", X, Y)
    dataset = load("set")
    assert dataset.checksum == load("plain").checksum
    assert dataset.description[2].startswith("Skipped: extra/ in")
    assert dataset.misread_in_version_1


@pytest.mark.parametrize(
    "classes",
    [("bus", "car", "train"), ("invalid", "test_tube", "valid"), ("a_train", "b_train", "c")],
)
def test_classes_may_be_named_like_parts(classes):
    write_images("set", X, np.array(classes)[Y])
    assert load("set").task.classes == classes


def test_folders_that_hold_the_training_parts_classes_are_no_classes():
    write_images("set/zip/zip/set_train", X, Y)
    write_images("set/zip/zip/set_eval", X_TEST, Y_TEST)
    dataset = load("set")
    assert (dataset.task.classes, sum(dataset.sizes.values())) == ((0, 1, 2), 15)
    assert dataset.description[2].startswith("Skipped: set_eval/ in")


def test_a_prefix_picks_one_of_several_idx_sets():
    for prefix, data in (("set-digits", DATA), ("set-letters", arrays(9, 3))):
        for path in write_idx(Path(prefix), data, packed=True).iterdir():
            shutil.copy(path, f"{prefix}-{path.name.replace('t10k', 'test')}")
        shutil.rmtree(prefix)
    with pytest.raises(ff_jax.InputError, match=r"prefix \(set-digits, set-letters\)"):
        load(".")
    assert load("set-digits").checksum == load(data=DATA).checksum
    assert load("set-letters-").sizes == {"train": 9, "test": 3}


@pytest.mark.parametrize(
    ("folder", "train", "test", "names", "coarse"),
    [
        (
            "cifar-10-batches-bin",
            [f"data_batch_{i}" for i in range(1, 6)],
            "test_batch",
            "batches.meta",
            0,
        ),
        ("cifar-100-binary", ["train"], "test", "fine_label_names", 1),
    ],
)
def test_cifar_in_its_binary_files(folder, train, test, names, coarse):
    x, y = images(30, shape=(32, 32, 3))
    records = np.column_stack([*[y * 0] * coarse, y, x.transpose(0, 3, 1, 2).reshape(30, -1)])
    folder = Path("downloads", folder)
    folder.mkdir(parents=True)
    for name, rows in zip(
        [*train, test], [*np.split(records, len(train)), records[:6]], strict=True
    ):
        rows.astype(np.uint8).tofile(folder / f"{name}.bin")
    (folder / f"{names}.txt").write_text("apple\nbed\ncat\n\n")
    for dataset in (load(folder), load("downloads")):
        assert (dataset.task.classes, dataset.sizes["test"]) == (("apple", "bed", "cat"), 6)
        np.testing.assert_array_equal(dataset.train.inputs, x)
        np.testing.assert_array_equal(dataset.train.targets, y)
    (folder / f"{test}.bin").write_bytes(b"\0" * 5000)
    with pytest.raises(ff_jax.InputError, match=rf"{test}\.bin is truncated"):
        load(folder)


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        (["cifar-10-batches-py/data_batch_1"], "cifar-10-binary"),
        (["cifar-100-python/train", "cifar-100-python/meta"], "cifar-100-binary"),
        (["cifar-10-python.tar.gz"], "cifar-10-binary"),
    ],
)
def test_the_pickled_cifar_says_which_download_to_get(files, wanted):
    for path in map(Path, files):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(pickle.dumps({}))
    for source in (".", files[0].partition("/")[0]):
        with pytest.raises(ff_jax.InputError, match=rf"pickled.*Get {wanted}\.tar\.gz"):
            load(source)
