"""Neurons as frozen values. A kind is a dataclass of its constants, with its equations as Brian2 has them."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from ifmp_brian.validation import real_array
from scm.network.dynamics import Dynamics, State, Texts, checked_unit, read
from scm.network.expressions import unit_of

NirNode = tuple[str, dict[str, np.ndarray]]  # the name of NIR's class, and its arguments


def frozen(name: str, values: Any) -> np.ndarray:
    array = real_array(name, values)
    if array.flags.writeable:
        array = array.copy()
        array.flags.writeable = False
    return array


def constant(name: str, value: Any) -> Any:
    """One number, one for each channel, or (channels, height, width)."""
    values = frozen(name, np.asarray(value) if hasattr(value, "dim") else value)
    if values.ndim == 3 and values[0].size == 1:
        values = values.squeeze()
    if values.ndim not in (0, 1, 3) or not values.size:
        raise ValueError(f"{name} has shape {values.shape}, and must be (), (channels,) or (channels, height, width)")
    return values if values.ndim else float(values)


def spread(value: Any) -> np.ndarray:
    """A `constant` as one number if all neurons share it, and else broadcastable to their shape."""
    array = np.reshape(value, (-1, 1, 1)) if np.ndim(value) == 1 else np.asarray(value)
    return array if np.ptp(array) else np.array(array.flat[0])


class Neuron:
    """What all kinds share. A subclass is a frozen dataclass, whose fields are the constants that its text names.

    The input of a step is `drive`. A step integrates `equations` by Euler's method, runs `update`, tests `threshold`
    and runs `reset`. Variables begin at 0, or as `start` sets them. Without a threshold, the neuron sends `v`.
    One that fires sends one spike, or as many as the expression `spikes` gives before the reset.
    """

    equations: str
    threshold: str | None = None
    reset: str = ""
    start: str = ""
    update: str = ""
    refractory: Any = None
    spikes: str | None = None

    def __post_init__(self) -> None:
        for name, value in self.given().items():
            if unit_of(value) == "1":
                object.__setattr__(self, name, constant(name, value))
            if is_built_in(self) and name.endswith("leak") and np.min(value) <= 0:
                raise ValueError(f"{name} must be above 0, not {np.min(value)}")
        _ = self.dynamics, self.constants

    def given(self) -> Mapping[str, Any]:
        """The constants as they were given. A field that is true or false is a switch, and no constant."""
        values = {item.name: getattr(self, item.name) for item in fields(self)}  # type: ignore[arg-type]
        return {name: value for name, value in values.items() if not isinstance(value, bool)}

    @cached_property
    def constants(self) -> dict[str, np.ndarray]:
        """In base units, and as `spread` shapes them."""
        return {name: spread(constant(name, value)) for name, value in self.given().items()}

    def unit(self, name: str) -> str:
        return unit_of(self.given()[name])

    @cached_property
    def dynamics(self) -> Dynamics:
        pause = self.refractory
        if not isinstance(pause, str | None):
            if unit_of(pause) != "second":
                raise ValueError(f"`refractory` must be a time, such as 2*ms or '3*dt', not {pause}")
            pause = f"{float(pause)!r} * second"
        texts = Texts(self.equations, self.threshold, self.reset, self.start, self.update, pause, self.spikes)
        return read(texts, (*self.given(),))

    def first_state(self, dt: float = 1e-3) -> State:
        return self.dynamics.first_state(self.constants, dt)

    def step(self, drive: Any, state: State, dt: float = 1e-3) -> tuple[np.ndarray, np.ndarray, State]:
        """The pure step, in NumPy: the membrane before any reset, the output, and the next state."""
        return self.dynamics.step(drive, state, self.constants, dt)

    def as_nir(self, gain: np.ndarray, dt: float) -> NirNode:
        raise ValueError(
            "it has no node for neurons with equations of their own, such as adaptive ones or another tool's. "
            "scm train --neuron hlif gives a network without them"
        )


@dataclass(frozen=True, eq=False)
class EquationNeuron(Neuron):
    """A neuron from your own Brian2 equations, with the arguments of `brian2.NeuronGroup`.

    Parameters
    ----------
    equations, threshold, reset : as in Brian2. The input is `drive`, a pure number, and the membrane is `v`.
    namespace : the constants: one value, one for each channel or (channels, height, width), with or without a unit.
    start : statements that set the starting values.
    update : statements between each step and its threshold, such as a floor on `v`.
    refractory : a time.
    spikes : how many spikes a neuron sends when it fires, if that can be more than one.
    units : those of the constants that are given as plain numbers in base units.
    """

    equations: Any
    threshold: str | None = None
    reset: str = ""
    _: KW_ONLY
    namespace: Mapping[str, Any] = field(default_factory=dict)
    start: str = ""
    update: str = ""
    refractory: Any = None
    spikes: str | None = None
    units: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if hasattr(self.equations, "ordered"):  # a brian2.Equations, which prints its units as symbols
            object.__setattr__(self, "equations", "\n".join(map(_as_text, self.equations.ordered)))
        found = {name: unit_of(value) for name, value in self.namespace.items() if unit_of(value) != "1"}
        object.__setattr__(self, "units", {name: checked_unit(unit) for name, unit in {**self.units, **found}.items()})
        object.__setattr__(self, "namespace", {name: constant(name, value) for name, value in self.namespace.items()})
        _ = self.dynamics

    def given(self) -> Mapping[str, Any]:
        return self.namespace

    def unit(self, name: str) -> str:
        return self.units.get(name, "1")


def _as_text(line: Any) -> str:
    name = f"d{line.varname}/dt" if line.type == "differential equation" else line.varname
    return (
        name
        + (f" = {line.expr.code}" if line.expr else "")
        + f" : {unit_of(line)}"
        + "".join(map(" ({})".format, line.flags))
    )


@dataclass(frozen=True, eq=False)
class Relay(Neuron):
    """It passes its input on, as a pooling layer does."""

    equations = "v : 1"
    update = "v = drive"

    def as_nir(self, gain: np.ndarray, dt: float) -> NirNode:
        return "Scale", {"scale": gain}


@dataclass(frozen=True, eq=False)
class Integrator(Neuron):
    """It sums its input, starting from `rest`."""

    rest: Any = field(default=0.0, kw_only=True)

    equations = "dv/dt = drive / dt : 1"
    start = "v = rest"

    def as_nir(self, gain: np.ndarray, dt: float) -> NirNode:
        if np.any(self.rest):
            raise ValueError("its membranes do not start at 0")
        return "I", {"r": gain}


@dataclass(frozen=True, eq=False)
class LI(Neuron):
    """A leaky integrator, Norse's `LIBoxCell`. `leak` is dt / tau."""

    leak: Any = 0.5
    rest: Any = field(default=0.0, kw_only=True)

    equations = "dv/dt = leak * (drive + rest - v) / dt : 1"
    start = "v = rest"

    def as_nir(self, gain: np.ndarray, dt: float) -> NirNode:
        return "LI", {"r": gain, "tau": dt / self.constants["leak"], "v_leak": self.constants["rest"]}


@dataclass(frozen=True, eq=False)
class CubaLI(Neuron):
    """A leaky integrator behind a current that loses the share `synaptic_leak` a step, as Norse's `LICell`."""

    leak: Any = 0.5
    synaptic_leak: Any = 0.5
    rest: Any = field(default=0.0, kw_only=True)

    equations = """
        dv/dt = leak * (i_syn + drive + rest - v) / dt : 1
        di_syn/dt = (drive - synaptic_leak * (i_syn + drive)) / dt : 1
    """
    start = "v = rest"

    def as_nir(self, gain: np.ndarray, dt: float) -> NirNode:
        leak, synaptic, rest = (self.constants[name] for name in ("leak", "synaptic_leak", "rest"))
        return "CubaLI", {
            "r": gain,
            "tau_mem": dt / leak,
            "tau_syn": dt / synaptic,
            "w_in": 1 / synaptic,
            "v_leak": rest,
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class Firing(Neuron):
    """What makes each integrator spike: above `v_th` it goes to `v_reset` or, with `subtract`, falls by `v_th`."""

    v_th: Any = 1.0
    v_reset: Any = 0.0
    subtract: bool = False

    threshold = "v > v_th"

    @cached_property
    def reset(self) -> str:  # type: ignore[override]
        return "v -= v_th" if self.subtract else "v = v_reset"

    def as_nir(self, gain: np.ndarray, dt: float) -> NirNode:
        if self.subtract:
            raise ValueError("NIR has no reset by subtraction")
        node, arguments = super().as_nir(gain, dt)
        return node + "F", arguments | {"v_threshold": self.constants["v_th"], "v_reset": self.constants["v_reset"]}


@dataclass(frozen=True, eq=False)
class IF(Firing, Integrator):
    """Integrate and fire: Norse's `IAFCell`."""


@dataclass(frozen=True, eq=False)
class LIF(Firing, LI):
    """Leaky integrate and fire: Norse's `LIFBoxCell`."""


@dataclass(frozen=True, eq=False)
class CubaLIF(Firing, CubaLI):
    """Current-based LIF: Norse's `LIFCell`."""


@dataclass(frozen=True, eq=False)
class AdLIF(Neuron):
    """A leaky neuron with an adaptation current, which settles at `coupling * v` and is taken from the drive.

    `leak` and `adaptation_leak` are dt / tau. The membrane takes the step's new current, which keeps even a fast
    resonance stable. A spike subtracts `v_th`.
    """

    leak: Any = 0.1
    adaptation_leak: Any = 0.1
    coupling: Any = 1.0
    v_th: Any = 1.0

    equations = """
        dv/dt = leak * (drive - v) / dt : 1
        dadaptation/dt = adaptation_leak * (coupling * v - adaptation) / dt : 1
    """
    update = "v -= leak * adaptation"
    threshold = "v > v_th"
    reset = "v -= v_th"


KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Relay, Integrator, LI, CubaLI, IF, LIF, CubaLIF)}


def is_built_in(neuron: Neuron) -> bool:
    """A subclass is not: it may have changed the equations."""
    return type(neuron) in KINDS.values()


def as_data(neuron: Neuron) -> Neuron:
    """A built-in kind as it is, and any other as its equations, which need no class of the user's."""
    if is_built_in(neuron):
        return neuron
    values = {name: np.asarray(value) for name, value in neuron.given().items()}
    units = {name: neuron.unit(name) for name in values}
    return EquationNeuron(**neuron.dynamics.texts._asdict(), namespace=values, units=units)
