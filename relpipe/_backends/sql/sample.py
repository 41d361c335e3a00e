"""The sample that is fetched to fit on, with folds that look like the rows to predict."""

from dataclasses import dataclass, replace

import numpy as np

from relpipe._backends.base import Job, make_splitter
from relpipe._backends.sql import columns
from relpipe._backends.sql.graph import SqlGraph
from relpipe._backends.sql.scratch import Scratch
from relpipe._core.evidence import HIDDEN, Evidence, Ints
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._features import matrices
from relpipe._graph.dataset import Dataset

_FEWEST_SAMPLED, _MOST_SAMPLED = 5_000, 50_000
_FEWEST_OF_A_CLASS = 20
_SAMPLE_SHARE = 0.25  # of what may be collected
_MOST_TO_PREDICT = 3000  # that are fetched to see how they differ from the known rows
_FOLDS_FOR_MANY, _MANY = 2, 5000  # each fold costs several rounds of SQL


@dataclass(frozen=True)
class Sample:
    """The known rows that are fetched to fit on."""

    evidence: Evidence  # features, labels and a holdout, without relations
    positions: Ints  # in the task, ascending

    def among(self, places: Ints) -> "Sample":
        holdout = self.evidence.holdout.among(places, len(self.positions))
        return Sample(replace(self.evidence.among(places), holdout=holdout), self.positions[places])


def draw_sample(dataset: Dataset, scratch: Scratch, graph: SqlGraph, known: Sql, class_sizes: Ints, job: Job) -> Sample:
    """Sample every class at the same rate, except that a very rare one keeps a few rows.

    Some rows to predict are fetched too, with the links among all of these, to plan the holdout.
    """
    views, plan, engine = dataset.views, dataset.plan, scratch.engine
    per_row = matrices.feature_bytes(views, plan) / plan.rows.count
    per_row += matrices.CELL_BYTES * (len(graph.kinds) + 1) * len(class_sizes)
    size = np.clip(_SAMPLE_SHARE * engine.collect_limit / per_row, _FEWEST_SAMPLED, _MOST_SAMPLED)
    rates = dict(enumerate(np.maximum(size / class_sizes.sum(), _FEWEST_OF_A_CLASS / class_sizes.clip(1)).tolist()))
    missing = int(plan.rows.count - class_sizes.sum())
    rates[HIDDEN] = _MOST_TO_PREDICT / max(missing, 1)
    draw = columns.draw(job.options.learning.seed)
    select = views.step("inference/sample", known=known, rates=sql.values(rates.items()), draw=draw, hidden=HIDDEN)
    index = scratch.table("sample", select)
    found = engine.arrays(sql.text("select origin, class from {it} order by position", it=index))
    positions = found["origin"]
    relations = graph.among(index, len(positions)) if missing or job.options.evaluation.split == "snowball" else ()
    both = Evidence(
        matrices.fetch_features(views, plan, index, len(positions)), relations, found["class"], plan.target.type
    )

    splitter = make_splitter(dataset, job, index, positions)
    # The rounds read a row's features in the engine, where they cannot be blanked for a fold.
    blanks, splitter = splitter.find_blanks(both, both.hidden, can_blank=False)
    graph.unlink([at for name in blanks.unlinked for at in both.paths[name]])
    most = _FOLDS_FOR_MANY if len(both.known) > _MANY and job.goal != "scores" else None
    planned = splitter.applied(blanks.training, both.hidden, most)
    times = missing / max(len(both.hidden), 1) if planned.holdout.clusters is None and missing else 1
    holdout = replace(planned.holdout, asked=missing, asked_clusters=planned.holdout.asked_clusters * times)
    return Sample(replace(planned, relations=(), holdout=holdout), positions).among(both.known)
