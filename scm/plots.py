"""Pictures of frames and spikes. Each `plot_` function takes and returns Matplotlib axes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from scm.evaluation.scoring import Evaluation
    from scm.evaluation.timeline import Timeline

_ROWS_OF_DOTS = 40


def plot_frames(ax: Axes, sample: np.ndarray) -> Axes:
    """One sample's (T, 2, H, W) frames side by side: ON events in red, OFF events in blue."""
    net = np.hstack(list(sample[:, 1].astype(float) - sample[:, 0]))
    limit = max(np.abs(net).max(), 1)
    ax.imshow(net, cmap="RdBu_r", vmin=-limit, vmax=limit, extent=(-0.5, len(sample) - 0.5, 0, 1), aspect="auto")
    ax.set(yticks=[], ylabel="events")
    return ax


def plot_channels(ax: Axes, sample: np.ndarray) -> Axes:
    """One sample's counts, with a row for each input."""
    counts = sample.reshape(len(sample), -1).T
    ax.imshow(counts, cmap="Greys", origin="lower", aspect="auto", vmax=max(np.percentile(counts, 99), 1e-9))
    ax.set(ylabel="input")
    return ax


def timeline_figure(timeline: "Timeline", title: str) -> Figure:
    """Each class's spikes against time, with a mark on the class chosen, above the rate of events."""
    (edges, rate, counts, chosen), classes = timeline.columns, timeline.classes
    figure = Figure(figsize=(11, min(3 + 0.22 * len(classes), 12)), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    seconds, rows = edges / 1000, np.arange(len(classes))
    mesh = upper.pcolormesh(seconds, np.append(rows, len(rows)) - 0.5, counts.T, cmap="Blues", vmin=0, rasterized=True)
    figure.colorbar(mesh, ax=upper, label="output spikes in a window", pad=0.01)
    marked = np.flatnonzero(chosen.any(axis=1))
    upper.hlines(chosen.argmax(axis=1)[marked], seconds[marked], seconds[marked + 1], "tab:orange", linewidth=3)
    if len(classes) <= 40:
        upper.set_yticks(rows, classes, parse_math=False)
    upper.set(ylabel="class", ylim=(len(classes) - 0.5, -0.5))
    merged = f"; the commonest of each {timeline.span} windows" * (timeline.span > 1)
    upper.set_title(f"{title}: the label is in orange{merged}", parse_math=False)
    lower.stairs(rate, seconds, color="black")
    lower.set(xlabel="middle of the window, from the first event (s)", ylabel="events a ms")
    return figure


def plot_confusion(ax: Axes, confusion: ArrayLike, classes: Sequence[str]) -> Axes:
    """Counts with a row for each true class. They are written out for up to 26 classes."""
    counts = np.asarray(confusion)
    ax.imshow(counts, cmap="Blues", norm=PowerNorm(0.4))
    ax.set(xlabel="predicted", ylabel="true")
    if len(classes) <= 26:
        crowded = max(map(len, classes)) > (2 if len(classes) <= 12 else 1)
        ax.set_xticks(range(len(classes)), classes, parse_math=False, rotation=90 * crowded)
        ax.set_yticks(range(len(classes)), classes, parse_math=False)
        for row, column in np.argwhere(counts):
            colour = "white" if counts[row, column] > counts.max() / 3 else "black"
            ax.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=7)
    return ax


def plot_accuracy_by_step(ax: Axes, evaluation: "Evaluation") -> Axes:
    curves = ("spikes", evaluation.spike_accuracy_by_step), ("membranes", evaluation.mp_accuracy_by_step)
    for label, shares in curves[evaluation.decided_by != "spikes" :]:
        ax.plot(range(1, len(shares) + 1), 100 * np.array(shares), marker="." if len(shares) < 50 else "", label=label)
    ax.set(xlabel="steps seen", ylabel="accuracy, %")
    ax.legend(title="from")
    return ax


def plot_raster(ax: Axes, spikes: np.ndarray, most: int | None = None) -> Axes:
    """A raster of (T, ...) spikes. With `most`, only so many neurons are drawn, evenly spread, and the axes say so."""
    size = spikes[0].size
    shown = np.linspace(0, size - 1, min(most or size, size)).round().astype(int)
    steps, neurons = np.nonzero(spikes.reshape(len(spikes), -1)[:, shown])
    if len(shown) <= _ROWS_OF_DOTS:
        style: dict[str, Any] = {"s": 12 if len(spikes) < 50 else 2, "linewidths": 0}
    else:  # dots would hide each other, where a step's dashes darken with their number
        style = {"marker": "_", "s": min(200 / len(spikes), 14) ** 2, "linewidths": np.clip(100 / len(shown), 0.05, 1)}
    ax.scatter(steps, shown[neurons], color="black", rasterized=len(steps) > 10_000, snap=False, **style)
    ax.set(xlim=(-0.5, len(spikes) - 0.5), ylim=(-0.06 * size, 1.06 * size - 1))
    if len(shown) < size:
        ax.set_title(f"{len(shown):,} of {size:,} neurons shown", loc="left", fontsize="small")
    return ax
