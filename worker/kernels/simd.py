"""A few floats worked on at once, inside kernels.

LLVM leaves the detector's short loops scalar, at several times the cost. Lanes are LLVM's own
vectors, which it fits to any processor. They take +, −, × and ÷ with each other and with numbers,
and each lane gets exactly the result that the same scalar code would.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# To a type checker, lanes can stand wherever a float can.
Lanes = Any

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic(prefer_literal=True)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        self.vector = ir.VectorType(ir.DoubleType(), width)
        super().__init__(f"Lanes({width})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, lanes.vector)


register_model(_LanesType)(_LanesModel)


@_intrinsic
def load(typing: Any, array: Any, start: Any, width: Any) -> Any:
    """`array[start : start + width]`, for a constant width. Bounds are not checked."""
    lanes = _LanesType(width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, lanes), align=8)

    return lanes(array, types.intp, width), emit


@_intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """`array[start : start + width] = lanes`. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values, lanes), align=8)

    return types.void(array, types.intp, lanes), emit


@_intrinsic
def if_greater(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then if left > right else otherwise`, with no branch. `left` is lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b, c, d = _as_vectors(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered(">", a, b), c, d)

    return left(left, right, then, otherwise), emit


@_intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum, in a fixed order."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        terms = [builder.extract_element(values[0], _index(lane)) for lane in range(lanes.width)]
        while len(terms) > 1:
            terms = [*terms[2:], builder.fadd(terms[0], terms[1])]
        return terms[0]

    return types.float64(lanes), emit


def _index(lane: int) -> Any:
    return ir.IntType(32)(lane)


def _address(context: Any, builder: Any, array: Any, values: Any, lanes: _LanesType) -> Any:
    if (array.dtype, array.ndim, array.layout) != (types.float64, 1, "C"):
        raise TypeError("lanes need a contiguous row of float64")
    data = context.make_array(array)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), lanes.vector.as_pointer())


def _as_vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments, with each plain number repeated in every lane."""
    lanes, vectors = signature.return_type, []
    for kind, value in zip(signature.args, values, strict=True):
        if kind != lanes:
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(lanes.vector(None), number, _index(0))
            everywhere = ir.VectorType(ir.IntType(32), lanes.width)(None)
            value = builder.shuffle_vector(first, first, everywhere)
        vectors.append(value)
    return vectors


def _define(operation: Callable[..., Any], instruction: str) -> None:
    def result_type(left: Any, right: Any) -> _LanesType | None:
        return next((kind for kind in (left, right) if isinstance(kind, _LanesType)), None)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_as_vectors(context, builder, signature, values))

    type_callable(operation)(lambda context: result_type)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(operation, *kinds)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
