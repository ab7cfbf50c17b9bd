"""A circuit's description as plain arrays: its populations in order, and the signals that join them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ifmp_brian.circuit import Circuit
from ifmp_brian.description.signals import Population, Signal, WeightTrains, inputs
from ifmp_brian.description.topology import Clipped, Units
from ifmp_brian.host.requirements import import_brian2
from ifmp_brian.validation import check_number, real_array


def circuit_contents(circuit: Circuit) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and arrays."""
    populations, arrays = circuit.populations, {"low": circuit.inputs.low, "high": circuit.inputs.high}

    def keep(signal: Signal, key: str) -> list[int]:
        arrays[f"{key}_constant"] = signal.constant
        for source, weights in signal.taps.items():
            taps, part = weights.tocoo(), f"{key}_from{populations.index(source)}"
            arrays.update({f"{part}_weight": taps.data, f"{part}_row": taps.row, f"{part}_column": taps.col})
        return [populations.index(source) for source in signal.taps]

    listed: list[dict[str, Any]] = []
    for n, population in enumerate(populations[1:], 1):
        if isinstance(population, Units):
            listed.append({"kind": "units", "gamma": population.gamma, "sources": keep(population.terms, f"terms{n}")})
            if isinstance(population, Clipped):
                listed[-1]["limits"] = [population.low, population.high]
        elif isinstance(population, WeightTrains):
            listed.append({"kind": "weight trains"})
            arrays[f"values{n}"] = population.values
    arrays |= {} if circuit.floors is None else {"floors": circuit.floors}
    header = {"populations": listed, "output": keep(circuit.output, "output"), "scaling": circuit.scaling}
    return header | {
        "dt": None if circuit.dt is None else circuit.step_seconds,
        "resolution": circuit.resolution,
    }, arrays


def circuit_from(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Circuit:
    populations: list[Population] = [*inputs(len(arrays["low"]), arrays["low"], arrays["high"]).taps]

    def signal(key: str, sources: Sequence[int]) -> Signal:
        constant, taps = real_array("a constant", arrays[f"{key}_constant"], log_zero=True), {}
        for n in sources:
            weight, row, column = (arrays[f"{key}_from{n}_{name}"] for name in ("weight", "row", "column"))
            shape = constant.size, populations[n].size
            taps[populations[n]] = sparse.csr_array((real_array("a weight", weight), (row, column)), shape)
        return Signal(taps, constant)

    for n, listed in enumerate(header["populations"], 1):
        if listed["kind"] == "units":
            check_number("gamma", listed["gamma"])
            terms = signal(f"terms{n}", listed["sources"])
            limits = real_array("a limit", listed.get("limits", [])).tolist()
            if limits and (len(terms) != 1 or limits[0] >= limits[1]):
                raise ValueError("its clipped units are malformed")
            populations.append((Clipped if limits else Units)(terms.shape[1], terms, float(listed["gamma"]), *limits))
        else:
            values = real_array("a weight train", arrays[f"values{n}"])
            populations.append(WeightTrains(len(values), values))
    dt = None if header["dt"] is None else float(header["dt"]) * import_brian2().second
    return Circuit(
        signal("output", header["output"]), header["scaling"], dt, header.get("resolution"), arrays.get("floors")
    )
