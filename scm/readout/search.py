"""Choosing γ and the number of updates on validation data."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scm.readout.classifier import SCMClassifier
from scm.readout.samples import Samples, Shards
from scm.readout.solver import History, full_pass, solve
from scm.readout.threads import threads
from scm.scores import Scores

GAMMAS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)  # the paper's §4.1


@dataclass(frozen=True)
class GammaSearch:
    best: SCMClassifier  # what a fit with its `gamma` and `max_iter` gives
    gammas: tuple[float, ...]
    scores: tuple[Scores, ...]  # on the validation data, for each γ at its best update
    curves: tuple[tuple[Scores, ...], ...]  # the same after every update
    histories: tuple[History, ...]  # on the training data, for each γ


def search_gamma(
    features: Any,
    y: Any,
    validation_features: Any,
    validation_y: Any,
    gammas: Iterable[float] = GAMMAS,
    *,
    rho: float = 1.0,
    beta: float = 0.01,
    max_iter: int = 10,
    distributed: bool = False,
) -> GammaSearch:
    """Fit a readout for each γ, and keep the γ and update with the highest spike accuracy on the validation data.

    Among equals, `accuracy` and then `mp_accuracy` decide, then the later update and the larger γ.
    """
    shards = [(features, y)], [(validation_features, validation_y)]
    return search_shards(*shards, gammas, SCMClassifier(rho=rho, beta=beta, max_iter=max_iter), distributed)


def search_shards(
    shards: Shards, validation_shards: Shards, gammas: Iterable[float], like: SCMClassifier, distributed: bool
) -> GammaSearch:
    """`search_gamma` for (features, labels) pairs, with the other settings of `like`."""
    rho, beta, max_iter = like.rho, like.beta, like.max_iter
    if not (gammas := tuple(gammas)):
        raise ValueError("gammas must hold at least one value")
    training = Samples.survey(shards, distributed)
    validation = Samples.survey(validation_shards, distributed, training.width)
    if unknown := sorted(set(validation.classes.tolist()) - set(training.classes.tolist())):
        raise ValueError(f"the validation data has classes that the training data lacks: {unknown[:10]}")
    histories = solve(training, gammas, rho, beta, max_iter)
    curves = _validate(replace(validation, classes=training.classes), histories)

    def merit(choice: tuple[int, int]) -> tuple[float, ...]:
        g, update = choice
        scores = curves[g][update]
        return scores.spike_accuracy, scores.accuracy, scores.mp_accuracy, update, gammas[g]

    choices = [max(((g, update) for update in range(max_iter)), key=merit) for g in range(len(gammas))]
    g, update = max(choices, key=merit)
    history = History(**{name: values[: update + 1] for name, values in vars(histories[g]).items()})
    best = SCMClassifier(gammas[g], rho, beta, update + 1)._adopt(training.classes, history)
    return GammaSearch(best, gammas, tuple(curves[g][update] for g, update in choices), curves, tuple(histories))


def _validate(samples: Samples, histories: list[History]) -> tuple[tuple[Scores, ...], ...]:
    """The scores of every iterate, from one pass."""
    z = np.concatenate([np.dstack([history.coef, history.intercept]) for history in histories])
    with threads() as spread:
        *_, scores = full_pass(samples, spread, z)
    updates = len(z) // len(histories)
    return tuple(tuple(scores[start : start + updates]) for start in range(0, len(z), updates))
