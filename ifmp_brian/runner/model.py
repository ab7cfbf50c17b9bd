"""What a builder hands to the runner."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import brian2
import numpy as np
from brian2.codegen.runtime.numpy_rt import NumpyCodeObject
from brian2.devices.device import RuntimeDevice


@dataclass
class Buffer:
    """An array that a Brian2 function reads. Unlike a variable's, its length is not compiled in.

    C++ and CUDA code reach it as `_namespace<name>`.
    """

    name: str
    values: np.ndarray

    def attach(self, function: brian2.Function, name: str, code: str, cuda_code: str | None = None) -> None:
        """Make `code`, which defines `name` and reads this buffer, the C++ form of `function`.

        `cuda_code` defines it as a `__device__` function. A group's variable whose C++ name is `brian::<array>`,
        by `device.get_array_name`, is `brian::d<array>` there.
        """
        for target, source in (("cpp", code), ("cuda", cuda_code)):
            if source is not None:
                function.implementations.add_dynamic_implementation(
                    target, code=lambda _, text=source: text, namespace=lambda _: {self.name: self.values}, name=name
                )


class StepNetwork(brian2.Network):
    """A Brian2 network on its own clock, whose objects act in the order in which they are scheduled.

    One step therefore carries a spike through every stage, and no input is lost to a reset.
    """

    def __init__(self, dt: brian2.Quantity = brian2.ms) -> None:
        super().__init__(name="network")
        self.clock = brian2.Clock(dt, name="steps")
        self.buffers: dict[str, Buffer] = {}
        self._scheduled = 0

    def then(self, *operations: brian2.BrianObject) -> None:
        """Schedule `operations` next, each with a free slot after it for a monitor."""
        for operation in operations:
            self._scheduled += 2
            operation.when, operation.order = "groups", self._scheduled

    def variable(self, name: str) -> Any:
        """The Brian2 variable that "object.variable" names."""
        owner, _, variable = name.partition(".")
        return self[owner].variables[variable]

    def assign(self, values: Mapping[str, np.ndarray]) -> None:
        """Set buffers, by name, and variables, by "object.variable"."""
        for name, array in values.items():
            if name in self.buffers:
                self.buffers[name].values = np.ascontiguousarray(array, self.buffers[name].values.dtype).ravel()
            else:
                owner, _, variable = name.partition(".")
                setattr(self[owner], variable, np.ravel(array))


def spike_steps(times: np.ndarray) -> np.ndarray:
    """The steps of a trial's monitored spike times, in seconds. Trials run at the default step of 1 ms."""
    return (times * 1000 + 0.5).astype(np.int32)


def numpy_target() -> type | None:
    """The `codeobj_class` for objects whose functions have a NumPy and a C++ form, but no Cython one."""
    return NumpyCodeObject if isinstance(brian2.get_device(), RuntimeDevice) else None


@dataclass(frozen=True)
class Model:
    """A network's structure. Models with equal `key` and `outputs` must build equal Brian2 objects.

    `key` is also pickled, to find the model in the cache from another process.
    """

    key: Hashable
    outputs: tuple[str, ...]
    build: Callable[[], StepNetwork] = field(compare=False)


@dataclass(frozen=True)
class Trial:
    """One run from rest: every variable that is not `(constant)` starts at 0, and monitors start empty."""

    steps: int
    values: Mapping[str, np.ndarray]
