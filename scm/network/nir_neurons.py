"""NIR's neurons, whose time is continuous, as forward Euler steps."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from scm.network import graph
from scm.network.graph import Node, per_neuron

_PARAMETERS = ("r", "tau", "tau_mem", "tau_syn", "w_in", "v_leak", "v_threshold", "v_reset")


def implied_step(nodes: Iterable[Any]) -> float | None:
    """The step that a graph was made for, if it shows: snnTorch and SpikingJelly set r to tau / dt, or to 1 / dt."""
    scaled = (node for node in nodes if np.all(np.asarray(getattr(node, "r", 1)) > 1))
    steps = [np.ravel(getattr(node, "tau", getattr(node, "tau_mem", 1)) / node.r) for node in scaled]
    return next((dt for dt in (1e-3, 1e-4) if steps and np.allclose(np.concatenate(steps), dt, 1e-4, 0)), None)


def neurons(name: str, node: Any, x: Node, dt: float, subtract: bool) -> Node:
    values = {key: per_neuron(getattr(node, key), x.shape) for key in _PARAMETERS if hasattr(node, key)}

    def leak(tau: np.ndarray | None) -> np.ndarray | None:
        if tau is not None and np.any(tau < dt * (1 - 1e-6)):
            raise ValueError(f"its time constant of {tau.min():g} s is below the step of {dt:g} s: give the graph's dt")
        return None if tau is None else np.minimum(dt / tau, 1)

    settings: dict[str, Any] = {
        "leak": leak(values.get("tau", values.get("tau_mem"))),
        "synaptic_leak": leak(values.get("tau_syn")),
        "threshold": values.get("v_threshold"),
        "rest": values.get("v_leak", per_neuron(0, x.shape)),
        "reset": None if subtract else values.get("v_reset"),
    }
    gain = values["r"] * (values["w_in"] * settings["synaptic_leak"] if "w_in" in values else 1)
    # Without a leak, Norse and Sinabs add r * input a step. SpikingJelly adds dt times that, with r = 1 / dt.
    if settings["leak"] is None and dt < 1 and gain.min() == gain.max() > 1 / math.sqrt(dt):
        gain = gain * dt
    return Node("neurons", name, x.shape, [graph.scale(name, x, gain)], settings)
