"""A convolutional network in Brian2, against plain `Synapses` in C++ standalone mode, and against Norse.

Weights and frames are simulated. Every contender returns the output's spike counts.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np
from harness import Task

SYNAPSES, DOUBLE = "Brian2 Synapses", "Norse float64"
# Input size, steps, and (channels, kernel, stride) for each layer before the readout.
NETWORKS = {
    "compact": (34, 9, [(16, 5, 2), (32, 3, 2), (64, 3, 2), (256, 5, 0)]),
    "64-channel": (32, 20, [(64, 3, 1), (64, 3, 1), (64, 3, 2)]),
}


def made(name: str, samples: int):
    """The network, with 10 to 15 % of each hidden layer firing, and its frames."""
    from scm import Layer, SpikingNetwork, readout_layer

    (side, steps, plan), rng = NETWORKS[name], np.random.default_rng(0)
    shape, layers = (2, side, side), []
    for channels, kernel, stride in plan:
        weight = rng.normal(size=(channels, shape[0], kernel, kernel))
        weight = (weight - weight.mean(axis=(1, 2, 3), keepdims=True)) * (5.5 if layers else 4) / weight[0].size ** 0.5
        layers.append(Layer(weight, np.full(channels, 0.1), stride or 1, kernel // 2 if stride else 0))
        shape = layers[-1].output_shape(shape)
    layers.append(readout_layer(rng.normal(size=(10, np.prod(shape))), np.zeros(10), shape))
    frames = rng.poisson(0.2, (samples, steps, 2, side, side)).astype(np.uint8)
    return SpikingNetwork((2, side, side), steps, tuple(layers), tuple("0123456789")), frames


def _ours(*case) -> Callable[[], np.ndarray]:
    from scm import respond_brian2

    network, frames = made(*case)
    return lambda: respond_brian2(network, frames)[0]


def _norse(precision: str, *case) -> Callable[[], np.ndarray]:
    import torch
    from norse.torch import LIFBoxCell, LIFBoxParameters, SequentialState

    (network, frames), kind, parts = made(*case), getattr(torch, precision), []
    for layer, shape in zip(network.layers, network.shapes, strict=False):
        weight, bias, leak, v_th = (
            torch.tensor(v, dtype=kind) for v in (layer.weight, layer.bias, layer.leak, layer.threshold)
        )
        if weight.shape[1:] == shape:
            parts += [torch.nn.Flatten(), linear := torch.nn.Linear(1, 1)]
            linear.weight.data, linear.bias.data = weight.flatten(1), bias
        else:
            parts.append(conv := torch.nn.Conv2d(1, 1, weight.shape[2:], layer.stride, layer.padding))
            conv.weight.data, conv.bias.data = weight.contiguous(memory_format=torch.channels_last), bias
        parts.append(LIFBoxCell(LIFBoxParameters(leak, v_th=v_th, method="heaviside"), dt=1.0))
    model = SequentialState(*parts)

    @torch.no_grad()
    def counts(batch: torch.Tensor) -> torch.Tensor:
        state, total = None, 0
        for step in batch.unbind(1):
            spikes, state = model(step.to(kind, memory_format=torch.channels_last), state)
            total = total + spikes
        return total

    size = 64 if case[0] == "compact" else 4  # the quickest batch sizes for it
    return lambda: torch.cat([counts(batch) for batch in torch.from_numpy(frames).split(size)]).numpy()


def _synapses(*case) -> Callable[[], np.ndarray]:
    """All samples in one run, one after the other. A warm call runs the compiled program again."""
    import brian2

    from scm import build_brian2

    (network, frames), folder, monitor = made(*case), tempfile.mkdtemp(), []

    def call() -> np.ndarray:
        if monitor:
            subprocess.run("./main", cwd=folder, check=True, capture_output=True)
            return np.zeros(0)
        brian2.set_device("cpp_standalone", directory=folder)
        brian2.prefs.devices.cpp_standalone.openmp_threads = 0  # its OpenMP does not share out synapses
        built = build_brian2(network, np.concatenate(frames), synapses=True)
        for n in network.spiking:
            built[f"layer{n}"].run_regularly("v = 0", dt=network.steps * brian2.ms, when="start")
            built[f"spikes{n}"].active = n == network.readout
        built.run(frames.shape[0] * network.steps * brian2.ms, namespace={})
        print(f"{SYNAPSES}: {brian2.device._last_run_time:.3g} s without its start-up", file=sys.stderr)
        monitor.append(built[f"spikes{network.readout}"])
        samples = np.rint(monitor[0].t[:] / brian2.ms).astype(int) // network.steps
        return np.bincount(samples * 10 + monitor[0].i[:], minlength=len(frames) * 10).reshape(-1, 10)

    return call


def _agree(ours: np.ndarray, theirs: np.ndarray, name: str) -> bool:
    # In float32, rounding decides a few spikes, and these random networks are chaotic.
    return np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.9 if "32" in name else np.array_equal(ours, theirs)


TASKS = [
    Task(
        "A convolutional network in Brian2",
        size,
        f"{name} net, {samples:,} samples",
        partial(_ours, name, samples),
        {f"Norse {precision}": partial(_norse, precision, name, samples) for precision in ("float64", "float32")}
        | ({SYNAPSES: partial(_synapses, name, samples)} if size != "large" else {}),
        _agree,
        {DOUBLE: 2, SYNAPSES: 20},
        {SYNAPSES: 10},
    )
    for size, name, samples in (
        ("small", "compact", 1),
        ("usual", "compact", 500),
        ("usual", "64-channel", 16),
        ("large", "compact", 5000),
        ("large", "64-channel", 160),
    )
]
