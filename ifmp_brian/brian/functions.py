"""Brian2 functions for the input neurons."""

import brian2
import numpy as np
from brian2.codegen.generators.cpp_generator import c_data_type

from ifmp_brian.runner import Buffer

MIX = """
QUALIFIER inline uint32_t mix(uint32_t h) {
    h = (h ^ (h >> 16)) * 0x85ebca6bu;
    h = (h ^ (h >> 13)) * 0xc2b2ae35u;
    return h ^ (h >> 16);
}
"""
_UNIFORM = f"""{MIX}
QUALIFIER inline float uniform(uint32_t key, uint32_t stream, uint32_t step) {{
    return int32_t(mix(mix(key + step) + stream) >> 8) * (1.0f / 16777216);
}}
"""


def _mix(h: np.ndarray) -> np.ndarray:
    """MurmurHash3's finaliser."""
    h = (h ^ (h >> 16)) * np.uint32(0x85EBCA6B)
    h = (h ^ (h >> 13)) * np.uint32(0xC2B2AE35)
    return h ^ (h >> 16)


def stream_keys(seed: int, streams: np.ndarray) -> np.ndarray:
    """Where in the hash's sequence each numbered stream of random numbers starts."""
    return _mix(streams.astype(np.uint32) * np.uint32(0x9E3779B9) + np.uint32(seed)).view(np.int32)


def _uniform(key: np.ndarray, stream: np.ndarray, step: np.ndarray) -> np.ndarray:
    key, stream, step = (np.atleast_1d(value).astype(np.uint32) for value in (key, stream, step))
    return (_mix(_mix(key + step) + stream) >> 8) / 2**24


def uniform_function() -> brian2.Function:
    """`uniform(key, stream, step)`: a random number in [0, 1) that depends on its arguments alone.

    Brian2's `rand()` draws from one sequence, which differs between back ends and cannot be vectorised.
    """
    function = brian2.Function(_uniform, arg_units=[1] * 3, return_unit=1, arg_types=["integer"] * 3)
    function.implementations.add_implementation("numpy", _uniform)
    function.implementations.add_implementation("cpp", _UNIFORM.replace("QUALIFIER", "static"), name="uniform")
    function.implementations.add_implementation(
        "cuda", _UNIFORM.replace("QUALIFIER", "__host__ __device__"), name="uniform"
    )
    return function


def lookup_function(table: Buffer) -> brian2.Function:
    """`lookup(position)`: an item of `table`. It stands in for a TimedArray, whose length is compiled in."""

    def lookup(position: np.ndarray) -> np.ndarray:
        return table.values[position]

    function = brian2.Function(lookup, arg_units=[1], return_unit=1, arg_types=["integer"])
    function.implementations.add_implementation("numpy", lookup)
    code = f"inline {c_data_type(table.values.dtype)} lookup(int64_t at) {{ return _namespace{table.name}[at]; }}"
    table.attach(function, "lookup", f"static {code}", f"__device__ {code}")
    return function


# Code for a group whose `lookup` has a row for each of `length` steps: a neuron's value now, or 0 after the last.
SCHEDULED = "int(t_in_timesteps < length) * lookup((t_in_timesteps % length) * N + i)"


def scheduled_when_sent(steps_before: int = 0) -> str:
    """Code for that group's synapses: the source's value when the spike that arrives now left it, or so much before."""
    return f"lookup(((t_in_timesteps - int(delay / dt + 0.5) - {steps_before}) % length_pre) * N_pre + i)"
