"""Pictures of a recording."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ifmp_brian.host.figure_file import save_figure
from scm.events.recording import Recording

_PANELS, _RATE_BINS, _MOST_PIXELS = 4, 100, 320
_COLOURS = {"ON": "tab:red", "OFF": "tab:blue"}


def plot_events(ax: Axes, events: np.ndarray, height: int, width: int) -> Axes:
    """ON less OFF events at each pixel: red where the scene brightened, blue where it darkened."""
    height, width = max(height, 1), max(width, 1)
    factor = -(-max(height, width) // _MOST_PIXELS)
    net = np.zeros((-(-height // factor), -(-width // factor)))
    np.add.at(net, (events["y"] // factor, events["x"] // factor), 2 * events["p"] - 1)
    # A percentile, so that hot pixels do not wash out the scene.
    limit = np.percentile(np.abs(net[net != 0]), 95, method="lower") if net.any() else 1
    ax.imshow(net, cmap="RdBu_r", vmin=-limit, vmax=limit, extent=(-0.5, width - 0.5, height - 0.5, -0.5))
    return ax


def plot_row(ax: Axes, recording: Recording) -> Axes:
    """The events of each channel against time, for a recording without a picture."""
    events, span = recording.events, max(recording.duration_us, 1) / 1e6
    bins, extent = (2 * _RATE_BINS, min(recording.width, _MOST_PIXELS)), ((0, span), (-0.5, recording.width - 0.5))
    ax.hist2d(
        (events["t"] - events["t"][:1]) / 1e6, events["x"], bins=bins, range=extent, cmap="Greys", norm=PowerNorm(0.5)
    )
    ax.set(ylabel="channel")
    return ax


def plot_event_rate(ax: Axes, recording: Recording) -> Axes:
    seconds = (recording.events["t"] - recording.events["t"][:1]) / 1e6
    span = max(recording.duration_us, 1) / 1e6
    for polarity, (label, colour) in zip((1, 0), _COLOURS.items(), strict=True):
        counts, edges = np.histogram(seconds[recording.events["p"] == polarity], _RATE_BINS, (0, span))
        ax.stairs(counts * _RATE_BINS / span, edges, label=label, color=colour)
    ax.set(xlabel="time from the first event (s)", ylabel="events a second", xlim=(0, span))
    ax.yaxis.set_major_formatter(EngFormatter())
    ax.legend(ncols=2, frameon=False, loc="lower right", bbox_to_anchor=(1, 0.97))
    return ax


def save_picture(recording: Recording, title: str, path: Path) -> None:
    """Each quarter of the recording, or each channel, above its event rate. A failure leaves what was at `path`."""
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    grid, times = figure.add_gridspec(2, _PANELS, height_ratios=(3, 2)), recording.events["t"]
    edges = np.linspace(0, recording.duration_us, _PANELS + 1)
    parts = np.split(recording.events, np.searchsorted(times - times[:1], edges[1:-1]))
    if recording.row and len(times):
        parts = []
        plot_row(figure.add_subplot(grid[0, :]), recording)
    for n, part in enumerate(parts):
        ax = plot_events(figure.add_subplot(grid[0, n]), part, recording.height, recording.width)
        ax.set(title=f"{edges[n] / 1e6:.3g} to {edges[n + 1] / 1e6:.3g} s", xlabel="x", ylabel="" if n else "y")
    plot_event_rate(figure.add_subplot(grid[1, :]), recording)
    save_figure(figure, path, dpi=120)
