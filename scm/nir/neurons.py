"""NIR's neurons, whose time is continuous, as forward Euler steps."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from scm.network import graph
from scm.network.graph import Node, per_neuron

_PARAMETERS = ("r", "tau", "tau_mem", "tau_syn", "w_in", "v_leak", "v_threshold", "v_reset")
_LEAST_RATE = 100  # in Hz; an integrator's smaller r may be a gain, and says nothing of the step


def implied_step(nodes: Iterable[Any]) -> float | None:
    """The step that a graph was made for, if it shows: snnTorch and SpikingJelly set r to tau / dt, or to 1 / dt.

    All of its scaled neurons must agree on one round number.
    """
    scaled = [node for node in nodes if np.any(np.asarray(getattr(node, "r", 0)) > 1)]
    leaky = [np.ravel(_tau(node) / node.r) for node in scaled if _tau(node) is not None]
    steps = leaky + [np.ravel(1 / node.r) for node in scaled if _tau(node) is None and np.min(node.r) >= _LEAST_RATE]
    if not steps:
        return None
    dt = float(f"{np.median(np.concatenate(steps)):.3g}")
    return dt if dt > 0 and np.allclose(np.concatenate(steps), dt, 1e-4, 0) else None


def _tau(node: Any) -> np.ndarray | None:
    return getattr(node, "tau", getattr(node, "tau_mem", None))


def known_step(dt: float | None) -> float:
    if dt is None:
        raise ValueError("it depends on the step, which the graph does not show: give `dt` in seconds")
    return dt


def neurons(name: str, node: Any, x: Node, dt: float | None, subtract: bool) -> Node:
    values = {key: per_neuron(getattr(node, key), x.shape) for key in _PARAMETERS if hasattr(node, key)}

    def leak(tau: np.ndarray | None) -> np.ndarray | None:
        if tau is None:
            return None
        if np.any(tau < (step := known_step(dt)) * (1 - 1e-6)):
            raise ValueError(f"its time constant of {tau.min():g} s is below the step of {dt:g} s: give the graph's dt")
        return np.minimum(step / tau, 1)

    settings: dict[str, Any] = {
        "leak": leak(values.get("tau", values.get("tau_mem"))),
        "synaptic_leak": leak(values.get("tau_syn")),
        "threshold": values.get("v_threshold"),
        "rest": values.get("v_leak", per_neuron(0, x.shape)),
        "reset": None if subtract else values.get("v_reset"),
    }
    gain = values["r"] * (values["w_in"] * settings["synaptic_leak"] if "w_in" in values else 1)
    # Without a leak, Norse and Sinabs add r * input a step. SpikingJelly adds dt times that, with r = 1 / dt.
    if settings["leak"] is None and gain.min() == gain.max() > (1 if dt else math.sqrt(_LEAST_RATE)):
        step = known_step(dt)
        gain = gain * step if step < 1 and gain.max() > 1 / math.sqrt(step) else gain
    return Node("neurons", name, x.shape, [graph.scale(name, x, gain)], settings)
