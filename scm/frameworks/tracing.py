"""Follow one sample through a module for a few steps, and note what is done to it.

Each tensor that depends on the input is marked with its signals. Neurons are told apart by their state, since one
cell may serve several layers.
"""

import inspect
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from scm.frameworks.cells import Cell, Framework, array, tensors_in
from scm.frameworks.operations import LINEAR, OPERATIONS
from scm.frameworks.sequences import OutOfStep
from scm.frameworks.signals import STATIC, Follower, Signal, Total
from scm.frameworks.torch_imports import Tensor, nn, torch
from scm.network import graph
from scm.network.description import as_shape
from scm.network.graph import Node
from scm.network.neurons import EquationNeuron, Neuron, as_data

_MOVES = {
    *("view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "view_as", "reshape_as", "getitem", "select"),
    *("permute", "transpose", "movedim", "swapaxes", "unbind", "chunk", "split", "stack", "cat", "repeat", "expand"),
}
_COPIES = {"to", "type_as", "type", "float", "double", "contiguous", "clone", "detach", "cpu", "requires_grad"}
_SHAPE_ONLY = {"zeros_like", "ones_like", "empty_like", "full_like", "new_zeros", "new_ones", "new_full", "new_empty"}
_REDUCTIONS = {"sum": "sum", "mean": "mean", "max": "max", "amax": "max"}
_OTHER_NAMES = {
    **{side + name: name for name in ("add", "mul") for side in "ri"},
    **{"isub": "sub", "truediv": "div", "itruediv": "div", "idiv": "div", "concat": "cat", "concatenate": "cat"},
}

# A tensor's signals, or why it cannot be imported. That is an error only if the output depends on it.
_Mark = list[Signal] | ValueError


@dataclass(eq=False)
class Population:
    """One layer of neurons, and the module that runs it."""

    module: nn.Module
    cell: Cell
    neuron: Neuron
    node: Node
    output: Node
    membrane: Node
    loop: Node | None = None


class Tracer(torch.overrides.TorchFunctionMode):
    """Within `tracing`, run the module on `x`, which is (T, 1, ...)."""

    def __init__(self, framework: Framework, x: Tensor, static: bool) -> None:
        super().__init__()
        self.framework, self.follower = framework, Follower()
        self.input = Node("input", "input", as_shape(x.shape[2:]))
        self.marks: dict[int, tuple[Tensor, _Mark]] = {}
        self.mark(x, [Signal(self.input, STATIC if static else step) for step in range(len(x))])
        self.path, self.inside = ["the module"], 0
        self.primed: set[int] = set()  # weights that met constants first: the zeros that a loop starts from
        self.calls: list[Population] = []  # of cells, in their order
        self.given: list[tuple[Tensor, Any]] = []  # the input and membrane of each cell that is running
        self.holders: dict[Node, Population] = {}  # by the node of their membrane

    @contextmanager
    def tracing(self, module: nn.Module) -> Iterator[None]:
        with ExitStack() as stack:
            for name, part in module.named_modules():
                title = f"{name} ({type(part).__name__})" if name else type(part).__name__
                enter = part.register_forward_pre_hook(lambda *call, t=title: self._enter(t, *call), with_kwargs=True)
                stack.enter_context(enter)
                stack.enter_context(part.register_forward_hook(self._leave))
            stack.enter_context(self)
            yield

    def mark(self, tensor: Tensor, mark: _Mark) -> None:
        self.marks[id(tensor)] = tensor, mark  # holding the tensor keeps its id from being used again

    def signals(self, tensor: Any) -> list[Signal]:
        """Empty for a constant."""
        mark = self.marks.get(id(tensor), (None, []))[1]
        if isinstance(mark, ValueError):
            raise mark
        return mark

    def _attempt(self, outputs: list[Tensor], follow: Any, *arguments: Any) -> None:
        try:
            marks = follow(*arguments)
        except OutOfStep:
            raise
        except ValueError as error:
            known = any(error is mark for _, mark in self.marks.values())
            marks = [error if known else ValueError(f"{self.path[-1]} cannot be imported: {error}")] * len(outputs)
        for tensor, mark in zip(outputs, marks, strict=False):
            self.mark(tensor, mark)

    def _enter(self, title: str, part: nn.Module, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        self.path.append(title)
        if self.framework.is_cell(part):
            self.inside += 1
            x, *state = cell_arguments(part, arguments, named)
            self.given.append((x, self.framework.membrane(part, tuple(state))))

    def _leave(self, part: nn.Module, _: Any, result: Any) -> None:
        if self.framework.is_cell(part):
            output, *state = result if isinstance(result, tuple) else (result,)
            # A leaky integrator's output may be the very membrane of its state, and is then marked last.
            outputs = [*tensors_in(self.framework.membrane(part, tuple(state))), *tensors_in(output)[:1]]
            if (given := self.given.pop()) and self.inside == 1:
                self._attempt(outputs[::-1], self._neurons, part, *given, len(outputs) > 1 and outputs[0] is not output)
            self.inside -= 1
        self.path.pop()

    def _neurons(self, part: nn.Module, x: Tensor, state: Any, has_membrane: bool) -> list[_Mark]:
        """The marks of a cell's output, and of its membrane."""
        name, signals, earlier = self.path[-1], self.signals(x), self.signals(state)
        if not signals:
            raise ValueError("its input does not depend on the frames")
        population = self.holders.get(earlier[-1].node) if earlier else None
        if earlier and not population:
            raise ValueError("its membrane is changed between steps")
        cell = population.cell if population else self.framework.cell(part)
        first, axes = earlier[-1].step + 1 if earlier else 0, self.framework.axes(part)
        if signals[0].step > 0 and not earlier:
            raise OutOfStep(f"{name} is not given its state from the step before")
        folded = hasattr(part, "num_timesteps")  # Sinabs' layers that take samples and steps on one axis
        if len(signals) != (1 if axes == "N" else x.shape[0 if folded else axes.index("T")]):
            raise OutOfStep(f"{name} takes {'one step at a time' if axes == 'N' else 'its steps on another axis'}")
        step = first + len(signals) - 1
        source = signals[-1].at(step)
        if cell.weights is not None:
            source = self.follower.node(OPERATIONS["linear"], name, source, cell.weights)
        population = population or self._population(part, cell, source.shape, x)
        source = graph.scale(
            name, graph.reshape(name, source, population.node.shape), cell.fitted(cell.gain, source.shape)
        )
        population.node.inputs[:] = [source, *filter(None, [population.loop])]
        self.calls.append(population)
        sent = [Signal(population.output, n) for n in range(first, step + 1)]
        return [sent, [Signal(population.membrane, step)]] if has_membrane else [sent]

    def _population(self, part: nn.Module, cell: Cell, shape: tuple[int, int, int], x: Tensor) -> Population:
        name, settings = self.path[-1], cell.settings(shape)
        neuron = cell.kind(**{key: value for key, value in settings.items() if key != "kind"})
        values = "counts" if neuron.spikes else "binary" if neuron.threshold else ""
        node = membrane = Node("neurons", name, shape, [], settings, values)
        if neuron.reset:
            membrane = Node("refused", name, shape, settings={"reason": "its membrane is read after its reset"})
        elif neuron.threshold:  # the same neurons again, which send their membranes
            silent = settings | {"kind": lambda **constants: _without_spikes(cell.kind(**constants))}
            membrane = Node("neurons", f"membrane of {name}", shape, node.inputs, silent)
        output = graph.scale(name, node, cell.fitted(cell.amplitude, shape))
        population = self.holders[membrane] = Population(part, cell, neuron, node, output, membrane)
        if cell.loop:
            sides = shape[:1] if cell.weights is not None else x.shape[len(self.framework.axes(part)) :]
            self.mark(
                spikes := torch.zeros(1, *sides), [Signal(output if cell.loop_starts_late else graph.delay(output), 0)]
            )
            self.inside -= 1
            try:
                back = self.signals(cell.loop(spikes))[0].node
            finally:
                self.inside += 1
            population.loop = graph.reshape(name, graph.delay(back) if cell.loop_starts_late else back, shape)
        return population

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        name = getattr(function, "__name__", "").strip("_")
        name = "detach" if function == Tensor.data.__get__ else _OTHER_NAMES.get(name, name)  # type: ignore[attr-defined]
        outputs = [args[0]] if name == "setitem" else tensors_in(result)
        if outputs and not self.inside and name not in _SHAPE_ONLY:
            read = args[:1] if name in _COPIES or name.endswith("_as") else (args, kwargs)
            if any(id(tensor) in self.marks for tensor in tensors_in(read)):
                self._attempt(outputs, self._follow, name, function, args, kwargs, outputs)
            elif name in ("linear", "conv1d", "conv2d"):
                self.primed.add(id(args[1]))
        return result

    def _follow(self, name: str, function: Any, args: Any, kwargs: Any, outputs: list[Tensor]) -> list[_Mark]:
        title, follower, marks = self.path[-1], self.follower, [self.signals(x) for x in tensors_in(args[:2])]
        dim = kwargs.get("dim", kwargs.get("axis", args[1] if args[1:] else None))
        if name in _COPIES and outputs[0].is_floating_point():
            return [marks[0]]
        if name == "setitem" and (written := self.signals(args[2])):  # an output that is filled step by step
            return [marks[0] + written]
        if name == "cat" and (joined := follower.concatenated(title, args[0], marks, (dim or 0) % args[0][0].ndim)):
            return [joined]
        if name in _MOVES and all(marks := marks[: len(tensors_in(args[:1]))]):
            return [*follower.moved(title, lambda given: function(given, *args[1:], **kwargs), args[0], marks)]
        if name in ("add", "sub", "mul") and len(marks) == 2 and all(marks) and not kwargs:
            return [[self._combined(name, *pair) for pair in zip(*marks, strict=True)]]
        if name in ("add", "mul") and not self.signals(args[0]):
            args = args[1], args[0]
        if (signals := self.signals(args[0])) and not any(map(self.signals, tensors_in((args[1:], kwargs)))):
            if name in _REDUCTIONS and not isinstance(dim, Tensor):
                places = ValueError(f"{title} cannot be imported: it uses the place of a maximum")
                return [follower.reduced(title, _REDUCTIONS[name], signals, args[0], dim), places]
            if name in ("softmax", "log_softmax") and args[0].shape[-1 if dim is None else dim] == math.prod(
                signals[0].node.shape
            ):
                return [[self._squashed(name, signal) for signal in signals]]
            if name in OPERATIONS:
                return [[self._applied(name, signal, args[1:], kwargs) for signal in signals]]
        raise ValueError(f"it uses {name}, which is not supported")

    def _combined(self, name: str, a: Signal, b: Signal) -> Signal:
        if name == "mul":
            return self.follower.joined(graph.both, self.path[-1], a, b)
        return self.follower.added(self.path[-1], a, self._applied("neg", b, (), {}) if name == "sub" else b)

    def _squashed(self, name: str, signal: Signal) -> Signal:
        if signal.total and not signal.total.squashed:
            return replace(signal, total=replace(signal.total, squashed=name))
        node = self.follower.node(graph.softmax, self.path[-1], signal.at(signal.step), name == "log_softmax")
        return replace(signal, node=node)

    def _applied(self, name: str, signal: Signal, args: Any, kwargs: Any) -> Signal:
        """An operation on a total moves before it, if that gives the same."""
        title, node, step, total = self.path[-1], signal.node, signal.step, signal.total
        if args and id(args[0]) in self.primed and step != STATIC:
            node, step = self.follower.node(_delay, title, signal.at(step)), step + 1
        if total and (total.squashed or name not in LINEAR):
            raise ValueError(f"it uses {name} after decoding its output, which is not supported")
        if total and name in ("mul", "div") and (number := array(args[0])).size == 1 and number.item() > 0:
            factor = total.factor * number.item() if name == "mul" else total.factor / number.item()
            return replace(signal, total=replace(total, factor=factor))
        if total and not name.startswith("dropout"):
            count = step + 1 if total.decoder == "sum" else 1
            node, total = graph.scale(title, node, round(total.factor * count, 12)), Total(total.decoder, 1 / count)
        return Signal(self.follower.node(OPERATIONS[name], title, node, *args, **kwargs), step, total)


def cell_arguments(part: nn.Module, arguments: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
    """In the order of the cell's `forward`, whether they were named or not."""
    if not named:
        return arguments
    bound = inspect.signature(part.forward).bind(*arguments, **named)
    bound.apply_defaults()
    return (*bound.args, *bound.kwargs.values())


def _without_spikes(neuron: Neuron) -> Neuron:
    data = as_data(neuron)
    assert isinstance(data, EquationNeuron)
    return replace(data, threshold=None)


def _delay(_: str, node: Node) -> Node:
    return graph.delay(node)
