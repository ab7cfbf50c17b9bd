"""What a traced tensor holds, and what becomes of that when it is indexed, joined or reduced.

One sample is traced, so a tensor's values are whole steps of a graph's nodes, one after the other.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scm.frameworks.cells import tensors_in
from scm.frameworks.torch_imports import Tensor, torch
from scm.network import graph
from scm.network.description import as_shape
from scm.network.graph import Node

STATIC = -1  # the step of a value that is the same in all
_MOST_WEIGHTS = 2**24  # of a sum over some neurons


@dataclass(frozen=True)
class Total:
    """`factor` times the "sum" or "max" of all steps so far, and then perhaps a "softmax" or "log_softmax"."""

    decoder: str
    factor: float = 1.0
    squashed: str = ""


@dataclass(frozen=True)
class Signal:
    node: Node
    step: int
    total: Total | None = None

    def at(self, step: int) -> Node:
        """This signal as it is seen at a later step."""
        if self.total:
            raise ValueError("it reads a sum or maximum over time, which only the output can be")
        node = self.node
        for _ in range(0 if self.step == STATIC else step - self.step):
            node = graph.delay(node)
        return node


class Follower:
    """Makes each node once, however many steps ask for it. So equal nodes are one signal over time."""

    def __init__(self) -> None:
        self.made: dict[Any, Node] = {}

    def node(self, make: Any, title: str, *arguments: Any, **named: Any) -> Node:
        key = make, _key((arguments, tuple(named.items())))
        if key not in self.made:
            self.made[key] = make(title, *arguments, **named)
        return self.made[key]

    def joined(self, make: Any, title: str, *signals: Signal) -> Signal:
        """`make` of several signals, each as it is seen at the latest one's step."""
        step = max(signal.step for signal in signals)
        lags = [(signal.at(signal.step), 0 if signal.step == STATIC else step - signal.step) for signal in signals]
        return Signal(self.node(_lagged, title, make, lags), step)

    def added(self, title: str, a: Signal, b: Signal) -> Signal:
        """A loop that adds each step's output to those before it keeps a total."""
        early, late = sorted((a, b), key=lambda signal: signal.step)
        begun = early.total == Total("sum") or (early.step == 0 and not early.total)
        if begun and early.node is late.node and late.step == early.step + 1 and not late.total:
            return replace(late, total=Total("sum"))
        return self.joined(graph.add, title, a, b)

    def moved(self, title: str, call: Any, given: Any, marks: list[list[Signal]]) -> list[list[Signal]]:
        """Apply `call`, which indexes or reshapes, to the values' positions. Whole steps must come out, in order."""
        signals, size = [signal for mark in marks for signal in mark], math.prod(marks[0][0].node.shape)
        tensors = tensors_in(given)
        positions = torch.arange(sum(x.numel() for x in tensors)).split([x.numel() for x in tensors])
        stand_ins = [part.view(x.shape) for part, x in zip(positions, tensors, strict=True)]
        results = []
        for result in tensors_in(call(stand_ins[0] if isinstance(given, Tensor) else stand_ins)):
            starts = result.flatten()[::size]
            whole = torch.equal(result.flatten(), (starts[:, None] // size * size + torch.arange(size)).flatten())
            whole = whole and all(math.prod(signal.node.shape) == size for signal in signals)
            if not (kept := [signals[start // size] for start in starts.tolist()] if whole else []):
                raise ValueError("it selects or reorders neurons, or joins them other than by channel")
            shape = step_shape(result, kept[0].node)
            results.append([replace(s, node=self.node(graph.reshape, title, s.node, shape)) for s in kept])
        return results

    def concatenated(self, title: str, parts: list[Tensor], marks: list[list[Signal]], dim: int) -> list[Signal] | None:
        """None if the parts follow each other in time. A part without signals is the zeros that a loop starts from."""
        some = next(mark for mark in marks if mark)
        if math.prod(parts[0].shape[:dim]) != len(some) or len(parts[0].shape[dim:]) > 3:
            return None
        same_steps = all(not mark or mark[0].step == some[0].step for mark in marks)
        if not same_steps and all(part.shape[dim] == 1 for part in parts):
            return None
        columns = []
        for part, mark in zip(parts, marks, strict=True):
            shape = as_shape(part.shape[dim:])
            constant = Signal(Node("refused", title, shape, settings={"reason": "it joins constants"}), STATIC)
            if any(math.prod(signal.node.shape) != math.prod(shape) for signal in mark):
                return None
            mark = [replace(s, node=self.node(graph.reshape, title, s.node, shape)) for s in mark]
            columns.append(mark or [constant] * len(some))
        return [self.joined(_concatenate, title, *row) for row in zip(*columns, strict=True)]

    def reduced(self, title: str, how: str, signals: list[Signal], x: Tensor, dim: Any) -> list[Signal]:
        """The "sum", "mean" or "max" of `x` over some neurons, over its steps, or over both."""
        axes = {axis % x.ndim for axis in (range(x.ndim) if dim is None else np.ravel(dim).tolist())}
        axes = {axis for axis in axes if x.shape[axis] > 1}
        first = next((n for n in range(x.ndim + 1) if math.prod(x.shape[:n]) == len(signals)), 0)
        if within := tuple(sorted(axis - x.ndim for axis in axes if axis >= first)):
            if any(signal.total and (how == "max") != (signal.total.decoder == "max") for signal in signals):
                raise ValueError("it mixes a sum and a maximum, over time and over neurons")
            sides = tuple(x.shape[first:])
            signals = [replace(s, node=self.node(_pooled, title, s.node, how, sides, within)) for s in signals]
        if len(within) == len(axes):
            return signals
        if len(signals) == 2 and how == "sum":
            return [self.added(title, *signals)]
        if [(signal.step, signal.total) for signal in signals] != [(n, None) for n in range(len(signals))]:
            raise ValueError(f"its {how} over time is not of all steps")
        total = Total("max" if how == "max" else "sum", 1 / len(signals) if how == "mean" else 1.0)
        return [replace(signals[-1], total=total)]


def _key(value: Any) -> Any:
    """Equal for equal arguments. A weight is known by its identity, as it may be large."""
    if isinstance(value, Tensor) and not isinstance(value, torch.nn.Parameter):
        return value.shape, hash(value.detach().numpy().tobytes())
    if isinstance(value, list | tuple):
        return tuple(map(_key, value))
    return id(value) if isinstance(value, Tensor) else value


def _lagged(title: str, make: Any, lags: list[tuple[Node, int]]) -> Node:
    return make(title, *(Signal(node, 0).at(lag) for node, lag in lags))


def _concatenate(title: str, *parts: Node) -> Node:
    return graph.concatenate(title, list(parts))


def _pooled(title: str, node: Node, how: str, sides: tuple[int, ...], axes: tuple[int, ...]) -> Node:
    """Over the `axes`, counted from the end, of one step's values laid out as `sides`."""
    count, image = math.prod(sides[axis] for axis in axes), node.shape[1:]
    trailing = math.prod(sides[axes[0] :]) == count
    if trailing and count == math.prod(image) and node.kind != "reshape":
        whole = title, node, image, image
        return graph.maximum(*whole) if how == "max" else graph.pool(*whole, 0, None if how == "mean" else 1)
    size = math.prod(sides)
    if how == "max" or size * size // count > _MOST_WEIGHTS:
        raise ValueError(f"its {how} is over other neurons than those of a whole image")
    # Each neuron votes for the output that it is summed into.
    outputs = np.arange(size // count).reshape([1 if n - len(sides) in axes else side for n, side in enumerate(sides)])
    weight = np.equal.outer(outputs.ravel(), np.broadcast_to(outputs, sides).ravel())
    return graph.dense(title, node, weight, divisor=count if how == "mean" else 1)


def step_shape(tensor: Tensor, node: Node) -> tuple[int, int, int]:
    """The shape of one step's values of `node`, which the last axes of `tensor` hold."""
    size = math.prod(node.shape)
    fits = [as_shape(tensor.shape[-n:]) for n in range(1, min(tensor.ndim, 3) + 1) if tensor.shape[-n:].numel() == size]
    return node.shape if node.shape in fits or not fits else fits[0]
