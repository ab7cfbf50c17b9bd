"""A layer as a Brian2 group: its neuron's equations, and the lines that feed and read them."""

from typing import Any

import brian2
import numpy as np
from brian2.equations.unitcheck import check_units_statements
from brian2.utils.stringtools import get_identifiers

from scm.network.dynamics import Texts
from scm.network.layers import Layer

_INPUT = """
current : 1  # from the connections, in this step
delivered : integer (shared)
drive = gain * current + bias : 1
"""
_TOTALS = "\npotential : 1  # summed over time\ncount : integer"


def texts_of(layer: Layer, totals: bool = False) -> Texts:
    """With `totals`, the group counts its spikes and has a variable for its summed potential."""
    texts, lines = layer.neuron.dynamics.texts, []
    for name, values in layer.constants.items():
        unit = layer.neuron.unit(name) if name in layer.neuron.constants else "1"
        lines.append(f"{name} : {unit} (constant{'' if values.ndim else ', shared'})")
    equations = texts.equations + _INPUT + "\n".join(lines) + "\nfired : 1" * layer.spiking + _TOTALS * totals
    reset = (texts.reset + "\nfired = 1" + "\ncount += 1" * totals) * layer.spiking
    return texts._replace(equations=equations, reset=reset)


def spiking_options(texts: Texts) -> dict[str, Any]:
    return {"threshold": texts.threshold, "reset": texts.reset, "refractory": texts.refractory or False}


def check_units(group: brian2.NeuronGroup, texts: Texts, title: str) -> None:
    """Brian2 would check these only as it runs, and never `start`, whose values it gets as numbers."""
    statements = "\n".join([texts.reset, texts.start, texts.update])
    names = get_identifiers(f"{statements} {texts.threshold or ''} {texts.refractory or ''}")
    try:
        group.equations.check_units(group, run_namespace={})
        code = f"{statements}\n_fires = {texts.threshold or 0}\n_pause = dt + {texts.refractory or 'dt'}"
        check_units_statements(code, group.resolve_all(names | {"dt"}, {}))
    except brian2.DimensionMismatchError as error:
        raise ValueError(f"the units in {title} do not agree: {error}") from error


def values_of(layer: Layer, dt: float) -> dict[str, np.ndarray]:
    """The constants, and the starting values other than 0, each broadcastable to the neurons' shape."""
    first = layer.neuron.first_state(dt)
    started = {name: np.atleast_3d(first[name]) for name, _ in layer.neuron.dynamics.start if np.any(first[name])}
    return layer.constants | started
