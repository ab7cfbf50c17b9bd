"""The frozen description of a network, which Norse and Brian2 both run, and its file."""

import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ifmp_brian.host.memory_maps import release_pages
from ifmp_brian.host.storage import open_archive, write_archive
from ifmp_brian.validation import check_choice, check_count, check_number
from scm.network.expressions import unit_of
from scm.network.layers import Connection, Layer, Shape
from scm.network.network_file import flatten_layer, restore_layer
from scm.run_folder import MODEL_FILE, MODEL_KIND

MAX_NEURONS = 100_000_000
DECODERS = ("sum", "max", "last")
_KIND, _VERSION = MODEL_KIND, 4


@dataclass(frozen=True, eq=False)
class SpikingNetwork:
    """Layers that take `steps` frames of `input_shape`, and update in order within each step.

    Layer number `output`, by default the last, has a neuron for each class. `steps` is None where any number will do.
    `dt` is a step's length, in seconds or with a Brian2 unit. It changes the spikes only of equations that name a time.
    `decoder` says what counts for a class: the "sum" of its output over time, the "max", or the "last" step's.
    """

    input_shape: Shape
    steps: int | None
    layers: tuple[Layer, ...]
    classes: tuple[str, ...]
    provenance: dict[str, Any] = field(default_factory=dict)
    output: int | None = None
    dt: float = 1e-3
    decoder: str = "sum"

    def __post_init__(self) -> None:
        object.__setattr__(self, "input_shape", as_shape(self.input_shape))
        if unit_of(self.dt) == "second":
            object.__setattr__(self, "dt", float(self.dt))
        if unit_of(self.dt) != "1":
            raise ValueError(f"`dt` must be a time, not {self.dt}")
        check_number("dt", self.dt)
        check_choice("decoder", self.decoder, DECODERS)
        if self.steps is not None:
            check_count("steps", self.steps)
        check_count("the number of the output layer", self.readout, most=len(self.layers))
        check_count("the number of neurons", sum(map(math.prod, self.shapes)), most=MAX_NEURONS)
        for n, (layer, shape) in enumerate(zip(self.layers, self.shapes[1:], strict=True), 1):
            for connection in self.connections[n - 1]:
                if connection.source > (len(self.layers) if connection.delayed else n - 1):
                    raise ValueError(f"{self.title(n)} cannot read layer {connection.source}, or not without a delay")
                if (found := connection.output_shape(self.shapes[connection.source])) != shape:
                    raise ValueError(f"{self.title(n)} has shape {shape}, but a connection gives {found}")
            for name, values in layer.constants.items():
                if any(size not in (1, full) for size, full in zip(values.shape, shape, strict=False)):
                    raise ValueError(f"{self.title(n)} has shape {shape}, but its {name} has {values.shape}")
        if math.prod(self.shapes[self.readout]) != len(self.classes):
            raise ValueError(f"the output layer has shape {self.shapes[self.readout]} for {len(self.classes)} classes")

    @property
    def readout(self) -> int:
        """The output layer's number."""
        return len(self.layers) if self.output is None else self.output

    @cached_property
    def connections(self) -> list[tuple[Connection, ...]]:
        return [layer.connections(n) for n, layer in enumerate(self.layers, 1)]

    @cached_property
    def shapes(self) -> list[Shape]:
        """The input's shape, then each layer's."""
        shapes = {0: self.input_shape}
        while unknown := [n for n in range(1, len(self.layers) + 1) if n not in shapes]:
            for n in unknown:
                for connection in self.connections[n - 1]:
                    if n not in shapes and connection.source in shapes:
                        shapes[n] = connection.output_shape(shapes[connection.source])
            if shapes.keys().isdisjoint(unknown):
                raise ValueError(f"no connections lead from the input to {self.title(unknown[0])}")
        return [shapes[n] for n in sorted(shapes)]

    @property
    def spiking(self) -> list[int]:
        """The numbers of the layers that spike."""
        return [n for n, layer in enumerate(self.layers, 1) if layer.spiking]

    @cached_property
    def votes(self) -> bool:
        """Whether the output layer only pools spikes. Those that reach a class then count as its own."""
        layer, feed = self.layers[self.readout - 1], self.connections[self.readout - 1]
        unscaled = layer.relays and np.all(layer.gain == 1) and not np.any(layer.bias)
        return bool(unscaled) and all(c.source in self.spiking and np.isin(c.weight, (0, 1)).all() for c in feed)

    @property
    def decides_by_spikes(self) -> bool:
        """Otherwise the output's membranes decide."""
        return self.readout in self.spiking or self.votes

    def title(self, number: int) -> str:
        name = self.layers[number - 1].name
        return f"layer {number} [{name}]" if name else f"layer {number}"

    def check_frames(self, frames: np.ndarray) -> np.ndarray:
        """`frames` as (N, T, *input_shape). A network with flat input takes frames of any shape of that size."""
        frames, given = np.asarray(frames), np.shape(frames)[2:]
        flat = self.input_shape == (math.prod(given), 1, 1)
        if not (given and frames.size and (flat or (len(given) <= 3 and as_shape(given) == self.input_shape))):
            wanted = str(self.input_shape)[1:]
            raise ValueError(f"the network takes frames of shape (N, T, {wanted}, not {frames.shape}")
        if frames.dtype.kind not in "biu" and not (frames.dtype.kind == "f" and all(map(_finite, frames))):
            raise ValueError("frames must hold finite numbers, with no NaN")
        return frames.reshape(*frames.shape[:2], *self.input_shape)

    def save(self, folder: str | Path) -> None:
        arrays: dict[str, np.ndarray] = {}
        header = {item.name: getattr(self, item.name) for item in fields(self)}
        header["layers"] = [flatten_layer(layer, n, arrays) for n, layer in enumerate(self.layers)]
        write_archive(Path(folder, MODEL_FILE), _KIND, _VERSION, header, arrays)

    @classmethod
    def load(cls, folder: str | Path) -> "SpikingNetwork":
        path = Path(folder, MODEL_FILE)
        if not path.is_file():
            raise FileNotFoundError(f"{folder} holds no {MODEL_FILE}: give a folder that scm train has finished")
        with open_archive(path, _KIND, _VERSION) as (header, arrays):
            layers = tuple(restore_layer(kept, n, arrays) for n, kept in enumerate(header["layers"]))
            shape, classes = header["input_shape"], tuple(header["classes"])
            # Format 1 knew only one way to cut frames, and so did not record it.
            known = {"framing": {"steps": header["steps"], "by": "time"}} if header["version"] == 1 else {}
            provenance = known | header["provenance"]
            later = {name: header[name] for name in ("output", "dt", "decoder") if name in header}
            return cls(shape, header["steps"], layers, classes, provenance, **later)


def as_shape(sizes: Any) -> Shape:
    """A vector as (n, 1, 1), and (channels, length) as (channels, 1, length)."""
    sizes = np.ravel(sizes).tolist()
    check_count(f"the number of axes in the shape {sizes}", len(sizes), most=3)
    for size in sizes:
        check_count("each size in a shape", size)
    return sizes[0], sizes[1] if len(sizes) == 3 else 1, sizes[-1] if len(sizes) > 1 else 1


def _finite(sample: np.ndarray) -> bool:
    finite = bool(np.isfinite(sample).all())
    release_pages(sample)
    return finite
