"""Array types, and the decorator for compiled loops."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from ensemble_pipeline.loop_cache import LoopCache

# NumPy's stubs lose the precision in most operations, so these two name intent only.
Floats = NDArray[Any]
Integers = NDArray[Any]
Keys = NDArray[np.uint64]
Mask = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _jit(function: _Function, **options: Any) -> _Function:
    loop = numba.njit(**options)(function)
    with suppress(RuntimeError):  # No folder can be written, so each process compiles for itself.
        loop._cache = LoopCache(function)
    return cast(_Function, loop)


def compiled(function: _Function) -> _Function:
    """Compile on first use, keep the result on disk, and let other threads run meanwhile."""
    return _jit(function, nogil=True, error_model="numpy")


def compiled_in_place(function: _Function) -> _Function:
    """For a loop that makes no array. It then counts no references, which can halve its time."""
    return _jit(function, nogil=True, error_model="numpy", _nrt=False)


def inlined(function: _Function) -> _Function:
    """For a small step of a compiled loop, where passing an array costs more than the step."""
    return _jit(function, inline="always")


def _prefetch(_: Any, table: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, __: Any, given: Any) -> None:
        array = context.make_array(table)(context, builder, given[0])
        byte, whole = ir.IntType(8).as_pointer(), ir.IntType(32)
        offset = builder.mul(given[1], builder.extract_value(array.strides, 0))
        address = builder.gep(builder.bitcast(array.data, byte), [offset])
        signature = ir.FunctionType(ir.VoidType(), [byte, whole, whole, whole])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte], signature)
        # For writing, to be kept in every cache, and as data.
        builder.call(function, [address, whole(1), whole(3), whole(1)])

    return numba.void(table, numba.intp), emit


def _trailing_zeros(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, __: Any, given: Any) -> Any:
        return builder.cttz(given[0], ir.IntType(1)(0))

    return numba.int64(numba.uint64), emit


# Two of the processor's own instructions, for compiled loops. The first asks for a row of an array
# that will soon be needed, and the second gives the place of a word's lowest set bit.
prefetch = cast(Callable[[NDArray[Any], Any], None], intrinsic(_prefetch))
trailing_zeros = cast(Callable[[np.uint64], int], intrinsic(_trailing_zeros))
