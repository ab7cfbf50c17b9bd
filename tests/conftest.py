import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from sklearn.datasets import load_iris

from ifmp_brian import MarginSVC

# `make test-cuda` has an environment for these.
collect_ignore = [] if find_spec("brian2cuda") else ["cuda"]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def build_cache(tmp_path_factory):
    """An empty cache, so that the tests compile what they run and leave the user's cache alone."""
    folder = tmp_path_factory.mktemp("builds")
    os.environ["IFMP_BRIAN_CACHE"] = str(folder)
    return folder


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """A function that counts the programs compiled during this test."""
    monkeypatch.setenv("IFMP_BRIAN_CACHE", str(tmp_path / "builds"))
    return lambda: sum(not path.suffix for path in (tmp_path / "builds").iterdir())


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the N-MNIST development data is not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def iris():
    data = load_iris()
    return data.data, data.target_names[data.target]


@pytest.fixture(scope="session")
def iris_model(iris):
    return MarginSVC(random_state=0).fit(*iris)
