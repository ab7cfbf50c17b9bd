"""A layer as a Brian2 group: its neuron's equations, and the lines that feed and read them."""

import math
import re
from typing import Any

import numpy as np

from ifmp_brian.brian.flaws import FlawTexts, flaw_texts, flaw_values
from ifmp_brian.description.chip import THRESHOLDS_HELD
from scm.network.description import SpikingNetwork
from scm.network.dynamics import Texts
from scm.network.placement import Placement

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


def texts_of(placement: Placement, number: int, totals: bool = False) -> Texts:
    """With `totals`, the group counts its spikes and has a variable for its summed potential."""
    layer, lines = placement.network.layers[number - 1], []
    texts, constants, flaws = layer.neuron.dynamics.texts, placement.constants[number - 1], flaws_of(placement, number)
    for name, values in constants.items():
        unit = layer.neuron.unit(name) if name in layer.neuron.constants else "1"
        unit = layer.neuron.dynamics.variables["v"].unit if name == "chip_shift" else unit
        lines.append(f"{name} : {unit} (constant{'' if values.ndim else ', shared'})")
    equations = texts.equations + _INPUT + "\n".join(lines) + "\nfired : 1" * layer.spiking + _TOTALS * totals
    if not texts.threshold:
        return texts._replace(equations=equations)
    threshold = texts.threshold
    if "chip_shift" in constants:
        threshold = re.sub(r"(?<![-+*/] )\bv >", "v - chip_shift >", threshold, count=1)
    return texts._replace(
        equations=equations + flaws.equations,
        update=texts.update + flaws.charge,
        threshold=f"({threshold}){flaws.ready}" if flaws.ready else threshold,
        reset=f"fired = {f'floor({texts.spikes})' if texts.spikes else 1}\n{texts.reset}{flaws.reset}",
    )


def flaws_of(placement: Placement, number: int) -> FlawTexts:
    unit = placement.network.layers[number - 1].neuron.dynamics.variables["v"].unit
    return flaw_texts(placement.flaws(number), unit)


def decoding(network: SpikingNetwork) -> list[str]:
    """The statements that keep the output layer's totals, after its reset."""
    layer = network.layers[network.readout - 1]
    count = "int(fired)" if layer.spiking else f"int(v * {layer.divisor} + 0.5)" if network.votes else None
    values = {"potential": "drive" if layer.spiking else "v", "count": count}
    return [_DECODING[network.decoder].format(total=total, value=value) for total, value in values.items() if value]


def spiking_options(texts: Texts) -> dict[str, Any]:
    return {"threshold": texts.threshold, "reset": texts.reset, "refractory": texts.refractory or False}


def values_of(placement: Placement, number: int, dt: float) -> dict[str, np.ndarray]:
    """The constants, and the starting values other than 0, each broadcastable to the neurons' shape."""
    network, chip, constants = placement.network, placement.chip, placement.constants[number - 1]
    dynamics = network.layers[number - 1].neuron.dynamics
    first = dynamics.first_state(constants, dt)
    values = constants | {name: np.atleast_3d(first[name]) for name, _ in dynamics.start if np.any(first[name])}
    if placement.flaws(number):
        chosen, unit = np.full(network.shapes[number], chip.acts_on(number)), placement.unit(number)
        sizes = {"rest": placement.threshold(number)[0], "threshold": unit, "reach": THRESHOLDS_HELD * unit}
        values |= flaw_values(chip, str(number), chosen, sum(map(math.prod, network.shapes[1:number])), **sizes)
    return values
