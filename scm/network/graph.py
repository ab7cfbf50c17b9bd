"""Operations as Norse modules and NIR graphs have them. Both importers build these, and `lowering` makes layers."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from scm.network.layers import Connection, Shape, pair


@dataclass(eq=False)
class Node:
    """An operation on the sum of its `inputs`. `kind` says which, and what its `settings` are:

    input, sum, delay: none.                  reshape: none; the values keep their order.
    convolve: `connection`, `divisor`.        scale: `gain`, `shift`.
    neurons: arguments of `Layer`, or a `kind` of `Neuron` and its constants.
    membrane, total (over time): noted in tracing, but no layer can read them.
    """

    kind: str
    name: str
    shape: Shape
    inputs: list["Node"] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)


def per_neuron(values: Any, shape: Shape) -> np.ndarray:
    """One number, one for each channel or one for each neuron, in the smallest form that broadcasts to `shape`."""
    array = np.asarray(values, np.float64)
    if array.size in (1, shape[0], math.prod(shape)):
        array = array.reshape(shape if array.size == math.prod(shape) else (-1, 1, 1))
    else:
        raise ValueError(f"{array.size} values do not fit neurons of shape {shape}")
    return array if np.ptp(array, axis=(1, 2)).any() else array[:, :1, :1]


def scale(name: str, source: Node, gain: Any = 1.0, shift: Any = 0.0) -> Node:
    settings = {"gain": per_neuron(gain, source.shape), "shift": per_neuron(shift, source.shape)}
    return Node("scale", name, source.shape, [source], settings)


def reshape(name: str, source: Node, shape: Shape) -> Node:
    if math.prod(shape) != math.prod(source.shape):
        raise ValueError(f"it takes {math.prod(shape)} values, but is given {source.shape}")
    return source if shape == source.shape else Node("reshape", name, shape, [source])


def convolve(
    name: str,
    source: Node,
    weight: np.ndarray,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    divisor: int = 1,
) -> Node:
    """The arguments are those of torch's `conv2d`, or with a 3-D weight of `conv1d`."""
    if np.ndim(weight) == 3:
        weight, stride, dilation = (
            weight[:, :, None],
            (1, pair("stride", stride)[1]),
            (1, pair("dilation", dilation)[1]),
        )
        padding = padding if isinstance(padding, str) else (0, pair("padding", padding, 0)[1])
    if isinstance(padding, str):
        spans = np.multiply(pair("dilation", dilation), np.subtract(weight.shape[2:], 1)) * (padding == "same")
        if np.any(spans % 2 * (np.array(pair("dilation", dilation)) > 1)):
            raise ValueError("padding 'same' is uneven here, and then needs a dilation of 1")
        # torch pads one more at the end, which a leading tap of zeros evens out.
        weight, padding = np.pad(weight, [(0, 0), (0, 0), *((span % 2, 0) for span in spans)]), (spans + 1) // 2
    connection = Connection(weight, 0, stride, padding, dilation, int(groups))
    settings = {"connection": connection, "divisor": divisor}
    node = Node("convolve", name, connection.output_shape(source.shape), [source], settings)
    return node if bias is None else scale(name, node, shift=bias)


def dense(name: str, source: Node, weight: np.ndarray, bias: Any = None) -> Node:
    if np.ndim(weight) != 2:
        raise ValueError(f"its weight must be (out, in), not {np.shape(weight)}")
    return convolve(name, reshape(name, source, (weight.shape[1], 1, 1)), weight[:, :, None, None], bias)


def pool(name: str, source: Node, kernel: Any, stride: Any, padding: Any, divisor: int | None) -> Node:
    """Sums over windows, divided by `divisor`, or by the window's area if that is None."""
    channels, kernel = source.shape[0], pair("kernel_size", kernel)
    weight = np.ones((channels, 1, *kernel))
    return convolve(name, source, weight, None, stride, padding, 1, channels, divisor or math.prod(kernel))
