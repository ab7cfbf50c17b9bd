"""Short vectors for Numba, whose own vectoriser cannot keep a row of classes or samples in registers.

LLVM maps them onto whatever the processor has. Nothing checks bounds: arrays need room for a whole vector.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model

LANES = 16
intrinsic: Callable[[Any], Any] = extending.intrinsic  # its stub counts the typing context as an argument


def aligned(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][:size].reshape(shape)


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"{LANES} lanes of {dtype}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def _address(context: Any, builder: Any, array: Any, values: Any) -> Any:
    element = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
    return builder.bitcast(element, context.get_value_type(_Vector(array.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + LANES]`, of a contiguous array."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values), align=1)

    return _Vector(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values), align=1)

    return types.void(array, types.intp, vector), generate


@intrinsic
def fill(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)(None)
        for lane in range(LANES):
            vector = builder.insert_element(vector, values[0], ir.IntType(32)(lane))
        return vector

    return _Vector(value)(value), generate


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, in an order that is the same on every processor."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        part = values[0]
        while half := part.type.count // 2:
            picks = (ir.Constant(ir.VectorType(ir.IntType(32), half), [*range(at, at + half)]) for at in (0, half))
            part = builder.fadd(*(builder.shuffle_vector(part, part, pick) for pick in picks))
        return builder.extract_element(part, ir.IntType(32)(0))

    return vector.dtype(vector), generate


@intrinsic
def where_above(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`np.where(a > b, then, otherwise)`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), *values[2:])

    return a(a, a, a, a), generate


def _lanewise(operation: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda context, builder, signature, values: operation(builder, *values)

    return apply


add_whole = _lanewise(ir.IRBuilder.add)
add = _lanewise(ir.IRBuilder.fadd)
subtract = _lanewise(ir.IRBuilder.fsub)
multiply = _lanewise(ir.IRBuilder.fmul)
divide = _lanewise(ir.IRBuilder.fdiv)
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
equals = _lanewise(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("==", a, b), a.type))  # as 1.0 or 0.0
exceeds = _lanewise(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), a.type))
