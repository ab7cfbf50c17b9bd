"""What the spiking classifiers share: raw features in, one output neuron for each class."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ifmp_brian.brian.results import Classification
from ifmp_brian.circuit import Circuit
from ifmp_brian.classifiers.features import FarOutOfRange, FeatureScale, far_values, fit_limits, fit_scale
from ifmp_brian.decision import decide
from ifmp_brian.description.duration import LEAST_STEPS, affordable
from ifmp_brian.description.signals import Signal, weight_trains
from ifmp_brian.description.topology import TOPOLOGIES
from ifmp_brian.runner import StepNetwork
from ifmp_brian.runner.parts import is_group
from ifmp_brian.validation import check_choice, check_count, check_given, first_index

# A sample's default run takes about this many neuron steps: small circuits can afford to count for longer.
_NEURON_STEPS = 200_000_000
_MOST_STEPS = 100_000


class SpikingClassifier(ClassifierMixin, BaseEstimator, ABC):
    """`predict` answers with the circuit's exact twin, and `simulate` with its spikes in Brian2."""

    topology: str
    weights: str
    steps: int | None

    # If above 0, the circuit takes log(log_floor + (1 - log_floor) * u) in place of a scaled feature u.
    log_floor: ClassVar[float] = 0.0
    # What `fit` learns beyond the classes and the feature ranges, and a model file therefore holds.
    learned: ClassVar[tuple[str, ...]]

    @abstractmethod
    def circuit(self) -> Circuit:
        """The fitted circuit. It takes `encode(X)` and has an output for each class."""

    def encode(self, X: ArrayLike) -> np.ndarray:
        """The circuit's input values. A feature beyond its training range counts as that range's end.

        One far beyond it gives a `FarOutOfRange` warning.
        """
        check_is_fitted(self)
        features = validate_data(self, X, reset=False, dtype=np.float64)
        if (far := far_values(features, self.feature_limits_)).any():
            warnings.warn(FarOutOfRange(self._describe_far(features, far)), stacklevel=3)
        return self._encoded(features)

    def feature_scale(self) -> FeatureScale:
        """The fitted map from raw features into 0–1."""
        return FeatureScale(self.feature_low_, self.feature_width_, self.feature_bends_)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The twin's output for each class; for two classes z+ − z−, which is positive for the second."""
        scores = self._scores(self.encode(X))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class whose output is highest under exact margin propagation."""
        scores = self._scores(self.encode(X))
        return self.classes_[scores.argmax(axis=1)]

    def default_steps(self, circuit: Circuit | None = None) -> int:
        """How long `simulate` runs unless told: `steps`, or 10,000 to 100,000 by the circuit's size; more if deep.

        Pass `circuit()` if it is at hand, to save building it again.
        """
        circuit = circuit or self.circuit()
        by_size = min(round(_NEURON_STEPS // circuit.neuron_count, -3), _MOST_STEPS)
        # All outputs start alike, so their order is settled well before their rates are.
        return self.steps or affordable(max(by_size, LEAST_STEPS, round(circuit.default_steps // 3, -3)))

    def simulate(
        self,
        X: ArrayLike,
        steps: int | None = None,
        coding: str = "poisson",
        backend: str = "cpp",
        seed: int | None = 0,
        **options: Any,
    ) -> Classification:
        """Classify by the spikes counted in Brian2. The arguments and `options` are those of `Circuit.simulate`."""
        values, circuit = self.encode(X), self.circuit()
        steps = self.default_steps(circuit) if steps is None else steps
        simulation = circuit.simulate(values, steps, coding, backend, seed, **options)
        spiking, exact = decide(simulation.spike_counts, simulation.potential), simulation.expected.argmax(axis=1)
        return Classification(self.classes_[spiking], self.classes_[exact], simulation)

    def build(self, X: ArrayLike, coding: str = "poisson", seed: int | None = 0, **options: Any) -> StepNetwork:
        """The Brian2 network for these samples, or driven by a Brian2 group, to run yourself. See `Circuit.build`."""
        values = X if is_group(X) else self.encode(X)
        return self.circuit().build(values, coding, seed, **options)

    def _scores(self, values: np.ndarray) -> np.ndarray:
        return self.circuit().expected(values)

    def _constants(self, values: np.ndarray) -> Signal | np.ndarray:
        return weight_trains(values) if self.weights == "spikes" else values

    def _begin_fit(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Check, learn the classes and feature ranges, and return the circuit's inputs and class numbers."""
        check_choice("topology", self.topology, TOPOLOGIES)
        check_choice("weights", self.weights, ("currents", "spikes"))
        check_given(check_count, steps=self.steps)
        features, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        classes, targets = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y must hold at least two classes, but has only one class: {classes[0]}")
        self.classes_ = classes
        self.feature_low_, self.feature_width_, self.feature_bends_ = fit_scale(features, targets)
        self.feature_limits_ = fit_limits(features)
        return self._encoded(features), targets

    def _encoded(self, features: np.ndarray) -> np.ndarray:
        scaled = self.feature_scale().apply(features)
        return np.log(self.log_floor + (1 - self.log_floor) * scaled) if self.log_floor else scaled

    def _describe_far(self, features: np.ndarray, far: np.ndarray) -> str:
        sample, j = first_index(far)
        names = [repr(name) for name in getattr(self, "feature_names_in_", range(self.n_features_in_))]
        others = ", ".join(names[k] for k in np.flatnonzero(far.any(axis=0))[:10] if k != j)
        low, high = self.feature_low_[j], self.feature_low_[j] + self.feature_width_[j]
        return (
            f"feature {names[j]} is far out of its training range, {low:g} to {high:g}, in {far[:, j].sum():,} of "
            f"{len(far):,} samples (sample {sample + 1} has {features[sample, j]:g})"
            f"{f', and so is {others}' if others else ''}: check the units and the columns"
        )
