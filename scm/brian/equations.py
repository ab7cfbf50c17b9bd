"""A layer's neurons as Brian2 equations. One Euler step of them is Norse's step, with `leak = dt / tau`."""

from dataclasses import dataclass

import numpy as np

from scm.network.layers import Layer

# Brian2 has attributes of these names.
_RENAMED = {"threshold": "v_th", "reset": "v_reset"}


@dataclass(frozen=True)
class Neurons:
    equations: str
    threshold: str | None
    reset: str | None
    before_step: tuple[str, ...]  # statements
    relays: bool


def constants_of(layer: Layer) -> dict[str, np.ndarray]:
    """By their names in Brian2, without those that change nothing."""
    neutral = {"gain": 1, "rest": 0}
    kept = {name: values for name, values in layer.constants.items() if np.any(values != neutral.get(name, np.nan))}
    return {_RENAMED.get(name, name): values for name, values in kept.items()}


def neurons_of(layer: Layer) -> Neurons:
    constants = constants_of(layer)
    lines = ["current : 1  # from the connections, in this step", "delivered : integer (shared)"]
    lines.append(f"drive = {'gain * ' * ('gain' in constants)}current + bias : 1")
    lines += [f"{name} : 1 (constant{'' if values.ndim else ', shared'})" for name, values in constants.items()]
    inflow = "drive" + " + rest" * ("rest" in constants)
    if layer.relays:
        lines.append("v : 1")
    elif layer.leak is None:
        lines.append("dv/dt = drive / dt : 1")
    elif layer.synaptic_leak is None:
        lines.append(f"dv/dt = leak * ({inflow} - v) / dt : 1")
    else:
        lines.append(f"dv/dt = leak * (lingering + {inflow} - v) / dt : 1")
        lines.append("dlingering/dt = (drive - synaptic_leak * (lingering + drive)) / dt : 1")
    start = ("v += rest * int(t_in_timesteps == 0)",) * ("rest" in constants)
    if not layer.spiking:
        return Neurons("\n".join(lines), None, None, start, layer.relays)
    reset = "v -= v_th" if layer.reset is None else "v = v_reset"
    return Neurons("\n".join([*lines, "fired : 1"]), "v > v_th", f"{reset}\nfired = 1", (*start, "fired = 0"), False)
