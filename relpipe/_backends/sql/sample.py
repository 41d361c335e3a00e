"""The rows that are fetched: a sample to fit on, with folds that look like the rows to predict, or rows to explain."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from relpipe._backends.base import Job, make_planner
from relpipe._backends.sql.blocks.sources import Subset
from relpipe._backends.sql.graph import SqlGraph
from relpipe._backends.sql.scratch import Scratch
from relpipe._core.evidence import HIDDEN, Evidence, Features, Floats, Ints, without_links
from relpipe._core.evidence.folds import Holdout
from relpipe._engines import columns, sql
from relpipe._engines.base import LEAST_RESULT
from relpipe._engines.sql import Sql
from relpipe._features import matrices
from relpipe._graph.dataset import Dataset
from relpipe._validation.planning.planner import Planner

_FEWEST_SAMPLED = 5_000  # known rows, however little may be collected
_MOST_SAMPLED = 50_000  # known rows, past which a fit gains little
_FEWEST_OF_A_CLASS = 20  # known rows, so that a rare class can still be learned
_SAMPLE_SHARE = 0.25  # of what may be collected
_MOST_TO_PREDICT = 3000  # that are fetched to see how they differ from the known rows
_MANY_KNOWN = 5000  # sampled rows, past which a fit runs fewer folds
_FOLDS_FOR_MANY = 2  # since each fold costs several rounds of SQL


@dataclass(frozen=True)
class Sample:
    """Some known rows and some rows to predict."""

    evidence: Evidence  # its relations have no links
    rows: Subset
    whole: Features  # with the columns that the evidence leaves out
    linked: Evidence | None = None  # with the links among these rows, for the splits of an evaluation
    planner: Planner | None = None
    by: Floats | None = None  # each row's value of the option `split_by`, unless a trial has planned other folds

    @property
    def positions(self) -> Ints:
        """Those of its rows in the task, ascending."""
        assert self.rows.positions is not None
        return self.rows.positions

    @property
    def known(self) -> Evidence:
        """Just its known rows."""
        return self.evidence.among(self.evidence.known)


def draw_sample(dataset: Dataset, scratch: Scratch, graph: SqlGraph, known: Sql, class_sizes: Ints, job: Job) -> Sample:
    """Sample every class at the same rate, except that a very rare one keeps a few rows.

    Some rows to predict are fetched too, with the links among all of these, to plan the holdout.
    """
    missing = int(dataset.plan.rows.count - class_sizes.sum())
    size = np.clip(_rows_that_fit(dataset, graph), _FEWEST_SAMPLED, _MOST_SAMPLED)
    class_rates = np.maximum(size / class_sizes.sum(), _FEWEST_OF_A_CLASS / class_sizes.clip(1))
    rates = dict(enumerate(class_rates.tolist()))
    rates[HIDDEN] = _MOST_TO_PREDICT / max(missing, 1)
    index, sample = _fetch(dataset, scratch, graph, known, rates, columns.draw(job.options.learning.seed))
    needs_links = missing > 0 or job.options.evaluation.split not in ("auto", "kfold")
    linked = replace(sample.evidence, relations=graph.among(index, len(sample.positions)) if needs_links else ())

    planner = make_planner(dataset, job, index, sample.rows.table)
    # The rounds read a row's features in the engine, where they cannot be blanked for a fold.
    blanks, planner = planner.find_blanks(linked, linked.hidden, can_blank=False)
    graph.unlink([position for name in blanks.unlinked for position in linked.paths[name]])
    is_evaluation = job.goal == "scores"
    most_folds = _FOLDS_FOR_MANY if len(linked.known) > _MANY_KNOWN and not is_evaluation else None
    planned = planner.with_holdout(blanks.training, linked.hidden, most_folds)
    holdout = _for_all_rows_to_predict(planned.holdout, missing)
    return replace(
        sample,
        evidence=replace(planned, relations=sample.evidence.relations, holdout=holdout),
        linked=planned if is_evaluation else None,
        planner=planner,
        by=planner.split_values,
    )


def _for_all_rows_to_predict(holdout: Holdout, count: int) -> Holdout:
    """Make a holdout that was planned for a sample of the rows to predict count all of them.

    Where they come in clusters, the sample has already met most of those.
    """
    if holdout.clusters is None and holdout.asked:
        return replace(holdout, asked=count, asked_clusters=count)
    return replace(holdout, asked=count)


def rows_to_explain(dataset: Dataset, scratch: Scratch, graph: SqlGraph, known: Sql, hidden: Sql) -> Sample:
    """Fetch as many of the first rows to predict as fit, and some known rows, which show what is usual."""
    first = "select max(position) from (select position from {hidden} order by position limit {most}) as shown"
    most = int(max(_rows_that_fit(dataset, graph), _FEWEST_SAMPLED))
    [(last,)] = scratch.engine.rows(sql.text(first, hidden=hidden, most=most))
    rate = _FEWEST_SAMPLED / max(dataset.plan.rows.count - dataset.missing, 1)
    rates = {**dict.fromkeys(range(len(dataset.plan.target.classes)), rate), HIDDEN: last + 0.5}
    draw = sql.text("case when labeled.class = {it} then position else {draw} end", it=HIDDEN, draw=columns.draw(0))
    return _fetch(dataset, scratch, graph, known, rates, draw)[1]


def no_sample(dataset: Dataset, graph: SqlGraph) -> Sample:
    """Return a sample of no rows, in the columns of a saved model."""
    assert dataset.recipe
    numbers, indicators, nothing = dataset.recipe.numbers, dataset.recipe.indicators, np.zeros(0, np.int32)
    features = Features(np.zeros((0, len(numbers))), numbers, sparse.csr_array((0, len(indicators))), indicators)
    relations, target = tuple(without_links(kind, 0) for kind in graph.kinds), dataset.plan.target
    evidence = Evidence(features, relations, nothing, target.type, values=target.numbers_to_learn(np.zeros(0)))
    return Sample(evidence, Subset(sql.NULL, 0, nothing), features)


def _rows_that_fit(dataset: Dataset, graph: SqlGraph) -> float:
    per_row = dataset.feature_size / dataset.plan.rows.count
    per_row += matrices.CELL_BYTES * (len(graph.kinds) + 1) * len(dataset.plan.target.classes)
    return _SAMPLE_SHARE * max(dataset.views.engine.collect_limit, LEAST_RESULT) / per_row


def _fetch(
    dataset: Dataset, scratch: Scratch, graph: SqlGraph, known: Sql, rates: dict[int, float], draw: Sql
) -> tuple[Sql, Sample]:
    """Fetch the rows whose `draw` is below their class's rate. Return them with the table that numbers them anew."""
    views, plan = dataset.views, dataset.plan
    select = views.step("inference/sample", known=known, rates=sql.values(rates.items()), draw=draw, hidden=HIDDEN)
    index = scratch.lasting("sample", select)
    found = scratch.engine.arrays(sql.text("select origin, class, value from {it} order by position", it=index))
    count, values = len(found["origin"]), np.where(found["class"] == HIDDEN, np.nan, found["value"])
    features = matrices.fetch_features(views, plan, index, count)
    relations = tuple(without_links(kind, count) for kind in graph.kinds)
    evidence = Evidence(
        features,
        relations,
        found["class"],
        plan.target.type,
        values=plan.target.numbers_to_learn(values),
        clock=dataset.clock(index),
    )
    rows = Subset(sql.text("(select origin as position from {it})", it=index), count, found["origin"])
    return index, Sample(evidence, rows, features)
