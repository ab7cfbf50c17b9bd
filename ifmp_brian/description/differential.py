"""Signed values, which the log domain carries as the difference of two positive ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ifmp_brian.description.signals import Signal, concatenate, inputs, stack
from ifmp_brian.description.topology import LOG_SUM_GAMMA, log_sum
from ifmp_brian.validation import check_number, real_array


@dataclass(frozen=True)
class Differential:
    """Signed values `exp(plus) - exp(minus)`."""

    plus: Signal
    minus: Signal

    def __getitem__(self, key: object) -> "Differential":
        return Differential(self.plus[key], self.minus[key])

    def __neg__(self) -> "Differential":
        return Differential(self.minus, self.plus)

    def pair(self) -> Signal:
        """Both halves along a new last axis, for a circuit's output; `decode_signed` reads its values."""
        return stack([self.plus, self.minus])

    def times(self, other: "Differential", gamma: float = LOG_SUM_GAMMA) -> "Differential":
        """The signed product, element by element."""
        alike = stack([self.plus + other.plus, self.minus + other.minus])
        unlike = stack([self.plus + other.minus, self.minus + other.plus])
        return Differential(log_sum(alike, gamma), log_sum(unlike, gamma))


def signed_inputs(count: int, bound: float, floor: float = 0.05) -> Differential:
    """A circuit's inputs for `count` values within ±`bound`. Give it `encode_signed(values, floor)`."""
    check_number("bound", bound)
    check_number("floor", floor)
    halves = inputs(2 * count, np.log(floor), np.log(floor + bound))
    return Differential(halves[:count], halves[count:])


def encode_signed(values: ArrayLike, floor: float = 0.05) -> np.ndarray:
    """(..., n) signed values as (..., 2n) logarithms. `floor`, added to both halves, keeps them finite."""
    check_number("floor", floor)
    signed = real_array("values", values)
    return np.log(floor + np.maximum(np.concatenate([signed, -signed], axis=-1), 0))


def decode_signed(pairs: ArrayLike) -> np.ndarray:
    """The signed values that the values of `Differential.pair` stand for."""
    halves = np.exp(pairs)
    return halves[..., 0] - halves[..., 1]


def weighted_sum(
    x: Signal | Differential,
    weights: ArrayLike,
    bias: ArrayLike = 0.0,
    gamma: float = LOG_SUM_GAMMA,
    topology: str = "tree",
) -> Differential:
    """`weights @ values + bias`, for weights of any sign and of shape (n,) or (outputs, n).

    `x` holds the logarithms of n positive values, or is a `Differential` of n signed ones.
    """
    matrix = real_array("weights", weights)
    if isinstance(x, Differential):
        x, matrix = concatenate([x.plus, x.minus]), np.concatenate([matrix, -matrix], axis=-1)
    if matrix.shape[-1:] != x.shape:
        raise ValueError(f"weights of shape {np.shape(weights)} need one column for each value of x")
    constant = np.broadcast_to(real_array("bias", bias), matrix.shape[:-1])[..., None]
    matrix, terms = np.concatenate([matrix, constant], axis=-1), concatenate([x, [0.0]])
    with np.errstate(divide="ignore"):
        plus, minus = (log_sum(terms + np.log(np.maximum(w, 0)), gamma, topology) for w in (matrix, -matrix))
    return Differential(plus, minus)
