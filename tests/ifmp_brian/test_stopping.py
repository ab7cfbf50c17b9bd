"""A classifier's rate-coded run ends when it is decided."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, make_moons

from ifmp_brian import GiniSVC, MarginSVC


def test_a_decision_takes_a_thirtieth_of_a_full_runs_events_and_close_calls_take_longer(iris, iris_model):
    result, full = iris_model.simulate(iris[0]), iris_model.simulate(iris[0][:4], iris_model.default_steps())
    assert result.agreement >= 0.99
    assert 30 * result.synaptic_events.mean() < full.synaptic_events.mean()
    assert (full.steps == 100_000).all() and result.simulation.steps == result.steps.max()
    by_gap = np.argsort(np.diff(np.sort(iris_model.decision_function(iris[0])))[:, -1])
    assert result.steps[by_gap[:5]].mean() > 3 * result.steps[by_gap[75:]].mean()


@pytest.mark.parametrize(("templates", "backend"), [(2, "cpp"), (None, "cpp"), (None, "runtime")])
def test_each_sample_gives_what_a_fixed_run_of_its_length_gives(templates, backend):
    X, y = make_moons(200, noise=0.1, random_state=0)
    model = MarginSVC(templates, max_iter=300, random_state=0).fit(X, y)
    X = X[np.abs(model.decision_function(X)) > 0.06][:70]
    result = model.simulate(X, backend=backend, seed=5).simulation
    assert len(set(result.durations)) > 2
    for steps in set(result.durations):
        fixed, own = model.simulate(X, int(steps), seed=5).simulation, result.durations == steps
        for name in ("spike_counts", "synaptic_events", "spikes", "potential", "value"):
            np.testing.assert_array_equal(getattr(result, name)[own], getattr(fixed, name)[own])


def test_outputs_that_start_unlike_are_not_stopped_on_their_early_lead():
    X, y = load_breast_cancer(return_X_y=True)
    result = GiniSVC().fit(X[:450], y[:450]).simulate(X[450:510])
    assert result.agreement > 0.95 and result.steps.min() < 10_000


def test_a_recording_lasts_as_long_as_its_sample(iris, iris_model):
    X = iris[0][[0, 70, 133]]
    plain, recorded = iris_model.simulate(X), iris_model.simulate(X, record=True).simulation
    assert [recording.steps for recording in recorded.recordings] == plain.steps.tolist()
    assert [len(recording.spike_steps) for recording in recorded.recordings] == plain.simulation.spikes.tolist()


def test_given_steps_and_altered_networks_keep_a_fixed_duration(iris, iris_model):
    assert (clone(iris_model).set_params(steps=700).fit(*iris).simulate(iris[0][:3]).steps == 700).all()
    assert iris_model.duration(iris_model.circuit(), None, "poisson", altered=True) == 100_000
