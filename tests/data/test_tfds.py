"""The real TensorFlow Datasets path, offline. It needs the `tfds` extra, which CI installs."""

import importlib.util
import shutil
import socket

import numpy as np
import pytest
from helpers import ROOT

import ff_jax
from ff_jax.data.readers import tfds

needs_tensorflow = pytest.mark.skipif(
    not importlib.util.find_spec("tensorflow"), reason="the tfds extra is not installed"
)


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    def refuse(*address):
        raise AssertionError(f"A test asked the network for {address}")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    return tmp_path / "tfds"


def load(source):
    return ff_jax.load_dataset(ff_jax.Config(data=ff_jax.Data(source)))


def unordered(split):
    return sorted(zip((image.tobytes() for image in split.inputs), split.targets, strict=True))


@needs_tensorflow
def test_mnist_from_tfds_is_the_bundled_mnist_and_is_decoded_once(root, monkeypatch):
    shutil.copytree(ROOT / "ff_jax/data/mnist", root / "downloads/manual")
    theirs, ours = load("tfds:mnist"), load("mnist")
    assert theirs.task.classes == ours.task.classes
    for split in ours.splits:
        assert unordered(theirs.splits[split]) == unordered(ours.splits[split])
    monkeypatch.setattr(tfds, "_builder", None)
    assert load("tfds:mnist").checksum == theirs.checksum


def test_without_tensorflow_one_line_says_what_to_install(monkeypatch):
    monkeypatch.setattr(tfds, "find_spec", lambda name: None)
    with pytest.raises(ff_jax.InputError, match=r"^[^\n]*pip install tensorflow$"):
        load("tfds:fashion_mnist")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("no_such_set", "catalogue"),
        ("cats_vs_dogs", "one fixed size"),
        ("imdb_reviews", "not numbers"),
        ("squad", "not a classification"),
    ],
)
def test_an_unsuitable_set_is_refused_before_any_download(name, message):
    with pytest.raises(ff_jax.InputError, match=message):
        load(f"tfds:{name}")


@needs_tensorflow
@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_a_prepared_set_of_named_numeric_features(root, file_format):
    import tensorflow_datasets as catalogue

    class Measurements(catalogue.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = catalogue.core.Version("1.0.0")

        def _info(self):
            inputs = {"a": np.float32, "b": catalogue.features.Tensor(shape=(2,), dtype=np.int64)}
            features = {"x": inputs, "kind": catalogue.features.ClassLabel(names=["low", "high"])}
            features = catalogue.features.FeaturesDict(features)
            return catalogue.core.DatasetInfo(
                builder=self, features=features, supervised_keys=("x", "kind")
            )

        def _split_generators(self, manager):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            for i in range(20):
                yield i, {"x": {"a": i / 2, "b": [i, 7]}, "kind": int(i >= 10)}

    Measurements(data_dir=root, file_format=file_format).download_and_prepare()
    dataset = load("tfds:measurements")
    inputs, targets = dataset.train
    np.testing.assert_array_equal(inputs[:, 1:], np.column_stack([2 * inputs[:, 0], [7] * 16]))
    assert [dataset.task.classes[i] for i in targets] == [
        "high" if i >= 10 else "low" for i in inputs[:, 1]
    ]
