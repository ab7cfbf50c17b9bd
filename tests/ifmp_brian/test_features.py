"""What the scaling of features keeps, and what it says of values that it clips."""

import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_digits

from ifmp_brian import MarginSVC, export_project, load_model, save_model


def with_rare_classes(rng, moves, common=3000):
    y = np.repeat(np.arange(len(moves) + 1), [common] + [12] * len(moves))
    X = rng.normal(size=(len(y), 3))
    X[:, 0] += np.array([0, *moves])[y]
    return X, y


@pytest.mark.parametrize(("moves", "common"), [((20, 100), 3000), ((-30, 100, 115), 3000), ((50, 1e6), 400)])
def test_rare_classes_far_out_in_a_feature_stay_apart(rng, moves, common):
    model = MarginSVC(class_weight="balanced", random_state=0).fit(*with_rare_classes(rng, moves, common))
    X, y = with_rare_classes(rng, moves, 12)
    assert np.mean(model.predict(X) == y) > 0.95


def test_a_far_class_does_not_squeeze_the_near_ones_and_is_saved_and_exported_so(rng, tmp_path):
    X, y = with_rare_classes(rng, (1000, 5000))
    y[(y == 0) & (X[:, 0] > 0)] = 3
    save_model(MarginSVC(class_weight="balanced", steps=3000, random_state=0).fit(X, y), tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert model.score(X, y) > 0.95 and model.score(X[-24:], y[-24:]) == 1
    export_project(model, tmp_path / "project")
    subprocess.run(["make", "-j2"], cwd=tmp_path / "project", check=True, capture_output=True)
    np.savetxt(tmp_path / "rows.txt", rows := np.vstack([X[-30:], [[500, 0, 0], [6000, 0, 0], [-9, 0, 0]]]))
    lines = subprocess.check_output([tmp_path / "project/main", "--counts", tmp_path / "rows.txt"], text=True)
    np.testing.assert_array_equal(np.loadtxt(lines.splitlines())[:, 1:], model.simulate(rows).spike_counts)


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=5), st.integers(20, 2000))
def test_the_scale_keeps_the_order_of_values_and_never_doubts_its_own_samples(moves, common):
    X, y = with_rare_classes(np.random.default_rng(0), moves, common)
    with warnings.catch_warnings(action="error"):
        scaled = MarginSVC(1, max_iter=1).fit(X, y).encode(X)[np.argsort(X[:, 0]), 0]
    assert (scaled[0], scaled[-1]) == (0, 1) and (np.diff(scaled) >= 0).all()


@pytest.mark.parametrize("factor", [10, 0.01, 1 / 2.54])
@pytest.mark.parametrize("stored", [False, True])
def test_a_feature_in_another_unit_is_named(iris, iris_model, factor, stored):
    model = load_model(Path(__file__).parent / "stored/margin_svc_format_1.npz") if stored else iris_model
    with pytest.warns(UserWarning, match="feature 0 is far out of its training range"):
        model.predict_proba(iris[0] * [factor, 1, 1, 1])


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits])
def test_new_samples_with_long_tails_raise_no_alarm(load):
    X, y = load(return_X_y=True)
    with warnings.catch_warnings(action="error"):
        assert len(MarginSVC(1, max_iter=1).fit(X[::2], y[::2]).predict(X[1::2])) == len(X) // 2
