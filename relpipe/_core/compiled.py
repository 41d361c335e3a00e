"""Compiling loops with numba, cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Without a check for division by zero, whose error path keeps numba from dropping its reference counts."""
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    except RuntimeError:  # there is no folder to cache in
        return cast(Function, numba.njit(nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """For a small step of a hot loop. A call would count references to every array in its arguments."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))
