"""What a method sees when the rows stay in the engine: tables, and a sample of the known rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from relpipe._backends.sql import columns
from relpipe._backends.sql.content import Content
from relpipe._backends.sql.graph import SqlGraph, SqlNeighbors
from relpipe._backends.sql.scratch import Scratch
from relpipe._core import log
from relpipe._core.evidence import NOTHING, Evidence, Feature, Floats, Ints, RelationKind
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._features.content import warn_of_leaks
from relpipe._graph import matrices
from relpipe._graph.dataset import Dataset
from relpipe._methods import relevance

_FEWEST_SAMPLED, _MOST_SAMPLED = 5_000, 50_000
_FEWEST_OF_A_CLASS = 20
_SAMPLE_SHARE = 0.25  # of what may be collected


@dataclass(frozen=True)
class Sample:
    evidence: Evidence  # features and labels, without relations
    positions: Ints  # in the task, ascending

    def among(self, places: Ints) -> "Sample":
        return Sample(self.evidence.among(places), self.positions[places])


@dataclass(frozen=True)
class SqlEvidence:
    dataset: Dataset
    scratch: Scratch
    graph: SqlGraph
    content: Content
    known: Sql  # (position, class)
    members: Ints  # the known rows of each class
    drawn: Sample | None = field(repr=False)  # a model that is fitted already needs none

    @property
    def sample(self) -> Sample:
        assert self.drawn is not None
        return self.drawn

    @property
    def classes(self) -> int:
        return len(self.members)

    @property
    def prior(self) -> Floats:
        return np.asarray(self.members / self.members.sum())

    @property
    def hidden_count(self) -> int:
        return int(self.dataset.plan.target.table.rows - self.members.sum())

    @cached_property
    def hidden(self) -> Sql:
        select = "select position from {index} as place anti join {known} as known using (position)"
        return self.scratch.table("hidden", sql.text(select, index=self.dataset.views["_index"], known=self.known))

    @cached_property
    def sampled(self) -> Sql:
        return self.rows_at(self.sample.positions)

    @cached_property
    def labels(self) -> Sql:
        """The known labels as a state."""
        return self.scratch.view("labels", sql.text("select *, cast(1 as double) as c0 from {it}", it=self.known))

    def rows_at(self, positions: Ints) -> Sql:
        return self.scratch.constants("rows", pd.DataFrame({"position": positions}))

    def fold(self, number: int, folds: int, seed: int) -> Sql:
        """One of several random parts of the known rows."""
        select = sql.text(
            "select position from {known} where floor({draw} * {folds}) = {number}",
            known=self.known,
            draw=columns.draw(seed, 4),
            folds=sql.literal(folds),
            number=sql.literal(number),
        )
        return self.scratch.table("fold", select)

    def hiding(self, rows: Sql) -> "SqlEvidence":
        select = "select position, class from {known} as known anti join {rows} as hidden using (position)"
        known = self.scratch.table("known", sql.text(select, known=self.known, rows=rows))
        left = np.flatnonzero(~np.isin(self.sample.positions, self.sampled_among(rows)))
        members = _members(self.scratch, known, self.classes)
        return replace(self, known=known, members=members, drawn=self.sample.among(left))

    def sampled_among(self, rows: Sql) -> Ints:
        select = (
            "select position from {sampled} as sampled semi join {rows} as wanted using (position) order by position"
        )
        return self.scratch.engine.arrays(sql.text(select, sampled=self.sampled, rows=rows))["position"]

    def fetched(self, beliefs: Sql, rows: Sql) -> Floats:
        """In key order."""
        select = (
            "select {them} from ({beliefs}) as beliefs semi join {rows} as wanted using (position) order by position"
        )
        found = self.scratch.engine.arrays(
            sql.text(select, them=columns.bare(self.classes), beliefs=beliefs, rows=rows)
        )
        return np.column_stack(list(found.values()))

    def around_sample(self, reach: SqlNeighbors, state: Sql | None = None) -> Floats:
        """Sampled rows by relations by classes. The voters' links, which have no number of their own, come last."""
        select = sql.text(
            "select relation, position, class, c0 from ({it}) as totals where c0 > {nothing}",
            it=reach.totals(state or self.labels),
            nothing=sql.literal(NOTHING),
        )
        found, positions = self.scratch.engine.arrays(select), self.sample.positions
        totals = np.zeros((len(positions), len(self.graph.kinds) + 1, self.classes))
        totals[np.searchsorted(positions, found["position"]), found["relation"], found["class"]] = found["c0"]
        return totals

    @cached_property
    def followed(self) -> tuple[int, ...]:
        kinds, truth = self.graph.kinds, self.sample.evidence.one_hot()
        directed = [at for at, it in enumerate(kinds) if not it.is_path]
        counts = self.around_sample(self.graph.reach(self.sampled, directed, weighted=False)) if directed else truth
        return relevance.choose(kinds, lambda at: truth.T @ counts[:, at], self.agreement)

    def agreement(self, relation: int) -> float:
        return relevance.agreement(self.sample.evidence.one_hot(), self._known_neighbors[:, relation])

    @cached_property
    def _known_neighbors(self) -> Floats:
        undirected = [at for at, it in enumerate(self.graph.kinds) if it.is_path]
        return self.around_sample(self.graph.reach(self.sampled, undirected))


@contextmanager
def to_learn_from(dataset: Dataset, seed: int) -> Iterator[SqlEvidence]:
    with _opened(dataset, None) as (scratch, graph, known, members):
        with log.working("Sampling"):
            warn_of_leaks(dataset.views, dataset.plan)
            sample = _sample(dataset, scratch, known, members, len(graph.kinds), seed)
        features = sample.evidence.features
        content = Content(dataset, scratch, features.number_names, features.indicator_names)
        yield SqlEvidence(dataset, scratch, graph, content, known, members, sample)


@contextmanager
def to_predict(
    dataset: Dataset, numbers: Sequence[Feature], indicators: Sequence[Feature], kinds: Sequence[RelationKind]
) -> Iterator[SqlEvidence]:
    """With the features and relations of a model."""
    with _opened(dataset, kinds) as (scratch, graph, known, members):
        yield SqlEvidence(dataset, scratch, graph, Content(dataset, scratch, numbers, indicators), known, members, None)


@contextmanager
def _opened(dataset: Dataset, kinds: Sequence[RelationKind] | None) -> Iterator[tuple[Scratch, SqlGraph, Sql, Ints]]:
    views, scratch = dataset.views, Scratch(dataset.views.engine)
    numbered = sql.step("graph/label_numbers", known=views["known"], classes=views["_classes"], index=views["_index"])
    select = "select position, cast(class as integer) as class from ({it}) as numbered"
    known = scratch.table("known", sql.text(select, it=numbered))
    yield scratch, SqlGraph(dataset, scratch, kinds), known, _members(scratch, known, len(dataset.plan.target.classes))
    scratch.close()  # after an error the next run drops it, or the engine as it closes


def _members(scratch: Scratch, known: Sql, classes: int) -> Ints:
    found = dict(scratch.engine.rows(sql.text("select class, count(*) from {it} group by class", it=known)))
    return np.array([found.get(at, 0) for at in range(classes)])


def _sample(dataset: Dataset, scratch: Scratch, known: Sql, members: Ints, relations: int, seed: int) -> Sample:
    """Every class at the same rate, except that a very rare one keeps a few rows."""
    views, plan, engine = dataset.views, dataset.plan, scratch.engine
    per_row = matrices.feature_bytes(views, plan) / plan.target.table.rows
    per_row += matrices.CELL_BYTES * (relations + 1) * len(members)
    size = np.clip(_SAMPLE_SHARE * engine.collect_limit / per_row, _FEWEST_SAMPLED, _MOST_SAMPLED)
    rates = np.maximum(size / members.sum(), _FEWEST_OF_A_CLASS / members.clip(1))
    select = sql.step(
        "inference/sample",
        known=known,
        index=views["_index"],
        rates=sql.values(enumerate(rates.tolist())),
        draw=columns.draw(seed),
    )
    index = scratch.table("sample", select)
    found = engine.arrays(sql.text("select origin, class from {it} order by position", it=index))
    features = matrices.fetch_features(views, plan, index, len(found["origin"]))
    return Sample(Evidence(features, (), found["class"], tuple(plan.target.classes["label"])), found["origin"])
