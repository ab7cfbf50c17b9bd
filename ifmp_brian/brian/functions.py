"""Brian2 functions for the input neurons, and for noise."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from brian2 import Function

    from ifmp_brian.runner import Buffer

MIX = """
QUALIFIER inline uint32_t mix(uint32_t h) {
    h = (h ^ (h >> 16)) * 0x85ebca6bu;
    h = (h ^ (h >> 13)) * 0xc2b2ae35u;
    return h ^ (h >> 16);
}
"""
# Each function has a `mix` of its own, since one code object may hold both.
_UNIFORM = f"""{MIX}
QUALIFIER inline float uniform(uint32_t key, uint32_t stream, uint32_t step) {{
    return int32_t(mix(mix(key + step) + stream) >> 8) * (1.0f / 16777216);
}}
"""
_GAUSS = f"""{MIX}
QUALIFIER inline float gauss(uint32_t key, uint32_t stream, uint32_t step) {{
    const uint32_t a = mix(mix(key + step) + stream), b = mix(a + stream), odd = 0x00ff00ffu;
    const uint32_t halves = (a & odd) + (a >> 8 & odd) + (b & odd) + (b >> 8 & odd);
    return int32_t((halves & 0xffffu) + (halves >> 16)) - 1020;
}}
""".replace("mix", "gauss_mix")
GAUSS_DEVIATION = math.sqrt(8 * (256**2 - 1) / 12)


def mix(h: np.ndarray) -> np.ndarray:
    """MurmurHash3's finaliser."""
    h = (h ^ (h >> 16)) * np.uint32(0x85EBCA6B)
    h = (h ^ (h >> 13)) * np.uint32(0xC2B2AE35)
    return h ^ (h >> 16)


def stream_keys(seed: int, streams: np.ndarray) -> np.ndarray:
    """Where in the hash's sequence each numbered stream of random numbers starts."""
    return mix(streams.astype(np.uint32) * np.uint32(0x9E3779B9) + np.uint32(seed)).view(np.int32)


def _hashed(key: np.ndarray, stream: np.ndarray, step: np.ndarray) -> np.ndarray:
    key, stream, step = (np.atleast_1d(value).astype(np.uint32) for value in (key, stream, step))
    return mix(mix(key + step) + stream)


def _uniform(key: np.ndarray, stream: np.ndarray, step: np.ndarray) -> np.ndarray:
    return (_hashed(key, stream, step) >> 8) / 2**24


def _gauss(key: np.ndarray, stream: np.ndarray, step: np.ndarray) -> np.ndarray:
    first = _hashed(key, stream, step)
    both = np.stack([first, mix(first + np.asarray(stream).astype(np.uint32))], axis=-1)
    return both.view(np.uint8).sum(axis=-1, dtype=np.float32) - 1020


def uniform_function() -> "Function":
    """`uniform(key, stream, step)`: a random number in [0, 1) that depends on its arguments alone.

    Brian2's `rand()` draws from one sequence, which differs between back ends and cannot be vectorised.
    """
    return _drawing("uniform", _uniform, _UNIFORM)


def gauss_function() -> "Function":
    """`gauss(key, stream, step)`: likewise, and nearly normal with a standard deviation of `GAUSS_DEVIATION`.

    It is a sum of eight random bytes, which every back end rounds alike. It ends 4.9 deviations from 0.
    """
    return _drawing("gauss", _gauss, _GAUSS)


def _drawing(name: str, in_numpy: Callable[..., np.ndarray], code: str) -> "Function":
    from brian2 import Function

    function = Function(in_numpy, arg_units=[1] * 3, return_unit=1, arg_types=["integer"] * 3)
    function.implementations.add_implementation("numpy", in_numpy)
    for target, qualifier in (("cpp", "static"), ("cuda", "__host__ __device__")):
        function.implementations.add_implementation(target, code.replace("QUALIFIER", qualifier), name=name)
    return function


def lookup_function(table: "Buffer") -> "Function":
    """`lookup(position)`: an item of `table`. It stands in for a TimedArray, whose length is compiled in."""
    from brian2 import Function
    from brian2.codegen.generators.cpp_generator import c_data_type

    def lookup(position: np.ndarray) -> np.ndarray:
        return table.values[position]

    function = Function(lookup, arg_units=[1], return_unit=1, arg_types=["integer"])
    function.implementations.add_implementation("numpy", lookup)
    kind = c_data_type(np.promote_types(table.values.dtype, np.float32))  # as whole numbers, no loop would vectorise
    code = f"inline {kind} lookup(int64_t at) {{ return _namespace{table.name}[at]; }}"
    table.attach(function, "lookup", f"static {code}", f"__device__ {code}")
    return function


# Code for a group whose `lookup` has a row for each of `length` steps: a neuron's value now, or 0 after the last.
SCHEDULED = "int(t_in_timesteps < length) * lookup((t_in_timesteps % length) * N + i)"


def scheduled_when_sent(steps_before: int = 0) -> str:
    """Code for that group's synapses: the source's value when the spike that arrives now left it, or so much before."""
    return f"lookup(((t_in_timesteps - int(delay / dt + 0.5) - {steps_before}) % length_pre) * N_pre + i)"
