"""A small circuit as one Brian2 group, each element of which is a whole copy of the circuit.

Its code is written from the same wiring as `builder.build_network`, and does the same float32 operations in the
same order, so it fires the same spikes. They pass from neuron to neuron in registers, and not through synapses.
Item k of the plain network's "group.variable" is "circuit.group_variable_k" here.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from ifmp_brian.brian.builder import SinglePrecisionGroup, structure_of
from ifmp_brian.brian.functions import uniform_function
from ifmp_brian.description.wiring import PROJECTIONS, Wiring
from ifmp_brian.runner import Model, StepNetwork

# Past this, generating and compiling a line for each neuron takes longer than it saves.
MOST_NEURONS = 48

_DRAW = {
    "poisson": "x{k} = int(uniform(inputs_key_{k}, inputs_stream_{k}, t_in_timesteps) < inputs_rate_{k})",
    "regular": "phase{k} += inputs_rate_{k}\nx{k} = int(phase{k})\nphase{k} -= x{k}",
}


def fused_model(wiring: Wiring, copies: int, coding: str) -> Model:
    def build() -> StepNetwork:
        network = StepNetwork()
        circuit = SinglePrecisionGroup(
            copies,
            "\n".join(_variables(wiring)),
            namespace={"uniform": uniform_function()},
            clock=network.clock,
            name="circuit",
        )
        circuit.run_regularly("\n".join(_step(wiring, coding)), name="circuit_step")
        network.add(circuit)
        return network

    counts = tuple(f"circuit.{group}_count_{k}" for group, size in wiring.sizes.items() for k in range(size))
    return Model(("fused", structure_of(wiring), copies, coding), counts, build)


def fused_values(values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The plain network's values, each with its neurons or synapses on the first axis, under their names here."""
    return {
        f"circuit.{name.replace('.', '_')}_{k}": item for name, array in values.items() for k, item in enumerate(array)
    }


def _variables(wiring: Wiring) -> Iterator[str]:
    yield from ("drive : 1", "pooled : 1")  # as temporaries, Brian2 would make them float64
    for k in range(wiring.sizes["inputs"]):
        yield from (f"inputs_rate_{k} : 1 (constant)", f"phase{k} : 1")
        yield from (f"inputs_{name}_{k} : integer (constant)" for name in ("key", "stream"))
    for group, constants in (("rectifiers", ("bias",)), ("outputs", ("gamma", "ceiling"))):
        for k in range(wiring.sizes[group]):
            yield f"{group}_v_{k} : 1"
            yield from (f"{group}_{name}_{k} : 1 (constant, shared)" for name in constants)
    for group, size in wiring.sizes.items():
        yield from (f"{group}_count_{k} : integer" for k in range(size))
    for name, projection in wiring.projections.items():
        yield from (f"{name}_w_{k} : 1 (constant, shared)" for k in range(len(projection.pre)))


def _step(wiring: Wiring, coding: str) -> Iterator[str]:
    """x and z are the spikes that reach rectifiers: the inputs' of this step, and the outputs' of the last."""
    for k in range(wiring.sizes["inputs"]):
        yield from (_DRAW[coding].format(k=k), f"inputs_count_{k} += x{k}")
    yield from (f"z{k} = int(outputs_v_{k} > 0)" for k in range(wiring.sizes["outputs"]))
    drives: list[list[str]] = [[] for _ in range(wiring.sizes["rectifiers"])]
    for name, projection in wiring.projections.items():
        if spike := {"inputs": "x", "outputs": "z"}.get(PROJECTIONS[name][0]):
            for k, (pre, post) in enumerate(zip(projection.pre, projection.post, strict=True)):
                drives[post].append(f"{name}_w_{k} * {spike}{pre}")
    pooling = wiring.projections["pooling"]
    for unit in range(wiring.sizes["outputs"]):
        yield "pooled = 0"
        for k in pooling.pre[pooling.post == unit]:
            yield f"""
                drive = {" + ".join(drives[k])}
                drive += rectifiers_bias_{k}
                rectifiers_v_{k} += drive
                d{k} = int(rectifiers_v_{k} > 0)
                rectifiers_v_{k} -= d{k}
                rectifiers_count_{k} += d{k}
                pooled += d{k}"""
        yield f"""
            outputs_v_{unit} += pooled
            outputs_v_{unit} -= outputs_gamma_{unit}
            outputs_v_{unit} = clip(outputs_v_{unit}, -inf, outputs_ceiling_{unit})
            outputs_count_{unit} += int(outputs_v_{unit} > 0)"""
