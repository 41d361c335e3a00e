"""Compiling loops with numba, cached on disk. numba is imported only when the first of them is called."""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_LOCK = threading.RLock()


def compiled(function: Function) -> Function:
    """Compile a function. Division by zero is not checked, since that error path makes numba count references."""
    return cast(Function, _Uncompiled(function, cache=True, nogil=True))


def inlined(function: Function) -> Function:
    """Compile a small step of a hot loop into its callers. A call would count references to every array passed."""
    return cast(Function, _Uncompiled(function, forceinline=True))


class _Uncompiled:
    """A function that is handed to numba when it is first called."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        functools.update_wrapper(self, function)
        self._function, self._options = function, options

    def __call__(self, *arguments: Any) -> Any:
        with _LOCK:
            dispatcher = self.dispatcher
        return dispatcher(*arguments)

    @functools.cached_property
    def dispatcher(self) -> Any:
        import numba

        # numba can call only its own functions, so they take the place of those that this one calls.
        names = self._function.__globals__
        for name in self._function.__code__.co_names:
            if isinstance(names.get(name), _Uncompiled):
                names[name] = names[name].dispatcher
        try:
            return numba.njit(error_model="numpy", **self._options)(self._function)
        except RuntimeError:  # there is no folder to cache in
            return numba.njit(error_model="numpy", **self._options | {"cache": False})(self._function)
