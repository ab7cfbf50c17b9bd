"""Generate a model's standalone project."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import brian2
import numpy as np
from brian2.codegen.generators.cpp_generator import c_data_type
from brian2.core.variables import ArrayVariable

from ifmp_brian.host.requirements import require_extra
from ifmp_brian.runner.cpp_device import TunedDevice, render
from ifmp_brian.runner.model import Model, StepNetwork


@dataclass(frozen=True)
class Port:
    """An array that the program's front end fills or reads through the C++ function `access`.

    For an input, `access(length)` returns where to write that many items. For an output, `access()` returns the
    last trial's items, with `.data`, `.size` and `[]`.
    """

    name: str
    access: str
    symbol: str  # Brian2's name for it on the host
    kind: str  # "array" (fixed length), "vector", "matrix" or "buffer"
    dtype: str

    @property
    def c_type(self) -> str:
        return c_data_type(np.dtype(self.dtype))


FrontEnd = Callable[[Sequence[Port], Sequence[Port]], str]


def write_project(
    folder: Path,
    model: Model,
    backend: str,
    inputs: Sequence[str],
    front_end: FrontEnd,
    stored: Mapping[str, np.ndarray],
) -> tuple[list[Port], list[Port]]:
    """Write sources and a makefile into `folder`, and return the ports for `inputs` and the model's outputs.

    `front_end` turns those ports into C++ that defines `int front_end()` and calls `run_trial(steps)`.
    The values in `stored` become part of the project.
    """
    device = _new_device(backend)
    with device.generating():
        network = model.build()
        network.assign(stored)
        ports = (
            [_port(device, network, name, "put") for name in inputs],
            [_port(device, network, name, "get") for name in model.outputs],
        )
        device.prepare(network)
        state = _state(device, network)
        device.insert_code("before_start", "enter(argv[0], args);")
        device.insert_code("after_network_run", "leave(front_end());")
        brian2.prefs.core.stop_on_keyboard_interrupt = False
        network.run(0 * brian2.ms, namespace={})
        # Brian2 has no slot for functions in main.cpp other than the one for its progress report.
        device.report_func = '#include "front_end.h"'
        device.build(str(folder), compile=False, run=False)
    sizes = {f"static_arrays/{name}": array.nbytes for name, array in sorted(device.static_arrays.items())}
    # NumPy, which writes them, can overlook a full disk.
    if any((folder / name).stat().st_size != size for name, size in sizes.items()):
        raise OSError("the network's arrays were cut short: is the disk full?")
    trial = render("trial.h", cuda=device.cuda, inputs=ports[0], outputs=ports[1], static_arrays=sizes, **state)
    (folder / "front_end.h").write_text(trial + "\n" + front_end(*ports))
    (folder / "results").rmdir()
    return ports


def _new_device(backend: str) -> Any:
    if backend == "cuda":
        require_extra("cuda", "brian2cuda")
        from ifmp_brian.runner.cuda_device import CudaDevice

        return CudaDevice()
    return TunedDevice()


def _port(device: Any, network: StepNetwork, name: str, verb: str = "") -> Port:
    access = f"{verb}_{name.replace('.', '_')}"
    if name in network.buffers:
        return Port(name, access, name, "buffer", network.buffers[name].values.dtype.name)
    variable = network.variable(name)
    kind = "array" if not variable.dynamic else "vector" if variable.ndim == 1 else "matrix"
    return Port(name, access, device.get_array_name(variable, access_data=False), kind, np.dtype(variable.dtype).name)


def _state(device: Any, network: StepNetwork) -> dict[str, list[Any]]:
    """What the trial templates need to put the network back to rest, and to fetch its recordings from a GPU."""
    changing, group_arrays, spike_lists, on_host, rasters = [], [], [], [], []
    for owner in sorted(network.objects, key=lambda owner: owner.name):
        ports = {
            name: _port(device, network, f"{owner.name}.{name}")
            for name, variable in sorted(getattr(owner, "variables", {}).items())
            if isinstance(variable, ArrayVariable) and variable.owner.name == owner.name
        }
        public = {name: port for name, port in ports.items() if not name.startswith("_") or name == "_fired"}
        if isinstance(owner, brian2.NeuronGroup):
            changing += [port for name, port in public.items() if not owner.variables[name].constant]
            group_arrays += [port.symbol for port in public.values()]
            spike_lists += [ports[f"_{event}space"].symbol for event in sorted(owner.events)]
        elif isinstance(owner, brian2.SpikeMonitor | brian2.StateMonitor):
            changing += public.values()
            on_host.append(f"{owner.name}.N")
            if isinstance(owner, brian2.SpikeMonitor) and "i" in public:
                rasters.append({name: port.symbol for name, port in public.items() if port.kind == "vector"})
    return {
        "changing": changing,
        "group_arrays": group_arrays,
        "spike_lists": spike_lists,
        "on_host": on_host,
        "rasters": rasters,
    }
