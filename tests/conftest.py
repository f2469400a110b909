import shutil

import helpers
import pytest
from hypothesis import settings

import ff_jax

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _work_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FF_JAX_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def block_by_block(monkeypatch):
    """Makes each call of the compiled loop one block long, whatever the machine's speed."""
    monkeypatch.setattr("ff_jax.training.pace.next_stop", lambda plan, position, _: position + 1)


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    return helpers.write_idx(tmp_path_factory.mktemp("data"), helpers.arrays(2103, 301))


@pytest.fixture(scope="session")
def unbroken(source, tmp_path_factory):
    return ff_jax.train(helpers.small(source), tmp_path_factory.mktemp("unbroken"))


@pytest.fixture
def finished(unbroken, tmp_path):
    """A copy of the unbroken run's folder, to change at will."""
    return shutil.copytree(unbroken.workdir, tmp_path / "finished")
