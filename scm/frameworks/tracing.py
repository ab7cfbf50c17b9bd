"""Follow one sample through a Norse module for a few steps, and note what is done to it.

Each tensor that depends on the input is marked with the graph node and the step of each block of values in it.
Neurons are told apart by their state, since one Norse cell may serve several layers.
"""

import math
from dataclasses import dataclass
from typing import Any

from scm.frameworks.norse_cells import NEURON_MODULES, array, neuron_settings
from scm.frameworks.operations import OPERATIONS
from scm.frameworks.torch_imports import Tensor, nn, torch
from scm.network import graph
from scm.network.description import as_shape
from scm.network.graph import Node

_MOVES = {
    *("view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "view_as", "reshape_as", "getitem", "select"),
    *("permute", "transpose", "movedim", "swapaxes", "unbind", "chunk", "split", "stack", "cat"),
}
_COPIES = {"to", "type_as", "type", "float", "double", "contiguous", "clone", "detach", "cpu"}
_SHAPE_ONLY = {"zeros_like", "ones_like", "empty_like", "full_like", "new_zeros", "new_ones", "new_full", "new_empty"}


@dataclass(frozen=True)
class _Signal:
    node: Node
    step: int

    def at(self, step: int) -> Node:
        """This signal as it is seen at a later step."""
        node = self.node
        for _ in range(step - self.step):
            node = Node("delay", node.name, node.shape, [node])
        return node


# A tensor's signals, or why it cannot be imported. That is an error only if the output depends on it.
_Mark = list[_Signal] | ValueError


class Tracer(torch.overrides.TorchFunctionMode):
    """Adds hooks to `module`, so give it a copy. Run that within `with tracer:` on `x`, (T, 1, ...)."""

    def __init__(self, module: nn.Module, x: Tensor) -> None:
        super().__init__()
        self.input = Node("input", "input", as_shape(x.shape[2:]))
        self.marks: dict[int, tuple[Tensor, _Mark]] = {}
        self.mark(x, [_Signal(self.input, step) for step in range(len(x))])
        self.path, self.inside = ["the module"], 0
        self.primed: set[int] = set()  # weights that met constants first: the zeros that a loop starts from
        for name, part in module.named_modules():
            title = f"{name} ({type(part).__name__})" if name else type(part).__name__
            part.register_forward_pre_hook(lambda part, _, title=title: self._enter(part, title))
            part.register_forward_hook(self._leave, with_kwargs=True)

    def mark(self, tensor: Tensor, mark: _Mark) -> None:
        self.marks[id(tensor)] = tensor, mark  # holding the tensor keeps its id from being used again

    def signals(self, tensor: Any) -> list[_Signal]:
        """Empty for a constant."""
        mark = self.marks.get(id(tensor), (None, []))[1]
        if isinstance(mark, ValueError):
            raise mark
        return mark

    def _attempt(self, outputs: list[Tensor], follow: Any, *arguments: Any) -> None:
        try:
            marks = follow(*arguments)
        except ValueError as error:
            known = any(error is mark for _, mark in self.marks.values())
            marks = [error if known else ValueError(f"{self.path[-1]} cannot be imported: {error}")] * len(outputs)
        for tensor, mark in zip(outputs, marks, strict=True):
            self.mark(tensor, mark)

    def _enter(self, part: nn.Module, title: str) -> None:
        self.path.append(title)
        self.inside += isinstance(part, NEURON_MODULES)

    def _leave(self, part: nn.Module, arguments: tuple[Any, ...], named: dict[str, Any], result: Any) -> None:
        if isinstance(part, NEURON_MODULES):
            x, state = (*arguments, *named.values(), None)[:2]
            output, after = result if isinstance(result, tuple) else (result, None)
            # A leaky integrator's output is the very membrane of its state.
            outputs = [output, *(v for v in _tensors(getattr(after, "v", None)) if v is not output)]
            if self.inside == 1:
                self._attempt(outputs, self._neurons, part, x, state, len(outputs))
            self.inside -= 1
        self.path.pop()

    def _neurons(self, cell: nn.Module, x: Tensor, state: Any, results: int) -> list[_Mark]:
        """The marks of a cell's output, and of the membrane in its state."""
        name, signals = self.path[-1], self.signals(x)
        if not signals:
            raise ValueError("its input does not depend on the frames")
        earlier = self.signals(getattr(state, "v", None))
        if not earlier and signals[0].step:
            raise ValueError("it is not given its state from the step before")
        first = earlier[-1].step + 1 if earlier else 0
        step = first + len(signals) - 1
        source = signals[-1].at(step)
        if hasattr(cell, "input_weights"):
            source = graph.dense(name, source, array(cell.input_weights))
        settings = neuron_settings(cell, source.shape)
        node = earlier[-1].node if earlier else Node("neurons", name, source.shape)
        node = node.inputs[0] if node.kind == "membrane" else node
        node.inputs, node.settings = [graph.scale(name, source, settings.pop("gain", 1.0))], settings
        if hasattr(cell, "recurrent_weights"):
            node.inputs.append(graph.dense(name, _Signal(node, 0).at(1), array(cell.recurrent_weights)))
        sent = [_Signal(node, n) for n in range(first, step + 1)]
        membrane = [_Signal(Node("membrane", name, node.shape, [node]), step)]
        return [sent, membrane] if results > 1 else [sent]

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        name = getattr(function, "__name__", "").strip("_")
        name = name[1:] if name in ("radd", "iadd", "rmul", "imul", "isub") else name.replace("truediv", "div")
        outputs = [args[0]] if name == "setitem" else _tensors(result)
        if outputs and not self.inside and name not in _SHAPE_ONLY:
            read = args[:1] if name in _COPIES or name.endswith("_as") else (args, list(kwargs.values()))
            if any(id(tensor) in self.marks for tensor in _tensors(read)):
                self._attempt(outputs, self._follow, name, function, args, kwargs, outputs)
            elif name in ("linear", "conv1d", "conv2d"):
                self.primed.add(id(args[1]))
        return result

    def _follow(self, name: str, function: Any, args: Any, kwargs: Any, outputs: list[Tensor]) -> list[_Mark]:
        title, marked = self.path[-1], [self.signals(tensor) for tensor in _tensors(args[:2])]
        if name in _COPIES and outputs[0].is_floating_point():
            return [marked[0]]
        if name == "setitem" and (written := self.signals(args[2])):  # an output that is filled step by step
            return [marked[0] + written]
        if name in _MOVES:
            return self._moved(name, function, args, kwargs)
        if name in ("add", "sub") and len(marked) == 2 and all(marked) and not kwargs:
            return [[_added(title, a, b, name == "sub") for a, b in zip(*marked, strict=True)]]
        if name in ("add", "mul") and not self.signals(args[0]):
            args = args[1], args[0]
        signals = self.signals(args[0])
        if name in ("sum", "mean") and signals:
            return [_reduced(title, signals, args[0], outputs[0], name == "mean", *args[1:], **kwargs)]
        if name not in OPERATIONS or not signals or any(map(self.signals, _tensors(args[1:]))):
            raise ValueError(f"it uses {name}, which is not supported")
        if args[1:] and id(args[1]) in self.primed:
            signals = [_Signal(s.at(s.step + 1), s.step + 1) for s in signals]
        made: dict[Node, Node] = {}
        for node in dict.fromkeys(signal.node for signal in signals):
            made[node] = OPERATIONS[name](title, node, *args[1:], **kwargs)
        return [[_Signal(made[signal.node], signal.step) for signal in signals]]

    def _moved(self, name: str, function: Any, args: Any, kwargs: Any) -> list[_Mark]:
        """Apply an indexing or reshaping function to the values' positions. Whole steps must come out, in order."""
        signals: list[_Signal] = []

        def positions(tensor: Tensor) -> Tensor:
            if not self.signals(tensor):
                raise ValueError(f"it uses {name} on constants, which is not supported")
            start = len(signals) * math.prod(self.signals(tensor)[0].node.shape)
            signals.extend(self.signals(tensor))
            return torch.arange(start, start + tensor.numel()).view(tensor.shape)

        given = positions(args[0]) if isinstance(args[0], Tensor) else [positions(tensor) for tensor in args[0]]
        size, marks = math.prod(signals[0].node.shape), list[_Mark]()
        for result in _tensors(function(given, *args[1:], **kwargs)):
            starts = result.flatten()[::size]
            whole = torch.equal(result.flatten(), (starts[:, None] // size * size + torch.arange(size)).flatten())
            whole = whole and bool((starts < len(signals) * size).all())
            kept = [signals[start // size] for start in starts.tolist()] if whole else []
            if not kept or len({signal.step for signal in kept}) < len(kept):
                raise ValueError(f"it uses {name} to select, join or reorder neurons, which is not supported")
            shape = _step_shape(result, signals[0].node)
            nodes = {signal.node: graph.reshape(self.path[-1], signal.node, shape) for signal in kept}
            marks.append([_Signal(nodes[signal.node], signal.step) for signal in kept])
        return marks


def _tensors(value: Any) -> list[Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in _tensors(part)]
    return [value] if isinstance(value, Tensor) else []


def _step_shape(tensor: Tensor, node: Node) -> tuple[int, int, int]:
    """The shape of one step's values of `node`, which the last axes of `tensor` hold."""
    size = math.prod(node.shape)
    fits = [as_shape(tensor.shape[-n:]) for n in range(1, min(tensor.ndim, 3) + 1) if tensor.shape[-n:].numel() == size]
    return node.shape if node.shape in fits or not fits else fits[0]


def _added(title: str, a: _Signal, b: _Signal, subtract: bool) -> _Signal:
    step = max(a.step, b.step)
    other = graph.reshape(title, b.at(step), a.node.shape)
    return _Signal(Node("sum", title, a.node.shape, [a.at(step), graph.scale(title, other, 1 - 2 * subtract)]), step)


def _reduced(
    title: str, signals: list[_Signal], x: Tensor, result: Tensor, mean: bool, dim: Any = None, *_: Any, **__: Any
) -> list[_Signal]:
    """A sum or mean over the image, which is pooling; over the two terms of a loop; or over the output's steps."""
    node = signals[-1].node
    axes = sorted(axis % x.ndim - x.ndim for axis in (dim if isinstance(dim, tuple | list) else [dim or 0]))
    if axes == [-2, -1] and x.shape[-3:] == node.shape:
        sides = node.shape[1:]
        return [_Signal(graph.pool(title, s.node, sides, sides, 0, None if mean else 1), s.step) for s in signals]
    if result.numel() != math.prod(node.shape):
        raise ValueError("it sums over neurons, which is supported over whole images only")
    if len(signals) == 2 and not mean:
        return [_added(title, signals[0], signals[1], subtract=False)]
    return [_Signal(Node("total", title, node.shape, [node], {"mean": mean}), signals[-1].step)]
