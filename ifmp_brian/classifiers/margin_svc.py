"""The default classifier: a two-layer IFMP circuit, trained through margin propagation."""

import math
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.utils import check_array, check_random_state, compute_class_weight
from sklearn.utils.validation import check_is_fitted

from ifmp_brian.circuit import Circuit
from ifmp_brian.classifiers.classifier import SpikingClassifier
from ifmp_brian.classifiers.layers import cascade_pairs
from ifmp_brian.classifiers.training import BATCH, Layer, class_scores, descend, initial_weights
from ifmp_brian.description.signals import concatenate, inputs
from ifmp_brian.description.topology import margin
from ifmp_brian.host.cores import core_count
from ifmp_brian.validation import check_count, check_given, check_number

MAX_WEIGHTS = 5_000_000
_WEIGHT_UPDATES = 120_000_000  # a few seconds of training
_CONVERSION_SAMPLES = 20_000
_TERMS_FOR_A_THREAD = 1_000_000
# A cascade's stage averages inputs that are within gamma, and else passes on the larger. With much less than this, a
# unit follows one feature and learns its samples by heart. With twice this, a deep tree averages u with -u.
_STAGE_GAMMA = 0.3


class MarginSVC(SpikingClassifier):
    """A support vector machine's circuit, whose templates are learned through the circuit itself.

    With features u scaled to 0–1, the two layers compute

        K[t] = margin(templates_[t] + (u, -u)),    z[c] = margin(coef_[c] - 2 K, intercept_[c]).

    K[t] grows with the distance from template t, and so inhibits; the highest z is the class.

    Parameters
    ----------
    n_templates : by default 16 for each class within 64 to 128; 128 from 2,000 samples; at least 4 for each class.
    topology : "parallel", "cascade", "tree" or "chain", as in `margin`.
    gamma, output_gamma : of the two layers; by default set from their fan-ins and the features' spread.
    noise : the jitter of inputs in training, in standard deviations of a typical feature.
    max_iter : updates with 32 samples each; by default 150 passes over the data, within 2,000 to 30,000
        updates and fewer for large circuits, but at least 5 passes.
    class_weight : None, "balanced", or a weight for each label.
    weights : "currents" for bias currents, or "spikes" for the paper's weight trains.
    steps : how long `simulate` runs by default.
    """

    learned = ("templates_", "coef_", "intercept_", "gamma_", "output_gamma_", "temperature_", "n_iter_")

    def __init__(
        self,
        n_templates: int | None = None,
        *,
        topology: str = "parallel",
        gamma: float | None = None,
        output_gamma: float | None = None,
        noise: float = 0.15,
        max_iter: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        weights: str = "currents",
        steps: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_templates = n_templates
        self.topology = topology
        self.gamma = gamma
        self.output_gamma = output_gamma
        self.noise = noise
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.weights = weights
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_given(check_number, gamma=self.gamma, output_gamma=self.output_gamma)
        check_given(check_count, n_templates=self.n_templates, max_iter=self.max_iter)
        check_number("noise", self.noise, zero=True)
        values, targets = self._begin_fit(X, y)
        (samples, features), classes = values.shape, len(self.classes_)
        templates = self.n_templates or max(64 if samples < 2_000 else 128, min(16 * classes, 128), 4 * classes)
        if (weights := templates * (2 * features + classes)) > MAX_WEIGHTS:
            raise ValueError(
                f"{templates:,} templates for {features:,} features and {classes:,} classes need {weights:,} "
                f"weights, over the limit of {MAX_WEIGHTS:,}: use fewer templates or features"
            )
        class_weights = compute_class_weight(self.class_weight, classes=self.classes_, y=self.classes_[targets])
        for weight in class_weights:
            check_number("each class weight", weight)

        # A unit whose terms are all active adds u to -u and sees nothing, so gamma follows the data's spread.
        deviation = np.abs(values - values.mean(axis=0)).mean() or 1.0
        parallel = self.topology == "parallel"
        self.gamma_ = float(self.gamma or (0.35 * features * deviation if parallel else _STAGE_GAMMA))
        self.output_gamma_ = float(self.output_gamma or (templates / 16 if parallel else _STAGE_GAMMA))
        affordable = min(150 * samples // BATCH, _WEIGHT_UPDATES // weights, 30_000)
        self.n_iter_ = self.max_iter or max(2_000, affordable, 5 * samples // BATCH)
        # An output moves at most twice as far as the inputs, so the temperature sets the width of the margin.
        spread = math.sqrt(values.var(axis=0).mean()) or 1.0
        self.temperature_ = spread / (4.8 * features**0.4)

        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        first, second = self._layers(*initial_weights(values, targets, templates, rng))
        descend(
            values,
            targets,
            class_weights,
            first,
            second,
            self.temperature_,
            self.noise * spread,
            self.n_iter_,
            rng,
        )
        self.templates_ = first.weights.astype(np.float64)
        self.coef_, self.intercept_ = (
            second.weights[:, :-1].astype(np.float64),
            second.weights[:, -1].astype(np.float64),
        )
        return self

    @classmethod
    def from_svc(cls, svc: Any, X: ArrayLike | None = None, **parameters: Any) -> Self:
        """A circuit trained to decide as a fitted `SVC` does, with any kernel.

        It learns the SVC's answers around and between the support vectors, and the samples in `X`. A
        `Pipeline` needs `X`, in raw features. `parameters` go to the constructor.
        """
        check_is_fitted(svc)
        known = [
            check_array(data, accept_sparse=False)
            for data in (X, getattr(svc, "support_vectors_", None))
            if data is not None
        ]
        if not known:
            raise ValueError(f"a {type(svc).__name__} shows no support vectors, so from_svc needs the samples X")
        anchors = np.vstack(known)
        model = cls(**{"noise": 0.02, **parameters})
        rng = check_random_state(model.random_state)
        start, end = anchors[rng.randint(len(anchors), size=(2, _CONVERSION_SAMPLES))]
        points = start + rng.beta(1, 3, (len(start), 1)) * (end - start)
        points += rng.normal(0, 0.25, points.shape) * anchors.std(axis=0)
        points = np.vstack([anchors, points])
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            model.fit(points, svc.predict(points))
        if hasattr(svc, "feature_names_in_"):
            model.feature_names_in_ = svc.feature_names_in_
        return model

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The softmax of the twin's outputs, which training fitted to the labels."""
        return softmax(self._scores(self.encode(X)) / self.temperature_, axis=1)

    def circuit(self) -> Circuit:
        check_is_fitted(self)
        u = inputs(self.n_features_in_)
        distances = margin(concatenate([u, -u]) + self._constants(self.templates_), self.gamma_, self.topology)
        terms = concatenate([-2 * distances, [0.0]]) + self._constants(self._output_weights())
        return Circuit(margin(terms, self.output_gamma_, self.topology), scaling="neuron")

    def _output_weights(self) -> np.ndarray:
        return np.column_stack([self.coef_, self.intercept_])

    def _layers(self, templates: np.ndarray, output_weights: np.ndarray) -> tuple[Layer, Layer]:
        return (
            Layer(templates, self.gamma_, cascade_pairs(templates.shape[1], self.topology)),
            Layer(output_weights, self.output_gamma_, cascade_pairs(output_weights.shape[1], self.topology)),
        )

    def _scores(self, values: np.ndarray) -> np.ndarray:
        layers, no_shares = self._layers(self.templates_, self._output_weights()), (np.empty((0, 0, 0)),) * 2

        def scores(share: np.ndarray) -> np.ndarray:
            batches = (np.ascontiguousarray(share[start : start + BATCH]) for start in range(0, len(share), BATCH))
            return np.hstack([class_scores(batch, *layers, no_shares) for batch in batches]).T

        threads = min(len(values) * self.templates_.size // _TERMS_FOR_A_THREAD, len(values), core_count())
        if threads < 2:
            return scores(values)
        with ThreadPoolExecutor(threads) as pool:
            return np.vstack(list(pool.map(scores, np.array_split(values, threads))))
