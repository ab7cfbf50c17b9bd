"""The solver against the paper's equations, written out."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from scm.readout import SCMClassifier, solver, threads
from scm.readout import features as reading


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread():
    """On a busy machine, threads slow the oracle's many small products tenfold."""
    with threadpool_limits(1):
        yield


def algorithm_1(features, y, gamma=0.01, rho=1.0, beta=0.01, updates=10):
    """Eq. 17-18 class by class, with the auxiliary variables u: each update's z, and Eq. 15 and 13 there."""
    samples, steps, d = features.shape
    X, classes, D = np.c_[features.reshape(-1, d).astype(float), np.ones(samples * steps)], np.unique(y), np.eye(d + 1)
    D[d, d] = 0
    iterates, penalty, objective = np.zeros((updates, len(classes), d + 1)), np.zeros(updates), np.zeros(updates)
    for c, label in enumerate(classes):
        A = np.repeat(np.where(y == label, 1.0, -1.0), steps)[:, None] * X
        left = gamma * D + rho * A.T @ A + 1e-6 * np.eye(d + 1)
        z, u = np.zeros(d + 1), np.zeros(len(A))
        for k in range(updates):
            iterates[k, c] = z = np.linalg.solve(left, beta * A.sum(axis=0) + rho * A.T @ u + 1e-6 * z)
            a = A @ z - beta / rho
            u = np.where((1 - np.sqrt(2 / rho) < a) & (a <= 1), 1, a)
            penalty[k] += gamma / 2 * z @ D @ z + np.sum(u < 1) + rho / 2 * np.sum((u - A @ z + beta / rho) ** 2)
            objective[k] += gamma / 2 * z @ D @ z + np.sum(A @ z < 1)
    return iterates, penalty, objective


KINDS = {
    "sparse spikes": lambda rng, odds: rng.random(odds.shape) < odds / 3,
    "busy spikes": lambda rng, odds: rng.random(odds.shape) < odds + 0.25,
    "float spikes": lambda rng, odds: (rng.random(odds.shape) < odds / 3).astype(np.float32),
    "small counts": lambda rng, odds: rng.poisson(odds).astype(np.uint8),
    "large counts": lambda rng, odds: rng.poisson(150 * odds).astype(np.uint8),
    "64ths": lambda rng, odds: (rng.binomial(64, odds) / 64).astype(np.float32),
    "large 64ths": lambda rng, odds: (rng.binomial(640, odds) / 64).astype(np.float32),
    "ninths": lambda rng, odds: (rng.binomial(9, odds) / 9).astype(np.float32),
    "signed": lambda rng, odds: rng.normal(odds, 0.5),
}


def simulated(rng, kind, samples=90, steps=5, d=13, classes=3):
    y = np.arange(samples) % classes
    return KINDS[kind](rng, rng.uniform(0.1, 0.7, (classes, d))[y][:, None] * np.ones((steps, 1))), y


def assert_follows_the_paper(readout, features, y, tolerance=1e-5):
    iterates, penalty, objective = algorithm_1(features, y, readout.gamma, readout.rho, readout.beta, readout.max_iter)
    history = readout.history_
    for found, wanted in zip(np.dstack([history.coef, history.intercept]), iterates, strict=True):
        assert np.abs(found - wanted).max() <= tolerance * np.abs(wanted).max()
    assert np.abs(iterates[-1]).max() > 0
    np.testing.assert_array_equal(np.c_[readout.coef_, readout.intercept_], found)
    np.testing.assert_allclose([history.penalty, history.objective], [penalty, objective], rtol=1e-6)
    np.testing.assert_allclose(history.regulariser, readout.gamma / 2 * (history.coef**2).sum(axis=(1, 2)))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=10)
@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(300, 340), st.integers(1, 5), st.integers(3, 90), st.integers(2, 35)),
    parameters=st.sampled_from([(0.01, 1.0, 0.01, 10), (10.0, 0.5, 0.1, 4), (0.001, 1.9, 0.0, 7), (1.0, 3.0, 1.0, 1)]),
)
def test_every_update_and_its_losses_equal_the_papers_equations(kind, seed, shape, parameters):
    features, y = simulated(np.random.default_rng(seed), kind, *shape)
    assert_follows_the_paper(SCMClassifier(*parameters).fit(features, y), features, y)


@pytest.mark.parametrize("kind", KINDS)
def test_long_data_loses_no_precision_over_blocks_pieces_and_threads(kind, rng, monkeypatch):
    features, y = simulated(rng, kind, samples=8000)
    assert_follows_the_paper(SCMClassifier().fit(features, y), features, y, 1e-9)
    monkeypatch.setattr(reading, "_BYTES_AT_ONCE", 300_000)
    monkeypatch.setattr(threads, "_LEAST_SHARE", 1000)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert_follows_the_paper(SCMClassifier().fit(features, y), features, y, 1e-9)


@pytest.mark.parametrize("value", [2.0, 0.3, -1.0])
def test_one_late_value_that_is_no_spike_keeps_its_size(value, rng):
    features, y = simulated(rng, "float spikes", samples=8000)
    features[5000, 3, -1] = value
    assert_follows_the_paper(SCMClassifier().fit(features, y), features, y, 1e-9)


def test_wide_features_with_silent_and_repeated_neurons(rng, monkeypatch):
    monkeypatch.setattr(solver, "_WIDE", 256)
    features, y = simulated(rng, "sparse spikes", samples=200, d=300)
    features[..., :5], features[..., 5], features[..., 6] = 0, 1, features[..., 7]
    assert_follows_the_paper(SCMClassifier().fit(features, y), features, y)


def test_shards_that_lack_classes_or_samples_give_the_same_solution(rng):
    features, y = simulated(rng, "sparse spikes", samples=300)
    shards = [(features[part], y[part]) for part in np.split(np.argsort(y), [50, 50, 170])]
    assert_follows_the_paper(SCMClassifier().fit_shards(shards), features, y)
