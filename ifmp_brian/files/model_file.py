"""Save and load a fitted classifier or a circuit, without pickle."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ifmp_brian.circuit import Circuit
from ifmp_brian.classifiers.classifier import SpikingClassifier
from ifmp_brian.classifiers.gini import GiniSVC
from ifmp_brian.classifiers.margin_svc import MarginSVC
from ifmp_brian.files.circuit_file import circuit_contents, circuit_from
from ifmp_brian.host.storage import is_archive, open_archive, write_archive

_KIND, _VERSION = "ifmp model", 2
_CIRCUIT = "Circuit"
_ESTIMATORS: dict[str, type[SpikingClassifier]] = {"MarginSVC": MarginSVC, "GiniSVC": GiniSVC}
_SHARED = ("n_features_in_", "feature_low_", "feature_width_", "feature_bends_", "feature_limits_")


def save_model(model: SpikingClassifier | Circuit, path: str | Path) -> None:
    """Write a fitted `MarginSVC` or `GiniSVC`, or any `Circuit`, to exactly `path`, replacing any file there."""
    if isinstance(model, Circuit):
        described, contents = circuit_contents(model)
        write_archive(Path(path), _KIND, _VERSION, {"estimator": _CIRCUIT, **described}, contents)
        return
    name = type(model).__name__
    if name not in _ESTIMATORS:
        raise TypeError(f"a model file holds a Circuit or one of {', '.join(_ESTIMATORS)}, not a {name}")
    check_is_fitted(model)
    parameters = model.get_params()
    if isinstance(parameters.get("random_state"), np.random.RandomState):
        parameters["random_state"] = None
    if isinstance(parameters.get("class_weight"), dict):  # JSON would turn its keys into text
        parameters["class_weight"] = list(parameters["class_weight"].items())
    header = {
        "estimator": name,
        "parameters": parameters,
        "feature_names": getattr(model, "feature_names_in_", None),
    }
    arrays = {attribute: getattr(model, attribute) for attribute in _SHARED + model.learned}
    arrays["classes_"] = np.array(model.classes_.tolist()) if model.classes_.dtype == object else model.classes_
    write_archive(Path(path), _KIND, _VERSION, header, arrays)


def load_model(path: str | Path) -> Any:
    """The classifier or circuit that `save_model` wrote."""
    with open_archive(Path(path), _KIND, _VERSION) as (header, arrays):
        if header["estimator"] == _CIRCUIT:
            return circuit_from(header, arrays)
        parameters, arrays = header["parameters"], _from_format_1(arrays) if header["version"] == 1 else arrays
        if isinstance(parameters.get("class_weight"), list):
            parameters["class_weight"] = dict(parameters["class_weight"])
        model = _ESTIMATORS[header["estimator"]](**parameters)
        for attribute in (*_SHARED, "classes_", *model.learned):
            array = arrays[attribute]
            setattr(model, attribute, array if array.ndim else array.item())
        features = model.n_features_in_
        shapes = model.feature_low_.shape, model.feature_width_.shape, model.feature_limits_[1, 1].shape
        if set(shapes) != {(features,)} or model.feature_bends_.shape[:-1] != (features, 2):
            raise ValueError("the shape of its ranges does not fit its features")
        if not np.isfinite(model.feature_bends_).all():
            raise ValueError("its ranges are not finite")
        model.predict(model.feature_low_[None])  # fails here, where the error names the file, if arrays disagree
        if model.circuit().output.shape != model.classes_.shape:
            raise ValueError("the shape of its outputs does not fit its classes")
        if header["feature_names"] is not None:
            model.feature_names_in_ = np.array(header["feature_names"], dtype=str).astype(object)
            if model.feature_names_in_.shape != (features,):
                raise ValueError("the shape of its names does not fit its features")
    return model


def is_model_file(path: Path) -> bool:
    return is_archive(path, _KIND)


def _from_format_1(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Its scales are straight. It kept no extremes of the training data, so its limits are wide."""
    low, width = arrays["feature_low_"], arrays["feature_width_"]
    added = {
        "feature_bends_": np.tile([0.0, 1.0], (len(low), 2, 1)),
        "feature_limits_": low + [[[-5], [6]], [[-0.5], [1.5]]] * width,
    }
    return {**arrays, **added}
