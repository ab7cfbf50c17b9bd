"""Generate a model's standalone project."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import brian2
import numpy as np
from brian2.core.variables import ArrayVariable
from brian2.synapses.synapses import SynapticPathway

from ifmp_brian.host.requirements import require_extra
from ifmp_brian.runner.cpp_device import TunedDevice, render
from ifmp_brian.runner.model import Model, Port
from ifmp_brian.runner.network import StepNetwork

_RUNNABLE = (
    *(brian2.NeuronGroup, brian2.Subgroup, brian2.Synapses, brian2.PoissonGroup, brian2.SpikeGeneratorGroup),
    brian2.CodeRunner,  # monitors, and the parts of the others
)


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

    `front_end` turns those ports into C++ that defines `int front_end()` and calls `run_trial(steps, seed)`.
    The values in `stored` become part of the project.
    """
    device = _new_device(backend)
    with device.generating():
        if not device.cuda:
            device.seed(0)  # every worker then draws the same random weights and starting values
        network = model.build()
        _check_objects(network)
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


def _check_objects(network: StepNetwork) -> None:
    for part in network.sorted_objects:
        if not isinstance(part, _RUNNABLE):
            raise NotImplementedError(f"{part.name} is a {type(part).__name__}, which only the runtime back end runs")
        if part.clock is not network.clock:
            raise NotImplementedError(f"{part.name} has a clock of its own: give it clock=network.clock")


def _port(device: Any, network: StepNetwork, name: str, verb: str = "") -> Port:
    access = f"{verb}_{name.replace('.', '_')}"
    if name in network.buffers:
        return Port(name, access, network.buffers[name].name, "buffer", network.buffers[name].values.dtype.name)
    return _array_port(device, name, access, network.variable(name))


def _array_port(device: Any, name: str, access: str, variable: ArrayVariable) -> Port:
    kind = "array" if not variable.dynamic else "vector" if variable.ndim == 1 else "matrix"
    return Port(name, access, device.get_array_name(variable, access_data=False), kind, np.dtype(variable.dtype).name)


def _state(device: Any, network: StepNetwork) -> dict[str, list[Any]]:
    """What the trial templates need to put the network back as it was built, and to fetch its recordings from a GPU."""
    state: dict[str, list[Any]] = {
        name: [] for name in ("changing", "recorded", "group_arrays", "spike_lists", "queues", "on_host", "rasters")
    }
    for owner in sorted(network.sorted_objects, key=lambda owner: owner.name):
        own = {
            name: variable
            for name, variable in sorted((getattr(owner, "variables", None) or {}).items())
            if isinstance(variable, ArrayVariable) and variable.owner.name == owner.name and variable.name == name
        }
        ports = {name: _array_port(device, f"{owner.name}.{name}", "", variable) for name, variable in own.items()}
        lists = [f"_{event}space" for event in sorted(getattr(owner, "events", ())) if f"_{event}space" in own]
        if isinstance(owner, brian2.EventMonitor | brian2.StateMonitor | brian2.PopulationRateMonitor):
            state["recorded"] += [port for name, port in ports.items() if not name.startswith("_")]
            state["on_host"].append(f"{owner.name}.N")
            if isinstance(owner, brian2.EventMonitor) and "i" in ports:
                state["rasters"].append({name: port.symbol for name, port in ports.items() if port.kind == "vector"})
        elif isinstance(owner, SynapticPathway):
            state["queues"] += [owner.name] * (owner.synapses.name not in network.swept | network.once)
        else:
            state["changing"] += [port for name, port in ports.items() if not own[name].constant and name not in lists]
            state["spike_lists"] += [ports[name].symbol for name in lists]
            if isinstance(owner, brian2.NeuronGroup):
                state["group_arrays"] += [port.symbol for name, port in ports.items() if not name.startswith("_")]
    return state
