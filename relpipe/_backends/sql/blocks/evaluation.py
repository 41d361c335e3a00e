"""Computing a `Deferred` array: for a sample in this process, or for many rows in the engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from relpipe._backends.sql.blocks.sources import ArraySource, Reader, StoredColumns, Subset
from relpipe._backends.sql.scratch import Owned, Scratch
from relpipe._core import parallel
from relpipe._core.evidence import Ints
from relpipe._engines import columns
from relpipe._engines.base import Arrays, BlockWork
from relpipe._graph.deferred import Deferred

_BLOCK_BYTES, _BLOCK_ROWS = 25_000_000, (200, 100_000)


@dataclass(frozen=True)
class _Slot:
    number: int


@dataclass(frozen=True)
class _Program:
    """The steps that lead from the values of some sources to those of some arrays. It holds no engine."""

    steps: Sequence[tuple[Callable[..., Any] | None, Sequence[Any]]]  # without a function, a step is the next source
    results: Sequence[int]

    def run(self, given: Sequence[Any]) -> list[Any]:
        found, sources = list[Any](), iter(given)
        for function, arguments in self.steps:
            values = (found[it.number] if isinstance(it, _Slot) else it for it in arguments)
            found.append(function(*values) if function else next(sources))
        return [found[at] for at in self.results]


def _in_order(arrays: Sequence[Deferred]) -> list[Deferred]:
    """Return all that some arrays are computed from, each after its own arguments."""
    found: dict[int, Deferred] = {}

    def visit(array: Deferred) -> None:
        if id(array) not in found:
            for argument in (it for it in array.arguments if isinstance(it, Deferred)):
                visit(argument)
            found[id(array)] = array

    for array in arrays:
        visit(array)
    return list(found.values())


def _compile(arrays: Sequence[Deferred]) -> tuple[_Program, list[ArraySource]]:
    order = _in_order(arrays)
    slots = {id(it): _Slot(at) for at, it in enumerate(order)}
    steps = [
        (it.function, [slots[id(its)] if isinstance(its, Deferred) else its for its in it.arguments]) for it in order
    ]
    return _Program(steps, [slots[id(it)].number for it in arrays]), [it.source for it in order if it.source]


class Evaluator:
    """Computes arrays over the `count` rows of a task."""

    def __init__(self, scratch: Scratch, count: int) -> None:
        self._scratch, self._count = scratch, count

    def fetched(self, array: Deferred, sample: Subset) -> Any:
        """Return an array's values for the rows of a sample."""
        program, sources = _compile([array])
        for source in (it for it in sources if it not in sample.fetched):
            assert sample.positions is not None
            found = [
                _placed(self._scratch.engine.arrays(columns.rows_among(it, sample.table)), sample.positions)
                for it in source.tables(sample)
            ]
            sample.fetched[source] = source.reader(found, sample.count)
        return program.run([sample.fetched[it] for it in sources])[0]

    def stored(self, array: Deferred) -> StoredColumns:
        """Store an array for all rows, and in the same pass whatever is to be kept on the way to it."""
        if not isinstance(array.source, StoredColumns):
            self._prepare(array, None)
            arrays = [it for it in _in_order([array]) if it is array or (it.is_kept and not it.source)]
            table, first = self._table(arrays, None), 0
            for each in arrays:
                each.source, each.function, each.arguments = StoredColumns(table, each.example, first), None, ()
                first += each.example.size
        found: StoredColumns = array.source
        return found

    def table(self, array: Deferred, rows: Subset) -> Owned:
        """Return a table of an array's values for some rows, in the columns c0, c1, ..."""
        self._prepare(array, rows)
        return self._table([array], rows)

    def _prepare(self, array: Deferred, rows: Subset | None) -> None:
        """Run the rounds that an array needs. They may store a part of it, which then need not be computed again."""
        for source in _compile([array])[1]:
            source.tables(rows)

    def _table(self, arrays: Sequence[Deferred], rows: Subset | None) -> Owned:
        program, sources = _compile(arrays)
        tables = [source.tables(rows) for source in sources]
        inputs = [*([rows.table] if rows else []), *(it for its in tables for it in its)]
        kinds = ["double" if it.dtype == np.float64 else "float" for it in arrays for _ in range(it.example.size)]
        row_bytes = sum(it.row_bytes for it in sources) + 8 * len(kinds)
        size = int(np.clip(_BLOCK_BYTES / row_bytes, *_BLOCK_ROWS))
        readers = [(source.reader, len(its)) for source, its in zip(sources, tables, strict=True)]
        function = partial(_of_block, program, readers, kinds, None if rows else (size, self._count))
        types = {"position": "int"} | {columns.column(at): kind for at, kind in enumerate(kinds)}
        return self._scratch.mapped(inputs, BlockWork(function, types, self._count, size))


def _placed(found: Arrays, positions: Ints) -> Arrays:
    """Keep the rows at some ascending positions, and give each its place among those as its position."""
    if positions[-1] - positions[0] < len(positions):
        places = found["position"] - positions[0]
        is_wanted = (places >= 0) & (places < len(positions))
    else:
        places = np.minimum(positions.searchsorted(found["position"]), len(positions) - 1)
        is_wanted = positions[places] == found["position"]
    found = {**found, "position": places}
    return found if is_wanted.all() else {name: values[is_wanted] for name, values in found.items()}


def _of_block(
    program: _Program,
    readers: Sequence[tuple[Reader, int]],
    kinds: Sequence[str],
    extent: tuple[int, int] | None,
    start: int,
    inputs: Sequence[Arrays],
) -> Arrays:
    """Compute one block. `extent` is the size of a block and the number of all rows; without it, an input lists them.

    Of all rows, those that hold only zeros are left out, which spares their links in the next round.
    """
    tables = iter(inputs)
    positions = np.arange(start, min(start + extent[0], extent[1])) if extent else np.sort(next(tables)["position"])
    values: Any = np.zeros((0, len(kinds)))
    if len(positions):
        given = [
            read([_placed(next(tables), positions) for _ in range(count)], len(positions)) for read, count in readers
        ]
        with parallel.limited(1):
            values = np.hstack([it.reshape(len(positions), -1) for it in program.run(given)])
    rows = values.any(axis=1) if extent else slice(None)
    found = {
        columns.column(at): values[rows, at].astype({"float": np.float32}.get(kind, np.float64))
        for at, kind in enumerate(kinds)
    }
    return {"position": positions[rows].astype(np.int32), **found}
