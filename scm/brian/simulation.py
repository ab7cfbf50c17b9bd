"""Run a described network in Brian2."""

import weakref
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ifmp_brian.host.memory_maps import release_pages
from ifmp_brian.runner import Trial, run_trials, spike_steps
from scm.brian.builder import NetworkForm, frame_values, model_of, parameters
from scm.network.activity import Activity, check_recording
from scm.network.description import SpikingNetwork

# Rearranging the weights takes longer than running a sample, and a description never changes.
_parameters: "weakref.WeakKeyDictionary[SpikingNetwork, dict[str, np.ndarray]]" = weakref.WeakKeyDictionary()


def _run(
    network: SpikingNetwork, frames: np.ndarray, lengths: Any, form: NetworkForm, outputs: Iterable[str], backend: str
) -> Iterator[Mapping[str, np.ndarray]]:
    if network not in _parameters:
        _parameters[network] = parameters(network)

    def trials() -> Iterator[Trial]:
        for sample, length in zip(frames, np.broadcast_to(lengths, len(frames)).tolist(), strict=True):
            yield Trial(length, frame_values(np.array(sample[:length])))
            release_pages(sample)

    if np.can_cast(frames.dtype, np.int16):  # a quarter of the bytes to send
        form = replace(form, frame_type=np.int16)
    return run_trials(model_of(network, form, tuple(outputs)), _parameters[network], trials(), backend)


def stream_brian2(
    network: SpikingNetwork, frames: np.ndarray, backend: str = "cpp", membranes: Collection[int] = ()
) -> Generator[Activity, None, None]:
    """Run each sample from rest, and yield what its monitors saw as a batch of one."""
    frames = network.check_frames(frames)
    check_recording(network, frames[:1], membranes)
    steps, spiking, traced = frames.shape[1], network.spiking, tuple(sorted(set(membranes)))
    evidence = "evidence.drive" if network.readout in spiking else "evidence.v"
    outputs = [evidence, *(f"spikes{n}.{v}" for n in spiking for v in "it"), *(f"membranes{n}.v" for n in traced)]

    def as_layer(values: np.ndarray, number: int) -> np.ndarray:
        channels, height, width = network.shapes[number]
        return values.reshape(1, steps, height, width, channels).transpose(0, 1, 4, 2, 3)

    def raster(result: Mapping[str, np.ndarray], number: int) -> np.ndarray:
        spikes = np.zeros((steps, np.prod(network.shapes[number])), bool)
        spikes[spike_steps(result[f"spikes{number}.t"]), result[f"spikes{number}.i"]] = True
        return as_layer(spikes, number)

    for result in _run(network, frames, steps, NetworkForm(membranes=traced), outputs, backend):
        spikes = {n: raster(result, n) for n in spiking}
        drive = as_layer(result[evidence], network.readout).reshape(1, steps, -1)
        fired = spikes.get(network.readout, np.zeros(drive.shape, bool)).reshape(drive.shape)
        yield Activity(
            tuple(spikes.values()), fired, drive, {n: as_layer(result[f"membranes{n}.v"], n) for n in traced}
        )


def simulate_brian2(
    network: SpikingNetwork, frames: np.ndarray, backend: str = "cpp", membranes: Collection[int] = ()
) -> Activity:
    """Run (N, T, C, H, W) frames from rest. Keep every spike, and the membranes of the layers numbered."""
    check_recording(network, network.check_frames(frames), membranes)
    return Activity.join(list(stream_brian2(network, frames, backend, membranes)))


def total_outputs(network: SpikingNetwork) -> tuple[str, str]:
    return f"layer{network.readout}.count", f"layer{network.readout}.potential"


def respond_brian2(
    network: SpikingNetwork, frames: np.ndarray, backend: str = "cpp", lengths: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The output's (N, classes) spike counts and summed potentials. Sample n runs for `lengths[n]` steps."""
    frames, names = network.check_frames(frames), total_outputs(network)
    lengths = frames.shape[1] if lengths is None else lengths
    channels = network.shapes[network.readout][0]
    results = _run(network, frames, lengths, NetworkForm(spikes=False), names, backend)
    counts, potential = zip(
        *([r[name].reshape(-1, channels).T.ravel() for name in names] for r in results), strict=True
    )
    return np.array(counts), np.array(potential)
