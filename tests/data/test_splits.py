"""Copies stay on one side of a split, and no part stands in for another."""

import itertools

import numpy as np
import pytest
from helpers import arrays, flowers, write_images, write_table

import ff_jax
from ff_jax.data import splits

(X, Y), (X_TEST, Y_TEST) = arrays(60, 21)


def load(data=None, **fields):
    return ff_jax.load_dataset(ff_jax.Config(data=ff_jax.Data(**fields)), data)


@pytest.mark.parametrize("shape", [(1,), (12,), (5, 3)])
@pytest.mark.parametrize("targets", [np.arange(100) % 3, np.arange(100) / 8])
def test_copies_stay_on_one_side(shape, targets):
    random = np.random.default_rng(0)
    rows = random.permutation(np.repeat(np.arange(100), random.integers(1, 9, 100)))
    dataset = load((random.normal(size=(100, *shape))[rows], targets[rows]), validation=50)
    kinds = [{row.tobytes() for row in split.inputs} for split in dataset.splits.values()]
    assert not any(one & other for one, other in itertools.combinations(kinds, 2))
    assert sum(dataset.sizes.values()) == len(rows)
    assert dataset.sizes["validation"] == 50
    assert dataset.sizes["test"] == pytest.approx(len(rows) / 5, abs=2)
    assert "copies" in dataset.misread_in_version_1[0]


def test_one_example_that_fills_half_the_data_stays_in_training():
    inputs = np.maximum(np.arange(200.0) - 99, 0)
    dataset = load((inputs, np.arange(200) % 2))
    assert (dataset.sizes["test"], dataset.test.inputs.min() > 0) == (40, True)


def test_a_truth_table_cannot_keep_copies_apart_and_says_so():
    dataset = load(([[0, 0], [0, 1], [1, 0], [1, 1]] * 5, [0, 1, 1, 0] * 5))
    assert dataset.sizes == {"train": 16, "test": 4}
    assert "test part repeats training examples" in dataset.notes[1]


def test_a_few_large_groups_that_span_classes_still_fill_the_test_part():
    inputs = np.append(np.arange(120.0) % 6, 9)
    dataset = load((inputs, np.arange(121) // 41))
    assert dataset.sizes["test"] >= 20
    assert not set(dataset.test.inputs.flat) & set(dataset.train.inputs.flat)


def test_signs_and_bits_give_different_fingerprints():
    bits = np.array(list(itertools.product((0.0, 1.0), repeat=14)))
    for rows in (bits, 2 * bits - 1, bits.astype(np.float32), bits.astype(np.uint8)[:, None]):
        assert len(np.unique(splits.fingerprints(rows))) == len(rows)
    assert len(set(splits.fingerprints(np.array([[0.0], [-0.0]])))) == 1


@pytest.mark.parametrize("field", ["test_source", "validation_source"])
def test_no_part_stands_in_for_another(field):
    write_images("set/train", X, Y)
    write_images("set/val" if field == "test_source" else "set/test", X_TEST, Y_TEST)
    np.savez("train.npz", x_train=X, y_train=Y)
    for source in ("set", "train.npz"):
        with pytest.raises(ff_jax.InputError, match=f"has no {field.split('_')[0]} part"):
            load((X, Y), **{field: source})
    with pytest.raises(ff_jax.InputError, match="is the training data"):
        load(source=str(write_table("a.csv", flowers())), **{field: "a.csv"})


@pytest.mark.parametrize("inner", ["", "test", "unknown"])
def test_an_unlabelled_test_part_is_left_for_prediction(inner):
    write_images("set/train", X, Y)
    write_images("set/test", X_TEST[:, :3], [inner] * 21)
    np.savez("set.npz", x_train=X, y_train=Y, x_test=X_TEST)
    for dataset in (load(source="set"), load(source="set.npz")):
        assert dataset.sizes == {"train": 48, "test": 12}
        assert "test part, which has no labels" in dataset.description[2]
    with pytest.raises(ff_jax.InputError, match=r"no labels. Use None, and give it to predict"):
        load((X, Y), test_source="set.npz")


@pytest.mark.parametrize("folders", [("fold1", "fold2"), ("data/train", "data/test", "docs")])
def test_folders_that_may_be_parts_are_classes_only_on_request(folders):
    for i, folder in enumerate(folders):
        write_images(f"set/{folder}", X + i, Y)
    with pytest.raises(ff_jax.InputError, match=r"may be no class.*data\.test_source"):
        load(source="set")
    assert load(source="set", targets="classes").task.outputs == 2
