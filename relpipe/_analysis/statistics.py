"""The counts behind a diagnosis or a selection, each a GROUP BY over the task's views."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import pandas as pd

from relpipe._core.evidence import Ints
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._features.macros import as_cells, contingency_table
from relpipe._graph.dataset import Dataset

Cells = dict[str, dict[str, int]]  # counts by value and class


class ChiSquare(NamedTuple):
    """Pearson's test of one contingency table, and his contingency coefficient."""

    n: int
    chi_square: float
    degrees_of_freedom: int
    coefficient: float


class CrossTable(NamedTuple):
    """A contingency table of the class against a feature, or against the neighbors along a path, with its test."""

    path: str
    feature: str | None
    test: ChiSquare
    cells: Cells


def relevance(dataset: Dataset) -> dict[str, float]:
    """Return each feature's mutual information with the class, from its table in the view `contingency`."""
    margins = sql.step("statistics/margins", contingency=dataset.views.step("statistics/feature_cells"))
    return dict(dataset.views.engine.rows(sql.step("statistics/relevance", margins=margins)))


@contextmanager
def counting(dataset: Dataset, paths: Collection[str]) -> Iterator["Counts"]:
    """Count the neighbors along some paths once, for the length of the block. The statistics views must exist."""
    views = dataset.views
    with views.engine.transaction(keep=False):
        wanted = sql.commas(map(sql.literal, paths)) or sql.NULL
        select = sql.text("select * from {it} where path in ({wanted})", it=views["neighbor_count"], wanted=wanted)
        views.engine.materialize(views["_around"], select)
        yield Counts(dataset)


class Counts:
    """The contingency tables of a diagnosis."""

    def __init__(self, dataset: Dataset) -> None:
        self._views, self._engine, self._classes = dataset.views, dataset.views.engine, len(dataset.plan.target.classes)
        self._around = dataset.views["_around"]

    def pairs(self) -> list[CrossTable]:
        """Cross the classes of linked pairs of known rows, for each path."""
        return self._crossed(self._views.step("statistics/pair_cells", neighbor_count=self._around), "independence")

    def reached(self) -> dict[str, int]:
        """Count the rows to predict that have a known neighbor, for each path."""
        return dict(self._engine.rows(self._views.step("statistics/reached", neighbor_count=self._around)))

    def morans_i(self, *, timed: bool) -> dict[str, float]:
        """Return the autocorrelation of a target's numbers, for each path."""
        return dict(self._engine.rows(self._views.step("statistics/morans_i", timed=timed)))

    def modes(self, null: str) -> dict[str, ChiSquare]:
        """Test the class against the Mode of the neighbors, for each path."""
        modes = self._views.step("graph/neighbor_mode", neighbor_count=self._around)
        cells = self._views.step("statistics/mode_cells", neighbor_mode=modes)
        return {each.path: each.test for each in self._crossed(cells, null, most=0)}

    def groups(self, null: str) -> dict[str, ChiSquare]:
        """Test the class against the group, for each direct group."""
        cells = self._views.step("statistics/group_cells")
        return {each.path: each.test for each in self._crossed(cells, null, most=0)}

    def attributes(self, most: int, most_rows: int) -> list[CrossTable]:
        """Cross the class with each attribute on a sample of the known rows, and return the strongest."""
        views = self._views
        self._engine.materialize(
            views["_sample"], views.step("statistics/known_sample", known=views["_known_classes"], most=most_rows)
        )
        sampled = views.step("statistics/feature_cells", _known_classes=views["_sample"])
        cells = views.step("statistics/attribute_cells", feature_cells=sampled)
        return self._crossed(cells, "independence", most)[:most]

    def of_values(self, values: Ints, labels: Ints, null: str) -> ChiSquare:
        """Test the class against values that were computed in memory."""
        with self._engine.registered(pd.DataFrame({"line": values, "class": labels})) as rows:
            cells = as_cells(contingency_table(rows, sql.name("line"), sql.name("class")))
            return self._crossed(cells, null, most=0)[0].test

    def _crossed(self, cells: Sql, null: str, most: int | None = None) -> list[CrossTable]:
        """Test every table, the strongest beyond chance first, and fetch the cells of the first `most`."""
        table = self._views["_crossed"]
        self._engine.materialize(table, cells)
        margins = sql.step("statistics/margins", contingency=sql.select_all(table))
        if null == "uniform":
            tests = sql.step("statistics/uniform", margins=margins, classes=self._classes)
        else:
            tests = sql.step("statistics/chi_square", margins=margins)
        found = sorted(
            self._engine.rows(tests), key=lambda it: (-round((it[3] - it[4]) / it[2], 9), it[0], it[1] or "")
        )
        by_table = self._cells(table, [feature or path for path, feature, *_ in found[:most]])
        return [CrossTable(path, feature, ChiSquare(*test), by_table[path, feature]) for path, feature, *test in found]

    def _cells(self, table: Sql, names: Sequence[str]) -> dict[tuple[str, str | None], Cells]:
        found: dict[tuple[str, str | None], Cells] = defaultdict(dict)
        select = sql.step("statistics/named_tables", cells=table, names=sql.commas(map(sql.literal, names)) or sql.NULL)
        for path, feature, value, label, count in self._engine.rows(select):
            found[path, feature].setdefault(value, {})[label] = count
        return found
