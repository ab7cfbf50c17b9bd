"""The SCM readout and its refinement, as scikit-learn estimators over (N, T, d) features."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ifmp_brian.host.tensors import as_numpy
from ifmp_brian.validation import check_given, check_number
from scm.readout.features import checked, pieces
from scm.readout.refinement import ALPHA, margin_for, refine
from scm.readout.samples import Samples, Shards
from scm.readout.solver import History, solve
from scm.readout.sweep import sweep
from scm.readout.threads import threads
from scm.scores import decide


class SCMClassifier(ClassifierMixin, BaseEstimator):
    """One neuron for each class, which spikes at step t when `coef_ @ features[t] + intercept_ > 0`.

    `gamma` weighs the size of the weights, `rho` and `beta` are the penalties of the paper's Eq. 15, and
    `max_iter` counts the updates of the weights. Features may be spikes, counts or pooled fractions.
    """

    def __init__(self, gamma: float = 0.01, rho: float = 1.0, beta: float = 0.01, max_iter: int = 10) -> None:
        self.gamma = gamma
        self.rho = rho
        self.beta = beta
        self.max_iter = max_iter

    def fit(self, features: Any, y: Any, *, distributed: bool = False) -> Self:
        """Fit to an (N, T, d) array or tensor. It is read in pieces, so a memory-mapped array stays on disk.

        If `distributed`, each process of the torch.distributed group passes its own samples, and all get one readout.
        """
        return self.fit_shards([(features, y)], distributed=distributed)

    def fit_shards(self, shards: Shards, *, distributed: bool = False) -> Self:
        """Fit to (features, labels) pairs, one in memory at a time. `shards` is iterated once for each pass."""
        return self._fit(Samples.survey(shards, distributed))

    def _fit(self, samples: Samples) -> Self:
        return self._adopt(samples.classes, *solve(samples, [self.gamma], self.rho, self.beta, self.max_iter))

    def respond(self, features: Any) -> tuple[np.ndarray, np.ndarray]:
        """The readout neurons' spike counts and summed potentials, both (N, classes)."""
        check_is_fitted(self)
        z = np.column_stack([self.coef_, self.intercept_]).astype(np.float64)
        features = checked(features, z.shape[1] - 1)
        responses = np.empty((2, features.shape[0], 1, len(z)))
        with threads() as spread:
            for samples, piece in pieces(features, len(z)):
                results = spread(partial(sweep, z[None]), piece, np.zeros(len(piece), np.intp))
                np.concatenate([(r.spike_counts, r.potential) for r in results], axis=1, out=responses[:, samples])
        counts, potential = responses[:, :, 0]
        if not np.isfinite(potential).all():
            raise ValueError("features hold NaN or infinity")
        return counts.astype(np.int64), potential

    def spike_counts(self, features: Any) -> np.ndarray:
        """(N, classes) spikes of the readout neurons."""
        return self.respond(features)[0]

    def predict(self, features: Any) -> np.ndarray:
        """The class with the most spikes; `scm.scores.decide` settles ties."""
        numbers = decide(*self.respond(features))
        return self.classes_[numbers]

    def score(self, features: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of samples that `predict` gets right."""
        return super().score(features, as_numpy(y), sample_weight)

    def _adopt(self, classes: np.ndarray, history: History) -> Self:
        self.classes_, self.history_ = classes, history
        self.n_iter_, _, self.n_features_in_ = history.coef.shape
        self.coef_, self.intercept_ = history.coef[-1].copy(), history.intercept[-1].copy()
        return self


class RefinedSCMClassifier(SCMClassifier):
    """The same neurons, moved on from the paper's result until the right one leads in spike counts.

    `margin` is the lead that it strives for, in spikes a step; by default `margin_` follows from how many steps tell
    the class. `alpha` weighs the size of the weights against that. `history_` is of the paper's updates, and
    `loss_curve_` of the passes that follow.
    """

    def __init__(
        self,
        gamma: float = 0.01,
        rho: float = 1.0,
        beta: float = 0.01,
        max_iter: int = 10,
        margin: float | None = None,
        alpha: float = ALPHA,
    ) -> None:
        super().__init__(gamma, rho, beta, max_iter)
        self.margin = margin
        self.alpha = alpha

    def _fit(self, samples: Samples) -> Self:
        check_given(check_number, margin=self.margin)
        check_number("alpha", self.alpha, zero=True)
        history = super()._fit(samples).history_
        self.margin_ = self.margin or margin_for(samples, history.coef[-1], history.intercept[-1])
        refined = refine(samples, history.coef[-1], history.intercept[-1], self.margin_, self.alpha)
        self.coef_, self.intercept_, self.loss_curve_ = refined
        return self
