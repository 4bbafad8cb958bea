"""Array types, and the decorator for compiled loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

# NumPy's stubs lose the precision in most operations, so these two name intent only.
Floats = NDArray[Any]
Integers = NDArray[Any]
Keys = NDArray[np.uint64]
Mask = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _jit(function: _Function, **options: Any) -> _Function:
    try:
        return cast(_Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Numba can write to no folder, so each process compiles for itself.
        return cast(_Function, numba.njit(**options)(function))


def compiled(function: _Function) -> _Function:
    """Compile on first use, keep the result on disk, and let other threads run meanwhile."""
    return _jit(function, nogil=True, error_model="numpy")


def compiled_in_place(function: _Function) -> _Function:
    """For a loop that makes no array. It then counts no references, which can halve its time."""
    return _jit(function, nogil=True, error_model="numpy", _nrt=False)


def inlined(function: _Function) -> _Function:
    """For a small step of a compiled loop, where passing an array costs more than the step."""
    return _jit(function, inline="always")
