"""torch's linear operations as graph nodes. Each takes a name, the node of its input, and torch's own arguments."""

from collections.abc import Callable
from typing import Any

import numpy as np

from scm.frameworks.norse_cells import array, as_constant
from scm.frameworks.torch_imports import Tensor
from scm.network import graph
from scm.network.graph import Node


def _convolution(name: str, x: Node, weight: Tensor, bias: Tensor | None = None, *more: Any, **named: Any) -> Node:
    return graph.convolve(name, x, array(weight), None if bias is None else array(bias), *more, **named)


def _linear(name: str, x: Node, weight: Tensor, bias: Tensor | None = None) -> Node:
    return graph.dense(name, x, array(weight), None if bias is None else array(bias))


def _batch_norm(name: str, x: Node, mean: Tensor | None, variance: Tensor, **named: Any) -> Node:
    if mean is None or named["training"]:
        raise ValueError("it keeps no running statistics, so a sample's result would depend on its batch")
    gain = (1 if named["weight"] is None else array(named["weight"])) / np.sqrt(array(variance) + named["eps"])
    return graph.scale(name, x, gain, (0 if named["bias"] is None else array(named["bias"])) - gain * array(mean))


def _average_pool(
    name: str,
    x: Node,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Node:
    if ceil_mode or (np.any(padding) and not count_include_pad):
        raise ValueError("ceil_mode, and padding without count_include_pad, are not supported")
    return graph.pool(name, x, kernel_size, stride or kernel_size, padding, divisor_override)


def _sum_pool(name: str, x: Node, norm_type: float, kernel_size: Any, stride: Any = None, **named: Any) -> Node:
    if norm_type != 1:
        raise ValueError("only norm_type 1, a sum, is linear")
    return _average_pool(name, x, kernel_size, stride, divisor_override=1, **named)


def _adaptive_pool(name: str, x: Node, output_size: Any) -> Node:
    kernel, remainder = np.divmod(x.shape[1:], output_size)
    if remainder.any():
        raise ValueError(f"{x.shape[1:]} does not divide evenly into {output_size}")
    return graph.pool(name, x, kernel, kernel, 0, None)


def _dropout(name: str, x: Node, p: float = 0.5, training: bool = True, **_: Any) -> Node:
    if training:
        raise ValueError("it drops values outside training too")
    return x


OPERATIONS: dict[str, Callable[..., Node]] = {
    "conv1d": _convolution,
    "conv2d": _convolution,
    "linear": _linear,
    "batch_norm": _batch_norm,
    "avg_pool2d": _average_pool,
    "lp_pool2d": _sum_pool,
    "adaptive_avg_pool2d": _adaptive_pool,
    "dropout": _dropout,
    "dropout1d": _dropout,
    "dropout2d": _dropout,
    "mul": lambda name, x, other: graph.scale(name, x, as_constant(other, x.shape)),
    "div": lambda name, x, other: graph.scale(name, x, 1 / as_constant(other, x.shape)),
    "add": lambda name, x, other: graph.scale(name, x, shift=as_constant(other, x.shape)),
    "sub": lambda name, x, other: graph.scale(name, x, shift=-as_constant(other, x.shape)),
    "neg": lambda name, x: graph.scale(name, x, -1.0),
}
