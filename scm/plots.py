"""Pictures of frames and spikes. Each function takes and returns Matplotlib axes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from scm.evaluation import Evaluation


def plot_frames(ax: Axes, sample: np.ndarray) -> Axes:
    """One sample's (T, 2, H, W) frames side by side: ON events in red, OFF events in blue."""
    net = np.hstack(list(sample[:, 1].astype(float) - sample[:, 0]))
    limit = max(np.abs(net).max(), 1)
    ax.imshow(net, cmap="RdBu_r", vmin=-limit, vmax=limit, extent=(-0.5, len(sample) - 0.5, 0, 1), aspect="auto")
    ax.set(yticks=[], ylabel="events")
    return ax


def plot_confusion(ax: Axes, confusion: ArrayLike, classes: Sequence[str]) -> Axes:
    """Counts with a row for each true class. They are written out for up to 26 classes."""
    counts = np.asarray(confusion)
    ax.imshow(counts, cmap="Blues", norm=PowerNorm(0.4))
    ax.set(xlabel="predicted", ylabel="true")
    if len(classes) <= 26:
        ax.set_xticks(range(len(classes)), classes, parse_math=False, rotation=90 * (max(map(len, classes)) > 2))
        ax.set_yticks(range(len(classes)), classes, parse_math=False)
        for row, column in np.argwhere(counts):
            colour = "white" if counts[row, column] > counts.max() / 3 else "black"
            ax.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=7)
    return ax


def plot_accuracy_by_step(ax: Axes, evaluation: "Evaluation") -> Axes:
    for label, shares in (("spikes", evaluation.spike_accuracy_by_step), ("membranes", evaluation.mp_accuracy_by_step)):
        ax.plot(range(1, len(shares) + 1), 100 * np.array(shares), marker="." if len(shares) < 50 else "", label=label)
    ax.set(xlabel="steps seen", ylabel="accuracy, %")
    ax.legend(title="from")
    return ax


def plot_raster(ax: Axes, spikes: np.ndarray, most: int = 40) -> Axes:
    """A raster of (T, ...) spikes, for at most `most` neurons evenly spread over the layer."""
    size = spikes[0].size
    shown = np.linspace(0, size - 1, min(most, size)).round().astype(int)
    steps, neurons = np.nonzero(spikes.reshape(len(spikes), -1)[:, shown])
    ax.scatter(steps, shown[neurons], s=12 if len(spikes) < 50 else 2, color="black", linewidths=0)
    ax.set(xlim=(-0.5, len(spikes) - 0.5), ylim=(-0.06 * size, 1.06 * size - 1))
    return ax
