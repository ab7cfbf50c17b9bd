"""A layer as a Brian2 group: its neuron's equations, and the lines that feed and read them."""

from typing import Any

import brian2
import numpy as np
from brian2.equations.unitcheck import check_units_statements
from brian2.utils.stringtools import get_identifiers

from scm.network.description import SpikingNetwork
from scm.network.dynamics import Texts
from scm.network.layers import Layer

_INPUT = """
current : 1  # from the connections, in this step
delivered : integer (shared)
drive = gain * current + bias : 1
"""
_TOTALS = "\npotential : 1  # over time, as the decoder takes it\ncount : integer"
_DECODING = {
    "sum": "{total} += {value}",
    "max": "{total} += int(t_in_timesteps == 0) * {value}\n{total} = clip({total}, {value}, inf)",
    "last": "{total} = {value}",
}


def texts_of(layer: Layer, totals: bool = False) -> Texts:
    """With `totals`, the group counts its spikes and has a variable for its summed potential."""
    texts, lines = layer.neuron.dynamics.texts, []
    for name, values in layer.constants.items():
        unit = layer.neuron.unit(name) if name in layer.neuron.constants else "1"
        lines.append(f"{name} : {unit} (constant{'' if values.ndim else ', shared'})")
    equations = texts.equations + _INPUT + "\n".join(lines) + "\nfired : 1" * layer.spiking + _TOTALS * totals
    reset = f"fired = {f'floor({texts.spikes})' if texts.spikes else 1}\n{texts.reset}" * layer.spiking
    return texts._replace(equations=equations, reset=reset)


def decoding(network: SpikingNetwork) -> list[str]:
    """The statements that keep the output layer's totals, after its reset."""
    layer = network.layers[network.readout - 1]
    count = "int(fired)" if layer.spiking else f"int(v * {layer.divisor} + 0.5)" if network.votes else None
    values = {"potential": "drive" if layer.spiking else "v", "count": count}
    return [_DECODING[network.decoder].format(total=total, value=value) for total, value in values.items() if value]


def spiking_options(texts: Texts) -> dict[str, Any]:
    return {"threshold": texts.threshold, "reset": texts.reset, "refractory": texts.refractory or False}


def check_units(group: brian2.NeuronGroup, texts: Texts, title: str) -> None:
    """Brian2 would check these only as it runs, and never `start`, whose values it gets as numbers."""
    checks = f"_fires = {texts.threshold or 0}", f"_pause = dt + {texts.refractory or 'dt'}"
    code = "\n".join([texts.reset, texts.start, texts.update, *checks, f"_spikes = 1 + {texts.spikes or 1}"])
    names = {name for name in get_identifiers(code) | group.equations.identifiers if not name.startswith("_")}
    try:
        group.equations.check_units(group, run_namespace={})
        check_units_statements(code, group.resolve_all(names | group.equations.names, {}))
    except brian2.DimensionMismatchError as error:
        raise ValueError(f"the units in {title} do not agree: {error}") from error


def values_of(layer: Layer, dt: float) -> dict[str, np.ndarray]:
    """The constants, and the starting values other than 0, each broadcastable to the neurons' shape."""
    first = layer.neuron.first_state(dt)
    started = {name: np.atleast_3d(first[name]) for name, _ in layer.neuron.dynamics.start if np.any(first[name])}
    return layer.constants | started
