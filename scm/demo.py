"""The whole pipeline on simulated events, with no download."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from scm.backbone import simulate_norse
from scm.builder import simulate_brian2
from scm.data.sensor import simulated_digits
from scm.evaluation import Evaluation, evaluate
from scm.plots import plot_frames, plot_layer
from scm.training import train


def run_demo(folder: Path, backend: str, log: Callable[[str], None]) -> tuple[Evaluation, Path]:
    """Train, evaluate in Brian2, and draw one test sample's spikes into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    training, test = simulated_digits()
    network, _ = train(training, epochs=10, log=log)
    evaluation = evaluate(network, test, "brian2", backend)

    sample = test.frames[:1]
    brian2, norse = simulate_brian2(network, sample, backend), simulate_norse(network, sample)
    figure = Figure(figsize=(8, 9), layout="constrained")
    top, *rows = figure.subplots(len(network.layers) + 1, sharex=True, height_ratios=[1] + [2] * len(network.layers))
    plot_frames(top, sample[0]).set_title(f"Simulated events of a {test.labels[0]}, and the spikes that they cause")
    for n, ax in enumerate(rows):
        plot_layer(ax, brian2.spikes[n][0], norse.spikes[n][0], most=16).set_ylabel(f"layer {n + 1} neuron")
    rows[-1].set(xlabel="step", ylabel="readout class", yticks=range(len(network.classes)), yticklabels=network.classes)
    figure.legend(*rows[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    path = folder / "scm_raster.png"
    figure.savefig(path, dpi=100)
    return evaluation, path
