"""Eight floats in one register, for use inside kernels.

The features of one class in one channel are worked on together. LLVM finds no such vectors by
itself, since the classes that an edge touches are scattered.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, register_model

from ngg_stream.graphs.compiler import address, call, instruction

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_SQRT = f"llvm.sqrt.v{LANES}f32"


class _LanesType(types.Type):
    pass


class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)  # type: ignore[no-untyped-call]


register_model(_LanesType)(_LanesModel)
_lanes: Any = _LanesType("Lanes")


def _gather(builder: Any, scalars: Any) -> Any:
    vector = ir.Constant(_VECTOR, ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, cgutils.int32_t(lane))
    return vector


@instruction
def of(typing: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any) -> Any:
    return _lanes(*[types.float32] * LANES), lambda _, builder, __, values: _gather(builder, values)


@instruction
def every(typing: Any, scalar: Any) -> Any:
    return _lanes(types.float32), lambda _, builder, __, values: _gather(builder, values * LANES)


@instruction
def load(typing: Any, array: Any, group: Any) -> Any:
    """The `group`th eight of a contiguous float32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_group(context, builder, array, *values), align=4)

    return _lanes(array, types.int64), generate


@instruction
def store(typing: Any, array: Any, group: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _group(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.int64, _lanes), generate


def _group(context: Any, builder: Any, kind: Any, array: Any, group: Any) -> Any:
    place = address(context, builder, kind, array, builder.mul(group, group.type(LANES)))
    return builder.bitcast(place, _VECTOR.as_pointer())


def _binary(operate: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    def typer(typing: Any, left: Any, right: Any) -> Any:
        return _lanes(_lanes, _lanes), lambda _, builder, __, values: operate(builder, *values)

    return instruction(typer)


plus = _binary(lambda builder, a, b: builder.fadd(a, b, flags=("contract",)))
minus = _binary(lambda builder, a, b: builder.fsub(a, b, flags=("contract",)))
times = _binary(lambda builder, a, b: builder.fmul(a, b, flags=("contract",)))
greater = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
over_root = _binary(lambda builder, a, b: builder.fdiv(a, call(builder, _SQRT, _VECTOR, b)))


@instruction
def total(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        terms = [builder.extract_element(values[0], cgutils.int32_t(i)) for i in range(LANES)]
        while len(terms) > 1:
            half = len(terms) // 2
            terms = list(map(builder.fadd, terms[:half], terms[half:]))
        return terms[0]

    return types.float32(_lanes), generate
