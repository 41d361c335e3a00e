"""Compiling loops with numba, cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile a function. Division by zero is not checked, since that error path makes numba count references."""
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    except RuntimeError:  # there is no folder to cache in
        return cast(Function, numba.njit(nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Compile a small step of a hot loop into its callers. A call would count references to every array passed."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))
