"""A network's layers as JSON and arrays. Neurons are stored as data, and checked again as they are read."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from scm.network.layers import Connection, Layer
from scm.network.neurons import KINDS, EquationNeuron, as_data
from scm.network.shorthand import SHORT_NAMES


def flatten_layer(layer: Layer, number: int, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Put the layer's arrays into `arrays`, and return the rest."""
    kept = _split(_fields(layer), f"_{number}", arrays)
    kept["also"] = [_split(_fields(other), f"_{number}_{n}", arrays) for n, other in enumerate(layer.also)]
    neuron = as_data(layer.neuron)
    settings = {name: value for name, value in _fields(neuron).items() if name not in {"namespace", *neuron.given()}}
    constants = {name: None if np.ndim(value) else value for name, value in neuron.given().items()}
    _split(dict(neuron.given()), f"_of_neuron_{number}", arrays)
    return kept | {"neuron": {"kind": type(neuron).__name__, "settings": settings, "constants": constants}}


def restore_layer(kept: dict[str, Any], number: int, arrays: Mapping[str, np.ndarray]) -> Layer:
    """Formats 1 and 2 have `Layer`'s short arguments in place of a neuron."""
    values = _joined(kept, ["weight", "bias", "gain", *SHORT_NAMES], f"_{number}", arrays)
    others = enumerate(kept.get("also", ()))
    values["also"] = tuple(Connection(**_joined(other, ["weight"], f"_{number}_{n}", arrays)) for n, other in others)
    if neuron := kept.get("neuron"):
        constants = _joined(neuron["constants"], neuron["constants"], f"_of_neuron_{number}", arrays)
        if neuron["kind"] == EquationNeuron.__name__:
            values["neuron"] = EquationNeuron(**neuron["settings"], namespace=constants)
        else:
            values["neuron"] = KINDS[neuron["kind"]](**neuron["settings"], **constants)
    return Layer(**values)


def _fields(part: Any) -> dict[str, Any]:
    return {item.name: getattr(part, item.name) for item in fields(part)}


def _split(values: dict[str, Any], suffix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    arrays |= {name + suffix: value for name, value in values.items() if isinstance(value, np.ndarray)}
    return {name: value for name, value in values.items() if not isinstance(value, np.ndarray)}


def _joined(kept: dict[str, Any], names: Any, suffix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    return kept | {name: arrays[name + suffix] for name in names if name + suffix in arrays}
