"""Fetching the features from their views, as the matrices that learners take."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from relpipe._core import parallel
from relpipe._core.evidence import Feature, Features, Floats, Ints
from relpipe._engines import sql
from relpipe._engines.base import COLUMNS_AT_ONCE
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.content import cells_without, own_vectors
from relpipe._features.history.views import fill_history
from relpipe._features.plan import Plan
from relpipe._features.texts import fetch_texts

CELL_BYTES = 16  # as it is fetched
_FETCHED_CELLS = 10_000_000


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
    own = sum(not each.path.hops for each in plan.attributes)  # they come first
    catalog = views.engine.rows(views.step("aggregates/feature_list", own=own))
    numeric = [entry for entry in catalog if entry[0]]
    indicated = [entry for entry in catalog if not entry[0]]
    column = np.zeros(max((entry[1] for entry in catalog), default=0) + 1, dtype=np.int32)
    is_number = np.zeros(len(column), dtype=bool)
    for block in (numeric, indicated):
        column[[entry[1] for entry in block]] = np.arange(len(block))
    is_number[[entry[1] for entry in numeric]] = True
    number_names, indicator_names = (tuple(Feature(*entry[3:]) for entry in block) for block in (numeric, indicated))
    numbers = np.empty((rows, len(numeric)), order="F")
    numbers[:] = [each.default for each in number_names]

    wide = {entry[2]: at for at, entry in enumerate(numeric) if entry[2] < own and entry[6] != "component"}
    _fill_own_numbers(views, plan, index, wide, numbers)
    for attribute, select in own_vectors(views, plan).items():
        places = {int(entry[7]): at for at, entry in enumerate(numeric) if entry[2] == attribute}
        _fill_vector(views, select, index, places, numbers)
    fill_history(views, plan, index, {entry[2]: at for at, entry in enumerate(numeric)}, numbers)
    cells = views.engine.arrays(
        views.step("aggregates/placed_cells", cells=cells_without(views, plan, wide), index=index)
    )
    position, serial, value = cells["position"], cells["serial"], cells["value"]
    dense = is_number[serial]
    numbers[position[dense], column[serial[dense]]] = value[dense]
    parts = [(value[~dense], position[~dense], column[serial[~dense]])]
    for at, entry in enumerate(indicated):
        if entry[2] in wide:  # the only indicator of a number is that it is null
            blank = np.flatnonzero(np.isnan(numbers[:, wide[entry[2]]])).astype(np.int32)
            parts.append((np.ones(len(blank)), blank, np.full(len(blank), at, np.int32)))
    value, position, place = map(np.concatenate, zip(*parts, strict=True))
    indicators = sorted_matrix(value, position, place, (rows, len(indicated)))
    texts = tuple(fetch_texts(views, plan.attributes, sql.name(plan.rows.id_column), index, rows))
    return Features(np.ascontiguousarray(numbers), number_names, indicators, indicator_names, texts)


def _fill_vector(views: Namespace, components: Sql, index: Sql, columns: Mapping[int, int], numbers: Floats) -> None:
    """Fetch one of the rows' own vectors. `columns` maps each place in it that is kept to its column of `numbers`."""
    found = views.engine.arrays(sql.step("aggregates/placed_components", components=components, index=index))
    column_of = np.full(int(found["component"].max(initial=max(columns, default=0))) + 1, -1, np.int32)
    column_of[list(columns)] = list(columns.values())
    column = column_of[found["component"]]
    numbers[found["position"][column >= 0], column[column >= 0]] = found["number"][column >= 0]


def _fill_own_numbers(views: Namespace, plan: Plan, index: Sql, columns: Mapping[int, int], numbers: Floats) -> None:
    """Fetch the rows' own numbers as whole columns. `columns` maps each attribute to its column of `numbers`."""
    attributes = list(columns)
    for block in (
        parallel.blocks(len(attributes), min(max(_FETCHED_CELLS // len(numbers), 1), COLUMNS_AT_ONCE))
        if attributes
        else ()
    ):
        values = (
            sql.aliased(sql.text("coalesce(cast({it} as double), 'nan')", it=plan.attributes[at].number), str(at))
            for at in attributes[block]
        )
        row = sql.name(plan.rows.id_column)
        found = views.engine.arrays(
            views.step("aggregates/placed_numbers", columns=sql.commas(values), id=row, index=index)
        )
        for at in attributes[block]:
            numbers[:, columns[at]][found["position"]] = found[str(at)]
