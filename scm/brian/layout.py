"""Which code sums a connection, and how it wants the weights laid out."""

import weakref
from typing import NamedTuple

import numpy as np

from scm.network.grid import grid_of
from scm.network.layers import Connection, Shape
from scm.network.placement import LocalConnection

CACHED_BYTES = 2**19  # of weights that a core's cache keeps while they pass over the image
_layouts: "weakref.WeakKeyDictionary[Connection, dict[tuple[Shape, bool], Layout]]" = weakref.WeakKeyDictionary()


class Layout(NamedTuple):
    """How a connection's C++ code reads its weights. A group's outputs are summed in `blocks`, each `block` wide."""

    template: str
    blocks: int
    block: int
    weight_type: type = np.float64


def layout_of(connection: Connection, shape: Shape, binary: bool) -> Layout:
    """For a source of `shape`, which may be `binary`: send only 0 and 1."""
    if (shape, binary) not in (known := _layouts.setdefault(connection, {})):
        known[shape, binary] = _layout(connection, shape, binary)
    return known[shape, binary]


def _layout(connection: Connection, shape: Shape, binary: bool) -> Layout:
    weight, outputs = connection.weight, len(connection.weight) // connection.groups
    blocks = -(-outputs // 64)  # which fill the vector registers
    block, undivided = -(-outputs // (8 * blocks)) * 8, connection.groups == 1 and connection.dilation == (1, 1)
    if isinstance(connection, LocalConnection):
        return Layout("gather.cpp", blocks, block)
    if connection.maximum or connection.is_depthwise:
        return Layout("maximum.cpp" if connection.maximum else "depthwise.cpp", blocks, block)
    if binary and grid_of(weight):
        cached = connection.is_dense(shape) or 2 * 128 * weight[0].size <= CACHED_BYTES * 0.6
        blocks = -(-outputs // (128 if cached else 64))
        return Layout("whole.cpp", blocks, -(-outputs // (16 * blocks)) * 16, np.int16)
    if blocks > 1 and connection.is_dense(shape):
        # Weights from beyond the cache come twice as fast in float32, if that holds them. Sums stay float64.
        with np.errstate(over="ignore"):
            narrow = weight.nbytes > 2 * CACHED_BYTES and np.all(weight.astype(np.float32) == weight)
        return Layout("dense.cpp", 1, -(-outputs // 16) * 16, np.float32 if narrow else np.float64)
    small = blocks == 1 and weight.shape[1] <= 4 and max(weight.shape[2:]) <= 7
    return Layout("scatter.cpp" if undivided and small else "gather.cpp", blocks, block)


def kernel_values(connection: Connection, layout: Layout) -> dict[str, np.ndarray]:
    """The "kernel" as the code reads it: (group, block, height, width, in, out), or (height, width, channel).

    A `LocalConnection` has the groups of one position after another. Whole numbers come with their "steps".
    """
    (template, blocks, block, weight_type), weight, more = layout, connection.weight, {}
    if template == "depthwise.cpp":
        return {"kernel": np.ascontiguousarray(weight[:, 0].transpose(1, 2, 0))}
    if template == "whole.cpp" and (grid := grid_of(weight)):
        weight = weight / grid.steps[:, None, None, None]
        more["steps"] = np.append(grid.steps, np.iinfo(np.int16).max // max(grid.largest, 1))
    weight = weight.astype(weight_type, copy=False)
    grouped = getattr(connection, "local", weight).reshape(-1, len(weight) // connection.groups, *weight.shape[1:])
    padded = np.pad(grouped, [(0, 0), (0, blocks * block - grouped.shape[1]), (0, 0), (0, 0), (0, 0)])
    blocked = padded.reshape(-1, blocks, block, *weight.shape[1:]).transpose(0, 1, 4, 5, 3, 2)
    return {"kernel": np.ascontiguousarray(blocked), **more}
