"""Score a network on a split, batch by batch, and compare Brian2's spikes with Norse's."""

import itertools
import math
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ifmp_brian.host.memory_maps import release_pages
from ifmp_brian.host.progress import progress_bar
from ifmp_brian.validation import check_choice
from scm.brian.simulation import stream_brian2
from scm.data import Framing, Split
from scm.data.objects import read_data
from scm.evaluation.agreement import Mismatch, count_mismatches, first_mismatch
from scm.evaluation.costs import fan_out
from scm.frameworks.norse_twin import simulate_norse
from scm.network.activity import Activity
from scm.network.description import SpikingNetwork
from scm.scores import Scores, decide, tally

SIMULATORS = ("brian2", "norse")
_BATCH, _BATCH_BYTES = 32, 2**27


@dataclass(frozen=True)
class Evaluation(Scores):
    """The tuples by layer have an item for each of `layers`, those that spike."""

    simulator: str
    layers: tuple[str, ...]
    spikes_by_layer: tuple[int, ...]
    firing_rates: tuple[float, ...]  # spikes for each neuron and step
    synaptic_operations: float  # for each sample, with those of the input's events
    spike_accuracy_by_step: tuple[float, ...]
    mp_accuracy_by_step: tuple[float, ...]
    classes: tuple[str, ...]
    confusion: list[list[int]]  # rows are true classes, and columns predictions
    mismatches_by_layer: tuple[int, ...] | None  # against Norse in float64; None for Norse itself
    first_mismatch: Mismatch | None

    @property
    def mismatched_spikes(self) -> int | None:
        return None if self.mismatches_by_layer is None else sum(self.mismatches_by_layer)


def tally_by_step(fired: np.ndarray, drive: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """What `Scores.from_tally` takes, had each run of (N, T, classes) output ended after 1, 2, ... T steps."""
    return tally(fired.cumsum(axis=1).T, drive.cumsum(axis=1).T, targets)


def class_numbers(classes: tuple[str, ...], split: Split) -> np.ndarray:
    numbers = {name: n for n, name in enumerate(classes)}
    if unknown := sorted(set(map(str, split.labels)) - numbers.keys()):
        raise ValueError(
            f"{split.source} has classes that the network was not trained on: {unknown[:10]}. "
            f"Its own are {list(classes[:10])}; for a NIR graph, `classes` names them"
        )
    if len(split.labels) != len(split.frames):
        raise ValueError(f"{split.source} has {len(split.labels)} labels for {len(split.frames)} samples")
    return np.array([numbers[str(label)] for label in split.labels])


def evaluate(
    network: SpikingNetwork,
    split: Any,
    simulator: str = "brian2",
    backend: str = "cpp",
    reference: SpikingNetwork | None = None,
) -> Evaluation:
    """Score `network`. Brian2's spikes are compared with those of `reference`, by default itself, in Norse.

    `split` is a `Split`, or anything that `as_split` takes. Events are framed as the network's training data was.
    """
    check_choice("simulator", simulator, SIMULATORS)
    split = _as_trained(network, split)
    all_frames, targets = network.check_frames(split.frames), class_numbers(network.classes, split)
    samples, steps = all_frames.shape[:2]
    lengths = np.full(samples, steps) if split.lengths is None else split.lengths
    batch = min(max(_BATCH_BYTES // ((steps + 32) * sum(map(math.prod, network.shapes))), 1), _BATCH)
    sent = {n: np.zeros(network.shapes[n]) for n in (0, *network.spiking)}
    mismatches, first, reference = np.zeros(len(network.spiking), np.int64), None, reference or network
    totals, confusion = np.zeros((), np.int64), np.zeros((len(network.classes),) * 2, np.int64)
    stream = stream_brian2(network, all_frames, backend)  # it starts with the first sample asked of it
    with closing(stream), progress_bar("Evaluating", samples, "sample") as bar:
        for start in range(0, samples, batch):
            frames, wanted, ends = (values[start : start + batch] for values in (all_frames, targets, lengths))
            if simulator == "norse":
                activity = _until(simulate_norse(network, frames), ends)
            else:
                activity = _until(Activity.join(list(itertools.islice(stream, len(frames)))), ends)
                twin = _until(simulate_norse(reference, frames), ends)
                mismatches += count_mismatches(activity, twin)
                if first is None and mismatches.any():
                    first = first_mismatch((network, reference), (activity, twin), frames, start, backend)
            for counts, spikes in zip(sent.values(), (np.abs(frames), *activity.spikes), strict=True):
                counts += spikes.sum(axis=(0, 1), dtype=np.int32 if spikes.dtype == bool else None)
            totals = totals + tally_by_step(activity.fired, activity.drive, wanted)
            np.add.at(confusion, (wanted, decide(activity.spike_counts, activity.potential)), 1)
            release_pages(all_frames)
            bar.update(len(frames))
    by_step, reach = [Scores.from_tally(row) for row in totals], fan_out(network)
    return Evaluation(
        **asdict(by_step[-1]),
        simulator=simulator,
        layers=tuple(map(network.title, network.spiking)),
        spikes_by_layer=tuple(int(sent[n].sum()) for n in network.spiking),
        firing_rates=tuple(float(sent[n].mean() / lengths.sum()) for n in network.spiking),
        synaptic_operations=sum(float(np.sum(counts * reach[n])) for n, counts in sent.items()) / samples,
        spike_accuracy_by_step=tuple(scores.spike_accuracy for scores in by_step),
        mp_accuracy_by_step=tuple(scores.mp_accuracy for scores in by_step),
        classes=network.classes,
        confusion=confusion.tolist(),
        mismatches_by_layer=None if simulator == "norse" else tuple(mismatches.tolist()),
        first_mismatch=first,
    )


def _as_trained(network: SpikingNetwork, data: Any) -> Split:
    framing = Framing(**network.provenance.get("framing") or {})
    split = read_data(data, "test", framing)
    cut_here = split.framing and not isinstance(data, Split) and split.details.get("variant") != "shards"
    if cut_here and not (framing.by or framing.bin_ms):
        raise ValueError(
            'the network does not say how events are cut into frames: pass as_split(data, "test", framing=...)'
        )
    return split


def _until(activity: Activity, lengths: np.ndarray) -> Activity:
    """Erase what happened after each recording's end, which would depend on how long the longest one is."""
    for sample in np.flatnonzero(lengths < activity.drive.shape[1]):
        for values in (*activity.spikes, activity.fired, activity.drive):
            values[sample, lengths[sample] :] = 0
    return activity
