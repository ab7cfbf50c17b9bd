"""A small circuit as one Brian2 group, each element of which is a whole copy of the circuit.

Its code is generated from the same neurons and wiring as `builder.build_network`'s, and does the same float32
operations in the same order, so it fires the same spikes. They pass from neuron to neuron in registers, and not through
synapses. Item k of the plain network's "group.variable" is "circuit.group_variable_k" here.
"""

import ast
import re
from collections.abc import Iterator

import brian2
import numpy as np
from brian2.codegen.translation import make_statements
from brian2.core.variables import Variable

from ifmp_brian.brian.builder import SinglePrecisionGroup
from ifmp_brian.brian.functions import uniform_function
from ifmp_brian.brian.neurons import DRAWS, INPUT, OUTPUT, RECTIFIER, Kind
from ifmp_brian.description.wiring import PROJECTIONS, Wiring
from ifmp_brian.runner import StepNetwork

_EQUATIONS = {"inputs": INPUT, "rectifiers": RECTIFIER.equations, "outputs": OUTPUT.equations}
_SCRATCH = ("drive", "total")  # all neurons use these in turn. As temporaries, Brian2 would make them float64


def build_fused(wiring: Wiring, copies: int, coding: str) -> StepNetwork:
    network, equations = StepNetwork(), "\n".join(_variables(wiring))
    options = {"namespace": {"uniform": uniform_function()}, "clock": network.clock}
    circuit = network.add_part("circuit", SinglePrecisionGroup, copies, equations, **options)
    network.each_step(circuit, "step", "\n".join(_step(wiring, coding)))
    network.swept = {circuit.name}
    return network


def _variables(wiring: Wiring) -> Iterator[str]:
    yield from (f"{name} : 1" for name in _SCRATCH)
    for group, size in wiring.sizes.items():
        for name, line in brian2.Equations(_EQUATIONS[group]).items():
            # Each copy has its own inputs, and all have the same neurons.
            flags = (
                "" if "constant" not in line.flags else " (constant)" if group == "inputs" else " (constant, shared)"
            )
            unit = "integer" if line.var_type == "integer" else "1"
            yield from (f"{group}_{name}_{k} : {unit}{flags}" for k in range(size * (name not in _SCRATCH)))
    for name, projection in wiring.projections.items():
        yield from (f"{name}_w_{k} : 1 (constant, shared)" for k in range(len(projection.pre)))


def _step(wiring: Wiring, coding: str) -> Iterator[str]:
    """Rectifiers get the inputs' spikes of this step and the outputs' of the last, and outputs the rectifiers'."""
    code = {"inputs": f"{DRAWS[coding]}\ncount += drawn", "rectifiers": _code(RECTIFIER), "outputs": _code(OUTPUT)}
    names = {
        group: {*brian2.Equations(text).names, "drawn", "fired"} - {*_SCRATCH} for group, text in _EQUATIONS.items()
    }

    def own(group: str, k: int, text: str) -> str:
        return re.sub(r"\w+", lambda word: f"{group}_{word[0]}_{k}" if word[0] in names[group] else word[0], text)

    yield from (own("inputs", k, code["inputs"]) for k in range(wiring.sizes["inputs"]))
    yield from (f"sent_{k} = int({own('outputs', k, OUTPUT.threshold)})" for k in range(wiring.sizes["outputs"]))
    drives: list[list[str]] = [[] for _ in range(wiring.sizes["rectifiers"])]
    for name, projection in wiring.projections.items():
        if spike := {"inputs": "inputs_drawn", "outputs": "sent"}.get(PROJECTIONS[name][0]):
            for k, (pre, post) in enumerate(zip(projection.pre, projection.post, strict=True)):
                drives[post].append(f"{name}_w_{k} * {spike}_{pre}")
    pooling = wiring.projections["pooling"]
    for unit in range(wiring.sizes["outputs"]):
        for k in (rectifiers := pooling.pre[pooling.post == unit]):
            yield from (f"drive = {' + '.join(drives[k])}", own("rectifiers", k, code["rectifiers"]))
        yield from ("drive = 0", *(f"drive += rectifiers_fired_{k}" for k in rectifiers))  # a sum would be in int64
        yield own("outputs", unit, code["outputs"])


def _code(kind: Kind) -> str:
    """One step of a neuron, without a branch: Brian2's Euler step, then its bound, threshold and reset."""
    equations = brian2.Equations(kind.equations)
    variables = {name: Variable(name, dtype=np.float32) for name in equations.names}
    step, _ = make_statements(brian2.euler(equations), variables, np.float32)[1]
    resets = (re.sub(r"([-+]=) (.*)", r"\1 fired * (\2)", line) for line in kind.reset.splitlines())
    lines = *_term_by_term(ast.parse(step.expr, mode="eval").body), "v = total", kind.bound
    return "\n".join([*lines, f"fired = int({kind.threshold})", *resets])


def _term_by_term(expression: ast.expr) -> Iterator[str]:
    """Statements that leave a sum in `total`. Within one, Brian2 would move the shared constants to the front."""
    if isinstance(expression, ast.BinOp):
        yield from _term_by_term(expression.left)
        yield ast.unparse(ast.AugAssign(ast.Name("total"), expression.op, expression.right))
    else:
        yield f"total = {ast.unparse(expression)}"
