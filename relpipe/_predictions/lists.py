"""A recommender's lists as tables: its predictions, and its views."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from relpipe._core.evidence import Ints
from relpipe._core.names import distinct_names
from relpipe._engines import sql
from relpipe._graph.pairs.candidates import CandidatePairs
from relpipe._questions.pairs.positions import Positions
from relpipe._schema.row_names import name_of_row
from relpipe._targets.rankings import NO_ITEM, Lists
from relpipe._validation.pairs.checked import CheckedLists

Columns = Sequence[tuple[str, object]]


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
        keys = self.items.astype("str")
        spelled = keys.iloc[:, 0].str.cat(keys.iloc[:, 1:], sep=", ") if keys.shape[1] > 1 else keys.iloc[:, 0]
        return (spelled if self.item_names is None else self.item_names.fillna(spelled)).tolist()

    def predictions(self, lists: Lists, at: datetime | None, further: Columns = ()) -> pd.DataFrame:
        """Return the key, any `as_of`, the rank, the item's key and the probability, and then `further` columns."""
        return self._listed(lists, at, (), further)

    def held_out(self, checked: CheckedLists, at: datetime | None) -> pd.DataFrame:
        """Return the lists behind the stated estimate, with how many true items each row has."""
        is_scored = checked.relevant > 0
        lists = Lists._make(it[is_scored] for it in checked.lists)
        is_filled = lists.items != NO_ITEM
        first = [("fold", 1), ("weight", 1.0), ("label", checked.is_hit[is_scored][is_filled])]
        return self._listed(
            lists, at, first, [("true_items", np.repeat(checked.relevant[is_scored], is_filled.sum(axis=1)))]
        )

    def features(self, candidates: CandidatePairs, at: datetime | None) -> pd.DataFrame:
        """Return some candidates with all their features."""
        columns = [
            *self._of_rows(candidates.rows, at),
            *_taken(self.items, candidates.items),
            *candidates.features.items(),
        ]
        return _table(columns, len(candidates.items))

    def names_in(self, predictions: pd.DataFrame, most: int) -> Mapping[str, Mapping[str, str]]:
        """Return the name of each item that is listed, by its column and key, unless there are more than so many."""
        if self.item_names is None:
            return {}
        column = str(self.items.columns[0])
        is_listed = self.items[column].isin(predictions[column]) & self.item_names.notna()
        if is_listed.sum() > most:
            return {}
        return {column: dict(zip(self.items[column][is_listed].astype("str"), self.item_names[is_listed], strict=True))}

    def _listed(self, lists: Lists, at: datetime | None, first: Columns, last: Columns) -> pd.DataFrame:
        places, ranks = np.nonzero(lists.items != NO_ITEM)
        columns = [*self._of_rows(lists.rows[places], at), *first, ("rank", ranks + 1)]
        columns += [
            *_taken(self.items, lists.items[places, ranks]),
            ("probability", lists.probabilities[places, ranks]),
        ]
        return _table([*columns, *last], len(places))

    def _of_rows(self, rows: Ints, at: datetime | None) -> Columns:
        return [*_taken(self.rows, rows), *([("as_of", np.full(len(rows), np.datetime64(at, "us")))] if at else [])]


def no_lists(top: int) -> Lists:
    return Lists(np.zeros(0, int), np.zeros((0, top), int), np.zeros((0, top)))


def _taken(keys: pd.DataFrame, positions: Ints) -> Columns:
    return [(str(name), column.array.take(positions)) for name, column in keys.items()]


def _table(columns: Columns, count: int) -> pd.DataFrame:
    names = distinct_names(name for name, _ in columns)
    return pd.DataFrame(
        dict(zip(names, (values for _, values in columns), strict=True)), pd.RangeIndex(count), copy=False
    )
