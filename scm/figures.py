"""Whole figures of a network at work."""

import numpy as np
from matplotlib.figure import Figure, FigureBase

from scm.brian.simulation import simulate_brian2
from scm.data import Split
from scm.evaluation.agreement import count_mismatches
from scm.evaluation.scoring import Evaluation
from scm.frameworks.norse_twin import simulate_norse
from scm.network.description import SpikingNetwork
from scm.plots import plot_accuracy_by_step, plot_channels, plot_confusion, plot_frames, plot_raster

_MOST_LAYERS = 6


def draw_rasters(figure: FigureBase, network: SpikingNetwork, sample: np.ndarray, backend: str | None = "cpp") -> None:
    """One (T, ...) sample's spikes in Norse and, unless `backend` is None, in Brian2 beside them."""
    activities = {"Norse": simulate_norse(network, sample[None])}
    if backend:
        activities["Brian2"] = simulate_brian2(network, sample[None], backend)
    count = len(network.spiking)
    shown = np.linspace(0, count - 1, min(count, _MOST_LAYERS)).round().astype(int)
    ratios = [1] + [2] * len(shown)
    grid = figure.subplots(len(ratios), len(activities), sharex=True, squeeze=False, height_ratios=ratios)
    for (top, *rows), (name, activity) in zip(grid.T, activities.items(), strict=True):
        top.set_title(name + f", {len(shown)} of {count} layers" * (len(shown) < count))
        is_picture = sample.ndim == 4 and sample.shape[1] == 2 and sample.shape[2] > 1
        (plot_frames if is_picture else plot_channels)(top, sample)
        mismatches = count_mismatches(activity, activities["Norse"])
        for ax, n in zip(rows, shown, strict=True):
            plot_raster(ax, activity.spikes[n][0]).set_ylabel(f"layer {network.spiking[n]} neuron")
            differing = f", {mismatches[n]:,} mismatched" * (name == "Brian2")
            ax.set_title(f"{activity.spikes[n].sum():,} spikes{differing}", loc="right", fontsize="small")
        (top, *rows)[-1].set_xlabel("step")


def evaluation_figure(network: SpikingNetwork, split: Split, evaluation: Evaluation, backend: str = "cpp") -> Figure:
    """Confusion, accuracy against steps, and the rasters of the first sample, or of the first that differs."""
    figure = Figure(figsize=(14, 8.5), layout="constrained")
    scores, rasters = figure.subfigures(1, 2, squeeze=False, width_ratios=[1, 2])[0]
    upper, lower = scores.subplots(2)
    plot_confusion(upper, evaluation.confusion, evaluation.classes).set_title(f"{evaluation.samples:,} samples")
    plot_accuracy_by_step(lower, evaluation)
    n = evaluation.first_mismatch.sample if evaluation.first_mismatch else 0
    draw_rasters(rasters, network, split.frames[n], backend if evaluation.simulator == "brian2" else None)
    rasters.suptitle(f"Sample {n} of {split.source}, of class {split.labels[n]}", parse_math=False)
    return figure
