"""What a method sees when the rows stay in the engine: tables, and a sample of the known rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import LiteralString

import numpy as np
import pandas as pd

from relpipe._backends.base import Job
from relpipe._backends.sql import columns
from relpipe._backends.sql.content import Content
from relpipe._backends.sql.graph import SqlGraph, SqlNeighbors
from relpipe._backends.sql.sample import Sample, draw_sample
from relpipe._backends.sql.scratch import Scratch
from relpipe._core import log
from relpipe._core.evidence import NOTHING, Floats, Ints
from relpipe._core.holdout import Fold
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._features.leaks import warn_of_leaks
from relpipe._graph.dataset import Dataset
from relpipe._methods import relevance

_ONE_LABEL = sql.text("0 as class, cast(1 as double) as c0")


@dataclass(frozen=True)
class SqlEvidence:
    """The counterpart of `Evidence`, whose labels, features and relations are tables in the engine."""

    dataset: Dataset
    scratch: Scratch
    graph: SqlGraph
    content: Content
    known: Sql  # (position, class)
    class_sizes: Ints  # the known rows of each class
    drawn: Sample | None = field(repr=False)  # a model that is fitted already needs none

    @property
    def sample(self) -> Sample:
        assert self.drawn is not None
        return self.drawn

    @property
    def classes(self) -> int:
        return len(self.class_sizes)

    @property
    def prior(self) -> Floats:
        return np.asarray(self.class_sizes / self.class_sizes.sum())

    @property
    def hidden_count(self) -> int:
        return int(self.dataset.plan.rows.count - self.class_sizes.sum())

    @cached_property
    def hidden(self) -> Sql:
        return self.scratch.table("hidden", _without("own.position", self.dataset.views["_index"], self.known))

    @cached_property
    def sampled(self) -> Sql:
        return self.rows_at(self.sample.positions)

    @cached_property
    def labels(self) -> Sql:
        """The known labels, in the form that `SqlNeighbors.totals` takes."""
        return self.scratch.view("labels", sql.text("select *, cast(1 as double) as c0 from {it}", it=self.known))

    def rows_at(self, positions: Ints) -> Sql:
        return self.scratch.constants("rows", pd.DataFrame({"position": positions}))

    def fold(self, number: int, folds: int, seed: int) -> Sql:
        """Return a table of one of several random parts of the known rows."""
        select = sql.step("inference/fold", known=self.known, draw=columns.draw(seed, 4), folds=folds, number=number)
        return self.scratch.table("fold", select)

    def hidden_by(self, fold: Fold) -> Sql:
        """Return a table of the rows that a fold of the sample hides, and of the unsampled ones that go with them."""
        positions, outside = self.sample.positions, list[Sql]()
        rows = self.rows_at(positions[fold.hidden])
        if len(positions) == self.class_sizes.sum():
            return rows
        if fold.after is not None:
            outside.append(self._later(fold.after))
        for at, kind in enumerate(self.graph.kinds):
            if kind.is_path and kind.name in fold.isolated:
                apart = columns.beside_position(_ONE_LABEL, self.rows_at(positions[fold.isolated[kind.name]]))
                totals = replace(self.graph.neighbors(self.known, [at], weighted=False), timed=False).totals
                reached = "select position from ({totals}) as totals where c0 > {nothing}"
                outside.append(sql.text(reached, totals=totals(sql.subquery(apart)), nothing=NOTHING))
        if not outside:
            return rows
        unsampled = _without("own.position", sql.subquery(sql.union(outside)), self.sampled)
        return self.scratch.table("fold", sql.union([sql.select_all(rows), unsampled]))

    def _later(self, after: float) -> Sql:
        """Return a SELECT of the rows that lie past a value of the holdout's order."""
        order, views, features = self.sample.evidence.holdout.order, self.dataset.views, self.sample.evidence.features
        assert order is not None
        sign, names = order.sign, [order.name]
        if order.source in ("time", "key"):
            column = sql.name("moment" if order.source == "time" else "position")
            after = after if order.source == "time" else float(max(sign * self.sample.positions[order.values <= after]))
            select = "select position from {index} where {sign} * {column} > {after}"
            return sql.text(select, index=views["_index"], sign=sign, column=column, after=after)
        if order.source == "category":
            later = np.unique(features.indicators[np.flatnonzero(order.values > after)].indices)
            names = [it.name for at in later if (it := features.indicator_names[at]).attribute == order.name]
            sign, after = 1, 0.0
        listed = sql.commas(map(sql.literal, names or [order.name]))
        return views.step("inference/later_rows", features=listed, sign=sign, after=after)

    def hiding(self, rows: Sql) -> "SqlEvidence":
        """Return the same evidence without the labels of some rows."""
        known = self.scratch.table("known", _without("own.position, own.class", self.known, rows))
        left = np.flatnonzero(~np.isin(self.sample.positions, self.sampled_among(rows)))
        class_sizes = _class_sizes(self.scratch, known, self.classes)
        return replace(self, known=known, class_sizes=class_sizes, drawn=self.sample.among(left))

    def sampled_among(self, rows: Sql) -> Ints:
        """Return the positions of the sample that are among some rows."""
        return self._fetch_among(sql.name("own", "position"), self.sampled, rows)["position"]

    def fetched(self, beliefs: Sql, rows: Sql) -> Floats:
        """Fetch the probabilities of some rows, in key order."""
        return np.column_stack(
            list(self._fetch_among(columns.bare(self.classes), sql.subquery(beliefs), rows).values())
        )

    def _fetch_among(self, names: Sql, relation: Sql, rows: Sql) -> dict[str, np.ndarray]:
        select = sql.step("inference/rows_among", columns=names, relation=relation, wanted=rows)
        return self.scratch.engine.arrays(sql.text("{select} order by own.position", select=select))

    def around_sample(self, neighbors: SqlNeighbors, state: Sql | None = None) -> Floats:
        """Return the neighbors' label totals, of shape (sampled rows, relations + 1, classes).

        The last entry is for the links of `SqlGraph.voters`, which are no relation of their own.
        """
        template = "select relation, position, class, c0 from ({totals}) as totals where c0 > {nothing}"
        select = sql.text(template, totals=neighbors.totals(state or self.labels), nothing=NOTHING)
        found, positions = self.scratch.engine.arrays(select), self.sample.positions
        totals = np.zeros((len(positions), len(self.graph.kinds) + 1, self.classes))
        totals[np.searchsorted(positions, found["position"]), found["relation"], found["class"]] = found["c0"]
        return totals

    @cached_property
    def followed(self) -> tuple[int, ...]:
        """The relations that the sample shows to be worth following."""
        kinds, truth = self.graph.kinds, self.sample.evidence.one_hot()
        directed = [at for at, it in enumerate(kinds) if not it.is_path]
        counts = self.around_sample(self.graph.neighbors(self.sampled, directed, weighted=False)) if directed else truth
        return relevance.choose(kinds, lambda at: truth.T @ counts[:, at], self.agreement)

    def agreement(self, relation: int) -> float:
        return relevance.agreement(self.sample.evidence.one_hot(), self._known_neighbors[:, relation])

    @cached_property
    def _known_neighbors(self) -> Floats:
        undirected = [at for at, it in enumerate(self.graph.kinds) if it.is_path]
        return self.around_sample(self.graph.neighbors(self.sampled, undirected))


@contextmanager
def open_evidence(dataset: Dataset, job: Job) -> Iterator[SqlEvidence]:
    """Number the known labels and find the relations. Unless a saved model is to predict, draw the sample too."""
    views, recipe, scratch = dataset.views, dataset.recipe, Scratch(dataset.views.engine)
    numbered = views.step("task/label_numbers")
    known, sample = scratch.table("known", numbered), None
    graph = SqlGraph(dataset, scratch, recipe.relations if recipe else None)
    class_sizes = _class_sizes(scratch, known, len(dataset.plan.target.classes))
    if recipe:
        content = Content(dataset, scratch, recipe.numbers, recipe.indicators)
    else:
        with log.working("Sampling"):
            warn_of_leaks(views, dataset.plan)
            sample = draw_sample(dataset, scratch, graph, known, class_sizes, job)
        features = sample.evidence.features
        content = Content(dataset, scratch, features.number_names, features.indicator_names)
    yield SqlEvidence(dataset, scratch, graph, content, known, class_sizes, sample)
    scratch.close()  # after an error the next run drops it, or the engine as it closes


def _without(names: LiteralString, relation: Sql, unwanted: Sql) -> Sql:
    return sql.step("inference/rows_without", columns=sql.text(names), relation=relation, unwanted=unwanted)


def _class_sizes(scratch: Scratch, known: Sql, classes: int) -> Ints:
    found = dict(scratch.engine.rows(sql.step("inference/class_sizes", known=known)))
    return np.array([found.get(at, 0) for at in range(classes)])
