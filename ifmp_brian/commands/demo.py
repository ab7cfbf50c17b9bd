"""Iris flowers, classified from Brian2 spikes."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

from ifmp_brian.brian.results import Classification
from ifmp_brian.classifiers.margin_svc import MarginSVC
from ifmp_brian.convergence import rate_convergence
from ifmp_brian.plots import plot_convergence, plot_raster


def run_demo(folder: Path, backend: str) -> tuple[Classification, np.ndarray, Path, Path]:
    """Return the held-out flowers' classification and true species, and the two figures drawn into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    iris = load_iris()
    species = iris.target_names[iris.target]
    X_train, X_test, y_train, y_test = train_test_split(
        iris.data, species, test_size=0.3, stratify=species, random_state=0
    )
    model = MarginSVC(random_state=0).fit(X_train, y_train)
    compiled = backend != "runtime"
    result = model.simulate(X_test, None if compiled else 10_000, backend=backend)

    flowers = [np.flatnonzero(y_test == name)[0] for name in model.classes_]
    shown = model.simulate(X_test[flowers], steps=300, backend=backend, record=True)
    groups = shown.simulation.recordings[0].neurons
    figure = Figure(figsize=(9, 6), layout="constrained")
    counts, raster = figure.subplots(2, height_ratios=[1, 3])
    neurons = [
        *groups["inputs"],
        *groups["rectifiers"][::4],
        *groups["outputs"],
    ]
    plot_raster(raster, shown.simulation.recordings, neurons)
    for c, name in enumerate(model.classes_):
        rates = result.simulation.rate[flowers, c]
        counts.bar_label(counts.bar(np.arange(3) + 0.25 * (c - 1), rates, 0.23, label=name), fmt="%.2f")
    counts.set(
        xlim=(-0.5, 2.5),
        ylim=(0, 1),
        ylabel="output rate",
        title="Three held-out flowers in the spiking classifier",
    )
    counts.set_xticks(range(3), [f"a {name} flower" for name in y_test[flowers]])
    counts.legend(ncols=3, fontsize="small", loc="upper center", frameon=False)
    raster_path, convergence_path = folder / "ifmp_raster.png", folder / "ifmp_convergence.png"
    figure.savefig(raster_path, dpi=100)

    rates = np.random.default_rng(0).uniform(0.35, 0.9, (256, 2))
    curves = rate_convergence(rates, [100, 300, 1_000, 3_000, 10_000] + [30_000, 100_000] * compiled, backend=backend)
    figure = Figure(figsize=(6, 4.5), layout="constrained")
    plot_convergence(figure.subplots(), curves).set_title("A two-input unit against exact margin propagation")
    figure.savefig(convergence_path, dpi=100)
    return result, y_test, raster_path, convergence_path
