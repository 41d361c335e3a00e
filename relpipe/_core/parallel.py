"""Sharing independent work between threads. No result depends on how many there are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import TypeVar

from relpipe._core import machine

Item = TypeVar("Item")
Result = TypeVar("Result")

_threads: ContextVar[int | None] = ContextVar("threads", default=None)


def threads() -> int:
    """Return how many threads the work at hand may use."""
    return _threads.get() or machine.cores()


@contextmanager
def limited(count: int | None) -> Iterator[None]:
    """Limit the threads of a block. None is one for each core."""
    token = _threads.set(count)
    try:
        yield
    finally:
        _threads.reset(token)


def each(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `work` to the items in threads, and return the results in order. Nested calls start no more threads."""
    items = list(items)
    if (count := min(threads(), len(items))) <= 1:
        return [work(item) for item in items]

    def alone(item: Item) -> Result:
        with limited(1):
            return work(item)

    pool = ThreadPoolExecutor(count)
    try:
        return [it.result() for it in [pool.submit(copy_context().run, alone, item) for item in items]]
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def meanwhile(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Do some work in another thread during the block, if one may be used. Give a function that returns its result."""
    if threads() == 1:
        yield work
        return
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(work).result


def one_ahead(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield the results in order. Another thread works on the next item while the caller uses the last result."""
    if not items:
        return
    result = work(items[0])
    for item in items[1:]:
        with meanwhile(partial(work, item)) as following:
            yield result
        result = following()
    yield result


def blocks(count: int, size: int) -> list[slice]:
    """Cut a range into slices of at most `size`. Even an empty range gives one."""
    return [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Run BLAS on one thread. It adds in another order on more, and on these small products one is fastest anyway."""
    import scipy.linalg  # noqa: F401  (only a library that is already loaded can be limited)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        yield
