"""What a method sees when the rows stay in the engine: tables, and a sample of the known rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import LiteralString

import numpy as np
import pandas as pd

from relpipe._backends.base import Job
from relpipe._backends.sql.blocks.sources import FeatureTables, stored
from relpipe._backends.sql.blocks.sums import NeighborSums
from relpipe._backends.sql.content import Content
from relpipe._backends.sql.graph import SqlGraph
from relpipe._backends.sql.neighbors import SqlNeighbors
from relpipe._backends.sql.sample import Sample, draw_sample, no_sample, rows_to_explain
from relpipe._backends.sql.scratch import Owned, Scratch
from relpipe._core import log
from relpipe._core.evidence import NOTHING, Floats, Ints
from relpipe._core.evidence.clock import FACT_COUNT
from relpipe._core.evidence.folds import Fold
from relpipe._engines import columns, sql
from relpipe._engines.sql import Sql
from relpipe._features.alignment import Alignment
from relpipe._features.leaks import warn_of_leaks
from relpipe._graph.dataset import Dataset
from relpipe._methods import relevance

_POSITION = sql.text("own.position")
_ONE_LABEL = sql.text("0 as class, cast(1 as double) as c0")


@dataclass(frozen=True)
class SqlEvidence:
    """The counterpart of `Evidence`, whose labels, features and relations are tables in the engine."""

    dataset: Dataset
    scratch: Scratch
    graph: SqlGraph
    content: Content
    features: FeatureTables
    sums: NeighborSums
    split_places: Sql  # (position, place): the rank of each row's value of the option `split_by`, or 0
    known: Sql  # (position, class, value), where only a number has a value
    class_sizes: Ints  # the known rows of each class
    sample: Sample = field(repr=False)  # of no rows, for a model that is fitted already

    @property
    def classes(self) -> int:
        return len(self.class_sizes)

    @property
    def outputs(self) -> int:
        """The number of columns that a method infers: one for each class, or a number and its bounds."""
        return self.dataset.plan.target.type.prediction_width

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
        """The known rows of the sample."""
        select = sql.step("inference/rows_among", columns=_POSITION, relation=self.known, wanted=self.sample.rows.table)
        return self.scratch.lasting("sampled", select)

    @cached_property
    def known_columns(self) -> Floats:
        """For all rows, the class plus one and any value. Both are 0 where the label is hidden."""
        select = sql.text("(select position, class + 1 as c0, value as c1 from {it})", it=self.known)
        return stored(Owned(select), 2)

    @cached_property
    def clock_facts(self) -> Floats:
        """For all rows, the facts of their clock."""
        placed = self.dataset.placed_clock(self.dataset.views["_index"])
        return stored(Owned(self.scratch.lasting("clock", self.scratch.engine.for_blocks(placed))), FACT_COUNT)

    @cached_property
    def labels(self) -> Sql:
        """The known labels, in the form that `SqlNeighbors.totals` takes."""
        return self.scratch.view(
            "labels", sql.text("select position, class, cast(1 as double) as c0 from {it}", it=self.known)
        )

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
        if len(self.sample.evidence.known) == self.class_sizes.sum():
            return rows
        if fold.after is not None:
            outside.append(self._later(fold.after))
        if self.sample.by is not None and fold.isolated:
            outside.append(self.in_groups(np.nan_to_num(self.sample.by[fold.hidden], nan=-1)))
        for at, kind in enumerate(self.graph.kinds if self.sample.by is None else ()):
            if kind.is_path and kind.name in fold.isolated:
                apart = columns.beside_position(_ONE_LABEL, self.rows_at(positions[fold.isolated[kind.name]]))
                totals = replace(self.graph.neighbors(self.known, [at], weighted=False), timed=False).totals
                reached = "select position from ({totals}) as totals where c0 > {nothing}"
                outside.append(sql.text(reached, totals=totals(sql.subquery(apart)), nothing=NOTHING))
        if not outside:
            return rows
        unsampled = _without("own.position", sql.subquery(sql.union(outside)), self.sample.rows.table)
        return self.scratch.table("fold", sql.union([sql.select_all(rows), unsampled]))

    def in_groups(self, places: Floats) -> Sql:
        """Return a SELECT of the rows that have one of these values of the option `split_by`."""
        groups = self.scratch.constants("groups", pd.DataFrame({"place": np.unique(places).astype(int)}))
        select = "select own.position from {places} as own semi join {groups} as wanted on wanted.place = own.place"
        return sql.text(select, places=self.split_places, groups=groups)

    def _later(self, after: float) -> Sql:
        """Return a SELECT of the rows that lie past a value of the holdout's order."""
        if self.sample.by is not None:
            return sql.text("select position from {it} where place > {after}", it=self.split_places, after=after)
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
        known = self.scratch.table("known", _without("own.*", self.known, rows))
        left = self.scratch.engine.arrays(sql.step("inference/known_left", known=known, sample=self.sample.rows.table))
        class_sizes = np.bincount(left["class"], left["members"], self.classes).astype(int)
        evidence = self.sample.evidence.hiding(np.flatnonzero(~np.isin(self.sample.positions, left["position"])))
        return replace(self, known=known, class_sizes=class_sizes, sample=replace(self.sample, evidence=evidence))

    def without(self, fold: Fold) -> "SqlEvidence":
        """Return the same evidence without the labels that a fold of the sample hides."""
        if len(fold.hidden) and (key := fold.hidden.tobytes()) not in self._without:
            self._without[key] = self.hiding(self.hidden_by(fold))
        return self._without[key] if len(fold.hidden) else self

    def for_explaining(self) -> "SqlEvidence":
        """Return the same evidence with the rows to explain as its sample, in the columns of the fit."""
        sample, names = (
            rows_to_explain(self.dataset, self.scratch, self.graph, self.known, self.hidden),
            self.sample.evidence.features,
        )
        features = Alignment.of(sample.whole, names.number_names, names.indicator_names).applied(sample.whole)
        return replace(self, sample=replace(sample, evidence=replace(sample.evidence, features=features)))

    @cached_property
    def _without(self) -> dict[bytes, "SqlEvidence"]:
        return {}

    def fetched(self, beliefs: Sql, rows: Sql) -> Floats:
        """Fetch the probabilities of some rows, in key order."""
        select = columns.rows_among(sql.subquery(beliefs), rows)
        found = self.scratch.engine.arrays(select)
        return np.column_stack([found[columns.column(at)] for at in range(self.outputs)])[np.argsort(found["position"])]

    def around_sample(self, neighbors: SqlNeighbors, state: Sql | None = None) -> Floats:
        """Return the neighbors' label totals, of shape (known sampled rows, relations + 1, classes).

        The last entry is for the links of `SqlGraph.voters`, which are no relation of their own.
        """
        template = "select relation, position, class, c0 from ({totals}) as totals where c0 > {nothing}"
        select = sql.text(template, totals=neighbors.totals(state or self.labels), nothing=NOTHING)
        found, positions = self.scratch.engine.arrays(select), self.sample.positions[self.sample.evidence.known]
        totals = np.zeros((len(positions), len(self.graph.kinds) + 1, self.classes))
        totals[np.searchsorted(positions, found["position"]), found["relation"], found["class"]] = found["c0"]
        return totals

    @cached_property
    def followed(self) -> tuple[int, ...]:
        """The relations that the sample shows to be worth following."""
        return relevance.choose(self.graph.kinds, self._truth, self.known_neighbors)

    def agreement(self, relation: int) -> float:
        return relevance.agreement(self._truth, self.known_neighbors(relation))

    def known_neighbors(self, relation: int) -> Floats:
        """Return what `Population.known_neighbors` does. One query serves all paths, and one all directions."""
        totals = self._along_paths if self.graph.kinds[relation].is_path else self._along_directions
        return totals[:, relation]

    @property
    def _truth(self) -> Floats:
        return self.sample.evidence.one_hot()[self.sample.evidence.known]

    @cached_property
    def _along_paths(self) -> Floats:
        paths = [number for number, kind in enumerate(self.graph.kinds) if kind.is_path]
        return self.around_sample(self.graph.neighbors(self.sampled, paths))

    @cached_property
    def _along_directions(self) -> Floats:
        directions = [number for number, kind in enumerate(self.graph.kinds) if not kind.is_path]
        return self.around_sample(self.graph.neighbors(self.sampled, directions, weighted=False))


@contextmanager
def open_evidence(dataset: Dataset, job: Job) -> Iterator[SqlEvidence]:
    """Number the known labels and find the relations. Unless a saved model is to predict, draw the sample too."""
    views, recipe, scratch = dataset.views, dataset.recipe, Scratch(dataset.views.engine)
    splits = job.options.evaluation
    known = scratch.table("known", dataset.plan.target.select_known(views))
    graph = SqlGraph(dataset, scratch, recipe.relations if recipe else None)
    class_sizes = _class_sizes(scratch, known, len(dataset.plan.target.classes))
    if recipe:
        sample = no_sample(dataset, graph)
    else:
        with log.working("Sampling"):
            warn_of_leaks(views, dataset.plan)
            sample = draw_sample(dataset, scratch, graph, known, class_sizes, job)
    names, by = sample.evidence.features, splits.split_by
    content = Content(dataset, scratch, names.number_names, names.indicator_names)
    places = dataset.split_places(by, ordered=splits.split == "temporal") if by else sql.NULL
    features, sums = FeatureTables(dataset, scratch), NeighborSums(dataset, scratch, graph)
    yield SqlEvidence(dataset, scratch, graph, content, features, sums, places, known, class_sizes, sample)
    scratch.close()  # after an error the next run drops it, or the engine as it closes


def _without(names: LiteralString, relation: Sql, unwanted: Sql) -> Sql:
    return sql.step("inference/rows_without", columns=sql.text(names), relation=relation, unwanted=unwanted)


def _class_sizes(scratch: Scratch, known: Sql, classes: int) -> Ints:
    found = dict(scratch.engine.rows(sql.step("inference/class_sizes", known=known)))
    return np.array([found.get(at, 0) for at in range(classes)])
