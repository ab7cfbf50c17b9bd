"""SpikingJelly's neuron modules, from `activation_based`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from scm.frameworks.cells import Cell, Framework
from scm.frameworks.torch_imports import nn
from scm.network.tool_neurons import spikingjelly, stepped


def _node(charge: str, names: str, cell: Any, **constants: Any) -> Cell:
    constants |= {name: getattr(cell, name) for name in names.split()}
    return Cell(partial(spikingjelly, charge), constants | {"v_th": cell.v_threshold, "v_reset": cell.v_reset})


def _rate(cell: Any) -> Any:
    return 1 / cell.tau if hasattr(cell, "tau") else cell.w.sigmoid()


def _leaky(cell: Any) -> Cell:
    return _node(
        "LIF" if cell.decay_input else "LIF with whole input", "", cell, rate=_rate(cell), rest=cell.v_reset or 0
    )


def _nonlinear(charge: str, names: str, cell: Any) -> Cell:
    return _node(charge, names, cell, rate=_rate(cell))


def _filter(cell: Any) -> Cell:
    update = ["v += drive - (1 - drive) * v * rate"]
    return Cell(lambda **constants: stepped("v", update, constants), {"rate": _rate(cell)})


@contextmanager
def _at_rest(module: nn.Module, steps: int, samples: int) -> Iterator[None]:
    for part in module.modules():
        if hasattr(part, "named_memories"):
            part.reset()  # type: ignore[operator]
    yield


SPIKINGJELLY = Framework(
    "SpikingJelly",
    "from_spikingjelly",
    ("spikingjelly",),
    ("BaseNode", "SimpleBaseNode", "NonSpikingBaseNode", "SynapseFilter", "PSN", "MaskedPSN", "SlidingPSN"),
    dict.fromkeys(("IFNode", "SimpleIFNode"), partial(_node, "IF", ""))
    | dict.fromkeys(("LIFNode", "SimpleLIFNode", "ParametricLIFNode"), _leaky)
    | {
        "CUBALIFNode": partial(_node, "CUBA", "c_decay v_decay"),
        "QIFNode": partial(_nonlinear, "QIF", "a0 v_rest v_c"),
        "EIFNode": partial(_nonlinear, "EIF", "v_rest delta_T theta_rh"),
        "IzhikevichNode": partial(_nonlinear, "Izhikevich", "a0 v_rest v_c a b tau_w w_rest"),
        "SynapseFilter": _filter,
    },
    axes=lambda cell: "N" if getattr(cell, "step_mode", "m") == "s" else "TN",
    membrane=lambda cell, _: getattr(cell, "v", getattr(cell, "out_i", None)),
    at_rest=_at_rest,
)
