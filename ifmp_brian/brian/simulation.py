"""Run a wired circuit over a batch of samples."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ifmp_brian.brian.builder import CircuitForm, model_of, parameters, stimulus_values, traced
from ifmp_brian.brian.fused import MOST_NEURONS, fused_model, fused_values
from ifmp_brian.brian.results import SpikeRecord
from ifmp_brian.brian.stimulus import Stimulus
from ifmp_brian.description.limits import check_size
from ifmp_brian.description.wiring import Wiring
from ifmp_brian.host.progress import progress_bar
from ifmp_brian.runner import Alter, Model, Trial, run_trials, spike_steps, trial_seed


@dataclass(frozen=True)
class Counts:
    """Spikes counted in Brian2, with a row for each sample."""

    outputs: np.ndarray
    spikes: np.ndarray
    synaptic_events: np.ndarray
    recordings: tuple[SpikeRecord, ...]
    potential: np.ndarray


def form_for(
    stimulus: Stimulus, dt: float, floor: float | None, editable: bool, copies: int = 1, **more: Any
) -> CircuitForm:
    """The plain network for `stimulus`. One that a user can edit always has a `v_floor`."""
    bursts, floored = editable and bool(stimulus.rates.max() > 1), editable or floor is not None
    return CircuitForm(
        copies, stimulus.coding, stimulus.changing, floored=floored, editable=editable, bursts=bursts, dt=dt, **more
    )


def plain_model(
    wiring: Wiring, form: CircuitForm, floor: float | None, alter: Alter | None
) -> tuple[Model, dict[str, np.ndarray]]:
    """The model, and the values that its trials share. An altered one has those built in."""
    model, shared = model_of(wiring, form), parameters(wiring, form, floor)
    return (model.altered(shared, alter), {}) if alter else (model, shared)


def count_spikes(
    wiring: Wiring,
    stimulus: Stimulus,
    steps: int,
    outputs: np.ndarray,
    backend: str,
    *,
    record: bool,
    membranes: tuple[int, ...],
    floor: float | None,
    dt: float,
    alter: Alter | None,
) -> Counts:
    """Simulate every sample from rest, and keep the counts of the output neurons numbered in `outputs`."""
    batch, neurons = len(stimulus.rates), sum(wiring.sizes.values())
    recorded = batch * int(steps) * (neurons * bool(record) + len(membranes))
    check_size(recorded, "recorded neuron steps", "use fewer samples or steps")
    # The runtime back end is always the plain network, against which the others are tested.
    fuse = neurons <= MOST_NEURONS and not (recorded or alter or stimulus.changing or floor or backend == "runtime")
    copies = 1 if recorded or alter else _copies(backend, wiring, stimulus, fuse)
    # Unaltered, the spikes do not depend on a step's length, so one program serves all.
    form = form_for(stimulus, dt if alter else 1e-3, floor, bool(alter), copies, spikes=record, membranes=membranes)
    starts = range(0, batch, copies)
    values: Iterable[dict[str, np.ndarray]] = (stimulus_values(wiring, stimulus, start, copies) for start in starts)
    if fuse:
        model, shared = (
            fused_model(wiring, copies, stimulus.coding),
            fused_values(parameters(wiring, replace(form, copies=1))),
        )
        values = map(fused_values, values)
    else:
        model, shared = plain_model(wiring, form, floor, alter)
    count_names = [name for name in model.outputs if "count" in name]
    carriers, potential = np.maximum(outputs - wiring.neurons["outputs"].start, 0), np.zeros((batch, len(outputs)))
    pooled, first_rectifier = wiring.pooled[carriers], wiring.neurons["rectifiers"].start
    fan_out = np.concatenate([wiring.fan_out(group) for group in wiring.sizes])
    found, recordings = np.zeros((batch, len(outputs) + 2), np.int64), []
    trials = (Trial(steps, each, trial_seed(stimulus.seed, start)) for start, each in zip(starts, values, strict=True))
    results = run_trials(model, shared, trials, backend)
    with closing(results), progress_bar("Simulating", batch, "sample") as bar:
        for start, result in zip(starts, results, strict=True):
            rows = found[start : start + copies]
            counts = np.concatenate([result[name] for name in count_names])
            counts = counts.reshape(neurons, copies)[:, : len(rows)]
            rows[:] = np.vstack([counts[outputs], counts.sum(axis=0), fan_out @ counts]).T
            potential[start : start + copies] = (pooled @ counts[first_rectifier:][: pooled.shape[1]]).T
            if recorded:
                recordings.append(_recording(wiring, form, result, steps))
            bar.update(len(rows))
    potential -= steps * wiring.gamma[carriers]
    return Counts(found[:, :-2], found[:, -2], found[:, -1], tuple(recordings), potential)


def _copies(backend: str, wiring: Wiring, stimulus: Stimulus, fused: bool) -> int:
    """How many samples one Brian2 network holds. A compiled one's must not depend on the batch."""
    neurons = sum(wiring.sizes.values())
    if backend == "runtime":
        return max(1, min(len(stimulus.rates), 2**20 // neurons))
    if backend == "cuda":
        return 1 if stimulus.changing else 8192 if fused else max(1, min(1024, 2**22 // neurons))
    if fused:
        return 128 if neurons <= 12 else 64
    # Copies fill the processor's vectors, unless wide layers do that already or copies would overflow its cache.
    wide_layers = neurons > 256 and wiring.sizes["outputs"] >= 16 * len(wiring.first)
    return 1 if stimulus.changing or wide_layers or neurons > 4096 else 64 if neurons <= 64 else 32


def _recording(wiring: Wiring, form: CircuitForm, result: Mapping[str, np.ndarray], steps: int) -> SpikeRecord:
    when, who, membranes = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)], {}
    for group, numbers in wiring.neurons.items():
        if form.spikes:
            when.append(spike_steps(result[f"{group}_spikes.t"], form.dt))
            who.append(result[f"{group}_spikes.i"] + numbers.start)
        for column, neuron in enumerate(traced(wiring, form, group)):
            membranes[numbers[neuron]] = result[f"{group}_trace.v"].reshape(steps, -1)[:, column]
    fired_at = np.concatenate(when)
    order = np.argsort(fired_at, kind="stable")
    return SpikeRecord(fired_at[order], np.concatenate(who)[order], membranes, wiring.neurons, steps)
