"""Train MarginSVC's two layers by gradient descent through exact margin propagation."""

from typing import NamedTuple

import numpy as np
from numba import njit

from ifmp_brian.classifiers.layers import forward, input_gradient, weight_gradient
from ifmp_brian.host.progress import progress_bar

BATCH = 32
_LEARNING_RATE = 0.015
_UPDATES_AT_ONCE = 50


class Layer(NamedTuple):
    weights: np.ndarray  # (units, fan-in)
    gamma: float
    pairs: np.ndarray  # the cascade's stages; none for parallel units


@njit(cache=True, nogil=True)
def class_scores(values: np.ndarray, first: Layer, second: Layer, shares: tuple[np.ndarray, ...]) -> np.ndarray:
    """The (classes, batch) outputs for (batch, features) values. `shares` is as in `forward`, for each layer."""
    batch, features = values.shape
    signed = np.empty((2 * features, batch), values.dtype)
    signed[:features] = values.T
    signed[features:] = -signed[:features]
    distances = forward(signed, first.weights, first.gamma, first.pairs, shares[0])
    hidden = np.zeros((len(distances) + 1, batch), values.dtype)
    for t in range(len(distances)):
        for b in range(batch):
            hidden[t, b] = -2 * distances[t, b]
    return forward(hidden, second.weights, second.gamma, second.pairs, shares[1])


def initial_weights(
    values: np.ndarray, targets: np.ndarray, templates: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each template starts at a sample, classes in turn, and starts out speaking for that sample's class."""
    classes = targets.max() + 1
    owners, centres = np.arange(templates) % classes, np.empty((templates, values.shape[1]))
    for c in range(classes):
        centres[owners == c] = values[np.resize(rng.permutation(np.flatnonzero(targets == c)), np.sum(owners == c))]
    first = np.hstack([-centres, centres]) + rng.normal(0, 0.05, (templates, 2 * values.shape[1]))
    second = np.where(np.append(owners, -1) == np.arange(classes)[:, None], 0.0, -0.1)
    # Unequal weights leave some terms inactive. With all active, the classes would differ by constants for ever.
    second += rng.normal(0, 0.05, second.shape)
    return first.astype(np.float32), second.astype(np.float32)


def descend(
    values: np.ndarray,
    targets: np.ndarray,
    class_weights: np.ndarray,
    first: Layer,
    second: Layer,
    temperature: float,
    noise: float,
    updates: int,
    rng: np.random.Generator,
) -> None:
    """Minimise cross-entropy with Adam and cosine decay, changing both layers' weights in place.

    Inputs are jittered by `noise`, so the circuit learns to keep its distance from the decision boundary.
    """
    values = values.astype(np.float32)
    signed = np.ascontiguousarray(np.hstack([values, -values])[rng.permutation(len(values))[:256]].T)
    resting = forward(signed, first.weights, first.gamma, first.pairs, np.empty((0, 0, 0), np.float32))
    first.weights[:] -= resting.mean(axis=1, keepdims=True)

    # Rare classes are drawn more often and weighted down to match, so that most batches show them.
    counts = np.bincount(targets)
    repeats = np.round(np.sqrt(counts.max() / counts)).astype(np.int64)
    pool = np.repeat(np.arange(len(targets)), repeats[targets])
    pull = class_weights / repeats
    pull = (pull / pull[targets[pool]].mean()).astype(np.float32)

    shares = tuple(np.empty((*layer.weights.shape, BATCH), np.float32) for layer in (first, second))
    moments = tuple(np.zeros((3, *layer.weights.shape), np.float32) for layer in (first, second))
    queue = pool[:0]
    with progress_bar("Training", updates, "update") as bar:
        for start in range(0, updates, _UPDATES_AT_ONCE):
            done = np.arange(start, min(start + _UPDATES_AT_ONCE, updates))
            rates = _LEARNING_RATE * (1 + np.cos(np.pi * done / updates)) / 2
            rates *= np.sqrt(1 - 0.99 ** (done + 1)) / (1 - 0.9 ** (done + 1))
            if (missing := len(done) * BATCH - len(queue)) > 0:
                passes = np.tile(pool, (-(-missing // len(pool)), 1))
                queue = np.append(queue, rng.permuted(passes, axis=1))
            drawn, queue = queue[: len(done) * BATCH].reshape(-1, BATCH), queue[len(done) * BATCH :]
            batches = values[drawn] + np.float32(noise) * rng.standard_normal(
                (*drawn.shape, values.shape[1]), np.float32
            )
            _update(
                np.clip(batches, 0, 1),
                targets[drawn],
                pull,
                first,
                second,
                temperature,
                rates,
                shares,
                moments,
            )
            bar.update(len(done))


@njit(cache=True, nogil=True, error_model="numpy")
def _update(
    batches: np.ndarray,
    targets: np.ndarray,
    pull: np.ndarray,
    first: Layer,
    second: Layer,
    temperature: float,
    rates: np.ndarray,
    shares: tuple[np.ndarray, ...],
    moments: tuple[np.ndarray, ...],
) -> None:
    for n in range(len(batches)):
        error = class_scores(batches[n], first, second, shares)
        for b in range(error.shape[1]):
            top, total = error[:, b].max(), 0.0
            for c in range(len(error)):
                # Far smaller probabilities would turn into denormal numbers, which are slow.
                error[c, b] = np.exp(max((error[c, b] - top) / temperature, -30.0))
                total += error[c, b]
            for c in range(len(error)):
                error[c, b] = (error[c, b] / total - (c == targets[n, b])) * pull[targets[n, b]]
        weight_gradient(shares[1], error, moments[1][0])
        weight_gradient(shares[0], np.float32(-2) * input_gradient(shares[1], error), moments[0][0])
        _adam(first.weights.ravel(), moments[0].reshape(3, -1), np.float32(rates[n]))
        _adam(second.weights.ravel(), moments[1].reshape(3, -1), np.float32(rates[n]))


@njit(cache=True, nogil=True, error_model="numpy")
def _adam(weights: np.ndarray, moments: np.ndarray, rate: np.float32) -> None:
    gradient, mean, square = moments[0], moments[1], moments[2]
    tiny = np.float32(1e-15)  # keeps an idle weight's moments from decaying into denormal numbers
    for i in range(len(weights)):
        mean[i] += np.float32(0.1) * (gradient[i] + tiny - mean[i])
        square[i] += np.float32(0.01) * (gradient[i] * gradient[i] + tiny - square[i])
        weights[i] -= rate * mean[i] / (np.sqrt(square[i]) + np.float32(1e-6))
