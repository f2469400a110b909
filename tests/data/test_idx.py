import gzip

import numpy as np
import pytest
from helpers import arrays, idx_bytes, images, write_idx

import ff_jax


def load(source, **fields):
    return ff_jax.load_dataset(ff_jax.Config(data=ff_jax.Data(str(source), **fields)))


def test_bundled_mnist_and_its_fitted_scaling():
    dataset = load("mnist")
    assert dataset.sizes == {"train": 60_000, "test": 10_000}
    assert dataset.test.targets[:5].tolist() == [7, 2, 1, 0, 4]
    task = dataset.task
    measured = [task.mean[0] / 255, task.std[0] / 255, task.low, task.high]
    np.testing.assert_allclose(measured, [0.1307, 0.3081, -0.4242, 2.8215], atol=2e-4)


def test_packing_and_file_names_do_not_change_the_checksum(tmp_path):
    plain, packed = (write_idx(tmp_path / str(z), arrays(), packed=z) for z in (False, True))
    for path in packed.iterdir():
        path.rename(path.with_name(path.name.replace("-idx", ".idx").upper()))
    assert load(plain).checksum == load(packed).checksum
    np.testing.assert_array_equal(load(packed).train.inputs[..., 0], arrays()[0][0])


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("train-images-idx3-ubyte", idx_bytes(images(23)[0])[:-1], "truncated"),
        ("train-images-idx3-ubyte", idx_bytes(images(23)[0])[:9], "truncated"),
        ("train-images-idx3-ubyte", idx_bytes(images(23)[0]) + b"\0", "too long"),
        ("train-images-idx3-ubyte", idx_bytes(images(23)[1]), "swapped"),
        ("train-images-idx3-ubyte", b"\0\0\x08\x03" + b"\xff" * 12, "limit"),
        ("train-images-idx3-ubyte.gz", gzip.compress(idx_bytes(images(23)[0]))[:-30], "truncated"),
        ("train-labels-idx1-ubyte", idx_bytes(images(22)[1]), "23 images.*22 labels"),
        ("train-labels-idx1-ubyte", idx_bytes(np.ones(23)), "two classes"),
        ("t10k-labels-idx1-ubyte", idx_bytes(np.full(17, 9)), "label 9"),
        ("t10k-images-idx3-ubyte", idx_bytes(np.ones((17, 4, 4))), r"\(4, 4, 1\)"),
        ("t10k-images-idx3-ubyte", None, "no test images"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_idx_files_are_named(tmp_path, name, contents, message):
    folder = write_idx(tmp_path / "data", arrays())
    (folder / name.removesuffix(".gz")).unlink()
    if contents:
        (folder / name).write_bytes(contents)
    with pytest.raises(ff_jax.InputError, match=message):
        load(folder)


def test_validation_examples_are_apart_from_training_and_from_the_scaling():
    split = np.arange(100.0)[:, None] ** 2, np.arange(100) % 2
    config = ff_jax.Config(data=ff_jax.Data(validation=30))
    one, other = (ff_jax.load_dataset(config.replace(seed=s), (split, split)) for s in (0, 1))
    train, held = one.train.inputs, one.splits["validation"].inputs
    assert (len(held), sorted([*train, *held])) == (30, sorted(split[0]))
    np.testing.assert_allclose([one.task.mean, one.task.std], [train.mean(0), train.std(0)], 1e-6)
    assert one.checksum == other.checksum
