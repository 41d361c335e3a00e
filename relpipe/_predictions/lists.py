"""A recommender's lists as tables: its predictions, and its views."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from relpipe._core.evidence import Floats, Ints
from relpipe._core.names import distinct_names
from relpipe._engines import sql
from relpipe._engines.base import exact_columns
from relpipe._engines.columns import column
from relpipe._engines.sql import Sql
from relpipe._graph.pairs.candidates import CandidatePairs
from relpipe._predictions.inferred import Inferred, InferredInMemory
from relpipe._predictions.relation import Predictions
from relpipe._questions.pairs.positions import Positions
from relpipe._questions.pairs.task import PairTask
from relpipe._schema.row_names import name_of_row
from relpipe._targets.base import OutputColumn
from relpipe._targets.rankings import NO_ITEM, Lists
from relpipe._validation.pairs.checked import CheckedLists

Columns = Sequence[tuple[str, object]]

_PROBABILITY = column(0)
_MOST_NAMED = 20_000  # items, whose names travel with the predictions


@dataclass(frozen=True)
class ListTables:
    """The keys of a question's rows and items, in the order of their positions. It needs no engine."""

    rows: pd.DataFrame
    items: pd.DataFrame
    item_names: "pd.Series[str] | None"  # by which people know the items, if those are not their keys

    @classmethod
    def of(cls, positions: Positions) -> "ListTables":
        rows, items = positions.key_frames
        table = positions.task.database.tables[positions.tables[1]]
        if not (name := name_of_row(table, table.primary_key[0]) if len(table.primary_key) == 1 else None):
            return cls(rows, items, None)
        select = "select nullif({name}, '') as name from {table} order by {position}"
        names = positions.engine.frame(
            sql.text(select, name=name, table=positions.of(table.name), position=positions.position)
        )
        return cls(rows, items, names["name"])

    def spelled_items(self) -> list[str]:
        """Return what a sentence calls each item."""
        spelled = spelled_keys(self.items)
        return (spelled if self.item_names is None else self.item_names.fillna(spelled)).tolist()

    def inferred(self, lists: Lists, at: datetime | None, reasons: list[str] | None) -> InferredInMemory:
        """Return a row for each listed item. Its key is that of its row, any `as_of`, its rank, and its own."""
        keys, probabilities = self._listed(lists, at)
        return InferredInMemory(_table(keys, len(probabilities)), probabilities[:, None], reasons)

    def held_out(self, checked: CheckedLists, at: datetime | None) -> pd.DataFrame:
        """Return the lists behind the stated estimate, with how many true items each row has."""
        is_scored = checked.relevant > 0
        lists = Lists._make(it[is_scored] for it in checked.lists)
        is_filled = lists.items != NO_ITEM
        first = [("fold", 1), ("weight", 1.0), ("label", checked.is_hit[is_scored][is_filled])]
        keys, probabilities = self._listed(lists, at, first)
        true_items = np.repeat(checked.relevant[is_scored], is_filled.sum(axis=1))
        return _table([*keys, ("probability", probabilities), ("true_items", true_items)], len(probabilities))

    def features(self, candidates: CandidatePairs, at: datetime | None) -> pd.DataFrame:
        """Return some candidates with all their features."""
        columns = [
            *self._of_rows(candidates.rows, at),
            *_taken(self.items, candidates.items),
            *candidates.features.items(),
        ]
        return _table(columns, len(candidates.items))

    def names_of(self, items: Ints) -> Mapping[str, Mapping[str, str]]:
        """Return the names of the items at some positions, by their column and key, unless they are very many."""
        if self.item_names is None or len(items) > _MOST_NAMED:
            return {}
        key, names = str(self.items.columns[0]), self.item_names.iloc[items].dropna()
        return {key: dict(zip(self.items[key][names.index].astype("str"), names, strict=True))}

    def _listed(self, lists: Lists, at: datetime | None, before_rank: Columns = ()) -> tuple[Columns, Floats]:
        places, ranks = np.nonzero(lists.items != NO_ITEM)
        keys = [*self._of_rows(lists.rows[places], at), *before_rank, ("rank", ranks + 1)]
        return [*keys, *_taken(self.items, lists.items[places, ranks])], lists.probabilities[places, ranks]

    def _of_rows(self, rows: Ints, at: datetime | None) -> Columns:
        return [*_taken(self.rows, rows), *([("as_of", np.full(len(rows), np.datetime64(at, "us")))] if at else [])]


class ListsInEngine:
    """The listed items of several parts, as a table of the engine that holds their keys."""

    def __init__(self, whole: Positions, top: int) -> None:
        self._whole, self._engine, self._top = whole, whole.engine, top
        self._table = whole.views["_listed"]
        self.select = sql.select_all(self._table)
        self.count = 0
        self._engine.store(self._table, self._frame(no_lists(top), []))

    def add(self, lists: Lists, reasons: list[str] | None) -> None:
        """Add some lists, whose rows have their positions among all."""
        frame = self._frame(lists, reasons)
        self._engine.append(self._table, frame)
        self.count += len(frame)

    @property
    def keys(self) -> Sql:
        whole, at = self._whole, self._whole.task.at
        rows, items = (
            [sql.name(side, f"key_{number}") for number in range(len(names))]
            for side, names in zip(("of_row", "of_item"), whole.task.key_names, strict=True)
        )
        as_of = [sql.text("cast({it} as timestamp)", it=at.isoformat(" "))] if at else []
        values = [*rows, *as_of, sql.name("listed", "rank"), *items]
        return sql.step(
            "pairs/listed_keys",
            keys=sql.commas(sql.aliased(value, f"key_{number}") for number, value in enumerate(values)),
            listed=self._table,
            rows=whole.keys(whole.tables[0]),
            items=whole.keys(whole.tables[1]),
        )

    def fetch(self, select: Sql) -> pd.DataFrame:
        return self._engine.frame(select)

    def fetch_keys(self, *, empty: bool) -> pd.DataFrame:
        keyed = sql.text("({keys}) as keyed", keys=self.keys)
        select = sql.text(
            "select {columns} from {keyed} where {wanted} order by position",
            columns=exact_columns(self._engine, keyed),
            keyed=keyed,
            wanted=not empty,
        )
        return self._engine.frame(select).drop(columns="position")

    def _frame(self, lists: Lists, reasons: list[str] | None) -> pd.DataFrame:
        places, ranks = np.nonzero(lists.items != NO_ITEM)
        rows = lists.rows[places].astype(np.int64)
        return pd.DataFrame(
            {
                "position": rows * self._top + ranks,
                "first": rows,
                "second": lists.items[places, ranks],
                "rank": ranks + 1,
                _PROBABILITY: lists.probabilities[places, ranks],
            }
        ).assign(reasons=pd.Series(reasons, dtype="str"))


def list_predictions(task: PairTask, inferred: Inferred, *, reasons: bool) -> Predictions:
    """Give some listed items their columns."""
    rows, items = task.key_names
    columns = [OutputColumn("probability", sql.name(_PROBABILITY), dtype="float64")]
    columns += [OutputColumn("reasons", sql.name("reasons"), dtype="str")] * reasons
    key_names = [*rows, *["as_of"] * bool(task.at), "rank", *items]
    return Predictions(inferred, key_names, inferred.select, tuple(columns))


def spelled_keys(keys: pd.DataFrame) -> "pd.Series[str]":
    texts = keys.astype("str")
    return texts.iloc[:, 0].str.cat(texts.iloc[:, 1:], sep=", ") if keys.shape[1] > 1 else texts.iloc[:, 0]


def no_lists(top: int) -> Lists:
    return Lists(np.zeros(0, int), np.zeros((0, top), int), np.zeros((0, top)))


def _taken(keys: pd.DataFrame, positions: Ints) -> Columns:
    return [(str(name), key.array.take(positions)) for name, key in keys.items()]


def _table(columns: Columns, count: int) -> pd.DataFrame:
    names = distinct_names(name for name, _ in columns)
    return pd.DataFrame(
        dict(zip(names, (values for _, values in columns), strict=True)), pd.RangeIndex(count), copy=False
    )
