"""Fetching the features from their views, as the matrices that learners take."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.evidence import Feature, Features, Floats, Ints, Mask, Text
from relpipe._engines import sql
from relpipe._engines.base import COLUMNS_AT_ONCE, Arrays
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.content import cells_without, own_vectors
from relpipe._features.history.views import Place, placed_history
from relpipe._features.plan import Plan
from relpipe._features.texts import placed_texts

CELL_BYTES = 16  # as it is fetched
_FETCHED_CELLS = 10_000_000
_CACHED_ROWS = 4096  # that are turned from columns into rows at once


def sorted_matrix(values: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    """Build a sparse matrix with sorted columns, so that its sums do not depend on the order of the cells."""
    matrix = sparse.csr_array((values, (rows, columns)), shape=shape, dtype=np.float64)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix


def feature_bytes(views: Namespace, plan: Plan) -> int:
    """Estimate the memory that `fetch_features` would take for all rows."""
    found = views.engine.record(views.step("aggregates/feature_sizes"))
    return int(8 * found["numbers"] * plan.rows.count + CELL_BYTES * found["cells"])


def fetch_features(views: Namespace, plan: Plan, index: Sql, rows: int) -> Features:
    """Fetch the features of the rows to which `index` gives a position."""
    selects, assembler = feature_queries(views, plan, index, rows)
    # Of a large task, no result is held while the next is fetched.
    in_turn = parallel.one_ahead if plan.is_small and not views.engine.distributed else map
    return assembler.features(in_turn(views.engine.arrays, selects), rows)


@dataclass
class _Filling:
    """The parts of `Features` while they are filled."""

    numbers: Floats
    cells: list[tuple[Floats, Ints, Ints]] = field(default_factory=list)  # of the indicators: values, rows, columns
    texts: list[Text] = field(default_factory=list)

    def put(self, rows: Ints, columns: Sequence[int], values: Sequence[Floats]) -> None:
        """Set some columns of the numbers. They lie row after row, and so are written a block of rows at a time."""
        for block in parallel.blocks(len(rows), _CACHED_ROWS):
            self.numbers[rows[block, None], columns] = np.transpose([column[block] for column in values])


Fill = Callable[[Arrays, _Filling], None]


@dataclass(frozen=True)
class Assembler:
    """Turns the results of `feature_queries` into `Features`. It needs no engine, so an executor can run it."""

    number_names: tuple[Feature, ...]
    indicator_names: tuple[Feature, ...]
    fills: tuple[Fill, ...]  # one for each query
    blanks: Mapping[int, int]  # the indicators that say that a number of the row is null, with its column
    texts: tuple[str, ...]

    def blank(self) -> Features:
        """Return the features of one row that has no value at all."""
        numbers = np.array([[each.default for each in self.number_names]])
        texts = tuple(Text(name, np.zeros(0, object), np.full(1, -1)) for name in self.texts)
        indicators = sparse.csr_array((1, len(self.indicator_names)))
        return Features(numbers, self.number_names, indicators, self.indicator_names, texts)

    def features(self, results: Iterable[Arrays], rows: int) -> Features:
        filling = _Filling(numbers := np.empty((rows, len(self.number_names))))
        numbers[:] = [each.default for each in self.number_names]
        filling.cells.append((np.zeros(0), np.zeros(0, np.int32), np.zeros(0, np.int32)))
        found = iter(results)
        for fill in self.fills:
            fill(next(found), filling)
        for at, column in self.blanks.items():
            blank = np.flatnonzero(np.isnan(numbers[:, column])).astype(np.int32)
            filling.cells.append((np.ones(len(blank)), blank, np.full(len(blank), at, np.int32)))
        value, position, place = map(np.concatenate, zip(*filling.cells, strict=True))
        indicators = sorted_matrix(value, position, place, (rows, len(self.indicator_names)))
        return Features(numbers, self.number_names, indicators, self.indicator_names, tuple(filling.texts))


def feature_queries(views: Namespace, plan: Plan, index: Sql, rows: int) -> tuple[list[Sql], Assembler]:
    """Return the SELECTs of the features of the rows to which `index` gives a position, at most `rows` at a time."""
    own = sum(not each.path.hops for each in plan.attributes)  # they come first
    catalog = views.engine.rows(views.step("aggregates/feature_list", own=own))
    numeric = [entry for entry in catalog if entry[0]]
    indicated = [entry for entry in catalog if not entry[0]]
    column = np.zeros(max((entry[1] for entry in catalog), default=0) + 1, dtype=np.int32)
    is_number = np.zeros(len(column), dtype=bool)
    for block in (numeric, indicated):
        column[[entry[1] for entry in block]] = np.arange(len(block))
    is_number[[entry[1] for entry in numeric]] = True

    wide = {entry[2]: at for at, entry in enumerate(numeric) if entry[2] < own and entry[6] != "component"}
    queries = list(_own_numbers(views, plan, index, wide, rows))
    for attribute, select in own_vectors(views, plan).items():
        places = {int(entry[7]): at for at, entry in enumerate(numeric) if entry[2] == attribute}
        components = sql.step("aggregates/placed_components", components=select, index=index)
        queries.append((components, partial(_fill_vector, places)))
    columns = {entry[2]: at for at, entry in enumerate(numeric)}
    for select, its in placed_history(views, plan, index):
        queries.append(
            (select, partial(_fill_history, [(it, columns[it.attribute]) for it in its if it.attribute in columns]))
        )
    if any(entry[2] not in wide for entry in catalog):
        cells = views.step("aggregates/placed_cells", cells=cells_without(views, plan, wide), index=index)
        queries.append((cells, partial(_fill_cells, column, is_number)))
    texts = dict(placed_texts(views, plan.attributes, sql.name(plan.rows.id_column), index))
    queries += [(select, partial(_fill_text, name)) for name, select in texts.items()]
    # The only indicator of a number is that it is null.
    blanks = {at: wide[entry[2]] for at, entry in enumerate(indicated) if entry[2] in wide}
    number_names, indicator_names = (tuple(Feature(*entry[3:]) for entry in block) for block in (numeric, indicated))
    fills = tuple(fill for _, fill in queries)
    return [select for select, _ in queries], Assembler(number_names, indicator_names, fills, blanks, tuple(texts))


def _own_numbers(
    views: Namespace, plan: Plan, index: Sql, columns: Mapping[int, int], rows: int
) -> Iterator[tuple[Sql, Fill]]:
    """Select the rows' own numbers as whole columns. `columns` maps each attribute to its column of the numbers."""
    attributes, row = list(columns), sql.name(plan.rows.id_column)
    size = min(max(_FETCHED_CELLS // rows, 1), COLUMNS_AT_ONCE)
    for block in parallel.blocks(len(attributes), size) if attributes else ():
        values = {
            f"n{columns[at]}": sql.text("coalesce(cast({it} as double), 'nan')", it=plan.attributes[at].number)
            for at in attributes[block]
        }
        named, names = sql.commas(map(sql.aliased, values.values(), values)), sql.commas(map(sql.name, values))
        select = views.step("aggregates/placed_numbers", columns=named, names=names, id=row, index=index)
        yield select, partial(_fill_numbers, [columns[at] for at in attributes[block]])


def _fill_numbers(columns: Sequence[int], found: Arrays, filling: _Filling) -> None:
    filling.put(found["position"], columns, [found[f"n{column}"] for column in columns])


def _fill_vector(columns: Mapping[int, int], found: Arrays, filling: _Filling) -> None:
    """Fill in one of the rows' own vectors. `columns` maps each place in it that is kept to its column."""
    column_of = np.full(int(found["component"].max(initial=max(columns, default=0))) + 1, -1, np.int32)
    column_of[list(columns)] = list(columns.values())
    column = column_of[found["component"]]
    filling.numbers[found["position"][column >= 0], column[column >= 0]] = found["number"][column >= 0]


def _fill_history(columns: Sequence[tuple[Place, int]], found: Arrays, filling: _Filling) -> None:
    for span in {place.span for place, _ in columns}:
        rows = np.flatnonzero(found["span"] == span)
        statistics = {column: place.statistic for place, column in columns if place.span == span}
        filling.put(found["position"][rows], list(statistics), [found[f"s{it}"][rows] for it in statistics.values()])


def _fill_cells(column: Ints, is_number: Mask, found: Arrays, filling: _Filling) -> None:
    position, serial, value = found["position"], found["serial"], found["value"]
    dense = is_number[serial]
    filling.numbers[position[dense], column[serial[dense]]] = value[dense]
    filling.cells.append((value[~dense], position[~dense], column[serial[~dense]]))


def _fill_text(attribute: str, found: Arrays, filling: _Filling) -> None:
    of_row = np.full(len(filling.numbers), -1, np.int32)
    of_row[found["position"]], values = pd.factorize(np.asarray(found["text"], object), sort=True)
    filling.texts.append(Text(attribute, np.asarray(values, object), of_row))
