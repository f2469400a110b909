"""The real TensorFlow Datasets path, offline. It needs the `tfds` extra, which CI installs."""

import importlib.util
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT

import ff_jax
from ff_jax.data.readers import tfds

needs_catalogue = pytest.mark.skipif(
    not importlib.util.find_spec("tensorflow_datasets"), reason="TFDS needs Python 3.14"
)
needs_tensorflow = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("tensorflow", "tensorflow_datasets"))),
    reason="the tfds extra is not installed",
)


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    def refuse(*address):
        raise AssertionError(f"A test asked the network for {address}")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    return tmp_path / "tfds"


def load(source, **fields):
    return ff_jax.load_dataset(ff_jax.Config(data=ff_jax.Data(source, **fields)))


def unordered(split):
    return sorted(zip((image.tobytes() for image in split.inputs), split.targets, strict=True))


@pytest.mark.slow
@needs_tensorflow
def test_mnist_from_tfds_is_the_bundled_mnist_and_is_decoded_once(root, monkeypatch):
    shutil.copytree(ROOT / "ff_jax/data/mnist", root / "downloads/manual")
    theirs, ours = load("tfds:mnist"), load("mnist")
    assert theirs.task.classes == ours.task.classes
    for split in ours.splits:
        assert unordered(theirs.splits[split]) == unordered(ours.splits[split])
    monkeypatch.setattr(tfds, "_builder", None)
    assert load("tfds:mnist").checksum == theirs.checksum


def test_without_the_catalogue_one_line_names_the_python_that_has_it(monkeypatch):
    monkeypatch.setattr(tfds, "find_spec", lambda name: None)
    with pytest.raises(ff_jax.InputError, match=r"^tfds:mnist needs Python 3\.14[^\n]*$"):
        load("tfds:mnist")


@pytest.mark.slow
@needs_catalogue
@pytest.mark.parametrize("name", ["fashion_mnist", "iris", "titanic"])
def test_without_tensorflow_one_line_says_what_to_install(monkeypatch, name):
    if importlib.util.find_spec("tensorflow"):
        tfds._need_tensorflow(name)  # Or a builder would import it by itself.
    monkeypatch.setattr(tfds, "find_spec", lambda package: package != "tensorflow")
    with pytest.raises(ff_jax.InputError, match=r"^[^\n]*pip install tensorflow$"):
        load(f"tfds:{name}")


@pytest.mark.slow
@needs_catalogue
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


@pytest.mark.slow
@needs_tensorflow
@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_a_prepared_set_of_named_numeric_features(root, file_format):
    import tensorflow_datasets as catalogue

    tfds._need_tensorflow("Preparing")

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


def prepare_from(text, name, monkeypatch):
    """Lets the catalogue's own builder prepare its set from `text`, in place of a download."""
    import tensorflow_datasets as catalogue

    Path("iris.data").write_text(text)
    manager = catalogue.download.DownloadManager
    monkeypatch.setattr(manager, "download_and_extract", lambda *_: Path.cwd())
    monkeypatch.setattr(manager, "download", lambda *_: Path.cwd() / "iris.data")
    return f"tfds:{name}"


@pytest.mark.slow
@needs_tensorflow
def test_iris(monkeypatch):
    names = ["Iris-setosa", "Iris-versicolor", "Iris-virginica"]
    text = "".join(f"{i},{i % 3},0.5,2,{names[i % 3]}\n" for i in range(30))
    dataset = load(prepare_from(text, "iris", monkeypatch))
    assert (dataset.task.classes, dataset.task.input_shape) == (tuple(names), (4,))
    np.testing.assert_array_equal(dataset.train.inputs[:, 1], dataset.train.targets)


@pytest.mark.slow
@needs_tensorflow
def test_titanic_is_a_table_with_free_text(monkeypatch):
    header = (
        "pclass,survived,name,sex,age,sibsp,parch,ticket,fare,cabin,embarked,boat,body,home.dest"
    )
    rows = [
        f"{1 + i % 3},{i % 2},Né {i},{'fe' * (i % 2)}male,{i}.5,0,1,T{i},7.25,?,S,?,?,Home {i}"
        for i in range(30)
    ]
    source = prepare_from("\n".join([header, *rows]), "titanic", monkeypatch)
    with pytest.raises(ff_jax.InputError, match=r"free text in column home\.dest, name, ticket"):
        load(source)
    monkeypatch.setattr(tfds, "find_spec", lambda name: None)  # Decoded once, it needs nothing.
    dataset = load(source, ignore_columns=("home.dest", "name", "ticket"))
    assert dataset.task.classes == ("died", "survived")
    is_female = dataset.train.inputs[:, dataset.task.features.index("sex=female")]
    np.testing.assert_array_equal(is_female, dataset.train.targets)
