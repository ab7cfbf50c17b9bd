"""Norse's neuron modules as settings of `Layer`."""

from typing import Any

import numpy as np

from scm.frameworks.parametric_lif import ParametricAdLIF, ParametricLIF
from scm.frameworks.torch_imports import Tensor, nn, norse, torch
from scm.network.graph import per_neuron
from scm.network.layers import Shape
from scm.network.neurons import AdLIF

_modules, _resets = norse.module, norse.functional.reset
_KNOWN = {
    *(_modules.iaf.IAFCell, _modules.iaf.IAF, norse.LIFBoxCell, _modules.leaky_integrator_box.LIBoxCell),
    *(norse.LIFCell, norse.LIF, norse.LIFRecurrentCell, norse.LIFRecurrent, norse.LICell, norse.LI, norse.LILinearCell),
}
_FAMILIES = (_modules.snn.SNN, _modules.snn.SNNCell, _modules.snn.SNNRecurrent, _modules.snn.SNNRecurrentCell)
NEURON_MODULES = (*_FAMILIES, norse.LILinearCell, ParametricLIF)


def array(value: Any) -> np.ndarray:
    return value.detach().cpu().double().numpy() if isinstance(value, Tensor) else np.asarray(value, np.float64)


def neuron_settings(cell: nn.Module, shape: Shape) -> dict[str, Any]:
    """For neurons of `shape`. `gain`, if there, scales their input, and `kind` takes the rest as its constants."""
    if isinstance(cell, ParametricAdLIF):
        decay, slow_decay, coupling = (per_neuron(row, shape) for row in array(cell.constants))
        leak, slow_leak = 1 - decay, 1 - slow_decay
        constants = {"leak": leak, "adaptation_leak": slow_leak, "coupling": coupling / (leak * slow_leak)}
        return {"kind": AdLIF, "gain": 1 / leak, **constants}
    if isinstance(cell, ParametricLIF):
        leak = 1 - per_neuron(array(cell.decay), shape)
        return {"leak": leak, "threshold": per_neuron(1, shape), "gain": 1 / leak}
    if type(cell) not in _KNOWN:
        raise ValueError("only IF, LIF and leaky-integrator neurons are supported")
    p: Any = cell.p
    settings = {
        # Norse takes these products in the constants' own type, which stays float32 after .double().
        "leak": cell.dt * p.tau_mem_inv if hasattr(p, "tau_mem_inv") else None,
        "synaptic_leak": cell.dt * p.tau_syn_inv if hasattr(p, "tau_syn_inv") else None,
        "threshold": getattr(p, "v_th", None),
        "rest": p.v_leak if hasattr(p, "v_leak") else p.v_reset,
        "reset": getattr(p, "v_reset", 0.0),
    }
    if (method := getattr(p, "reset_method", _resets.reset_value)) is _resets.reset_subtract:
        settings["reset"] = None
    elif method is not _resets.reset_value:
        raise ValueError("its reset is neither reset_value nor reset_subtract")
    return {name: value if value is None else as_constant(value, shape) for name, value in settings.items()}


def as_constant(value: Any, shape: Shape) -> np.ndarray:
    """A number or tensor that torch broadcasts over values of `shape`."""
    values = array(torch.as_tensor(value, dtype=None if isinstance(value, Tensor) else torch.float64))
    if values.size == 1 or shape[1:] == (1, 1):
        return per_neuron(values, shape)
    sides = shape[::2] if shape[1] == 1 and values.shape[-2:-1] == shape[:1] else shape
    return per_neuron(np.broadcast_to(values.reshape(values.shape[-len(sides) :]), sides), shape)
