"""The backend over tables in the engine, and what keeps a job from running there."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from relpipe._backends import base
from relpipe._backends.sql import methods
from relpipe._backends.sql.evidence import SqlEvidence, open_evidence
from relpipe._backends.sql.predictions import select_predictions
from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import Evidence, Floats, Ints, RelationKind
from relpipe._core.holdout import Fold, Validated
from relpipe._core.names import in_bytes, option
from relpipe._core.options import EvaluationOptions, MethodOptions
from relpipe._engines import sql
from relpipe._engines.base import LEAST_RESULT
from relpipe._engines.sql import Sql
from relpipe._graph.dataset import Dataset
from relpipe._methods import Fitted, reweighting


def obstacle(job: base.Job) -> str | None:
    """Name the first part of a job that needs all rows in memory, if any does."""
    options = job.options
    obstacles = [
        job.numbers and "predicting numbers",
        options.outputs.explain and option("explain"),
        options.evaluation.by_table and option("by_table"),
        options.evaluation.known and option("known"),
        options.evaluation.split not in ("auto", "kfold") and option("split", options.evaluation.split),
        *(methods.obstacle(spec.method, spec.options) for spec in job.methods),
        job.fitted and not methods.runs(job.fitted) and "this model",
        options.learning.features == "auto" and option("features", "auto"),
        options.learning.select_links and option("select_links"),
    ]
    return next((str(name) for name in obstacles if name), None)


@contextmanager
def open_in_sql(dataset: Dataset, job: base.Job) -> Iterator["SqlBackend"]:
    """Prepare the tables of a job. They are dropped when the block ends."""
    engine, size = dataset.views.engine, 8 * dataset.missing * (len(dataset.plan.target.classes) + 2)
    fetched = job.goal == "predictions" and job.fetches
    if fetched and engine.distributed and size > max(engine.collect_limit, LEAST_RESULT):
        raise DataError(
            f"the predictions take about {in_bytes(size)}, past {option('max_collect')}. Let the executors write them, "
            f"with {option('into', 'TABLE')} or {option('output')} and a URL such as s3a://bucket/predictions.parquet, "
            "or raise it."
        )
    with open_evidence(dataset, job) as tables:
        yield SqlBackend(tables, job)


class SqlBackend:
    """The `Backend` that fits on a sample of the known rows, and infers by joins and GROUP BY."""

    uses_engine = True

    def __init__(self, tables: SqlEvidence, job: base.Job) -> None:
        self.tables, self._job = tables, job
        self._candidates = methods.LINEAR if job.options.outputs.sql else methods.METHODS

    @property
    def evidence(self) -> Evidence:
        return self.tables.sample.evidence

    @property
    def kinds(self) -> Sequence[RelationKind]:
        return self.tables.graph.kinds

    @property
    def known(self) -> int:
        return int(self.tables.class_sizes.sum())

    def fit(self, method: str, options: MethodOptions) -> Fitted:
        self._note_limits()
        return methods.fit(self.tables, method, options, self._candidates)

    def held_out(self, method: str, options: MethodOptions) -> Validated:
        found = methods.validate([method], self.tables, options, methods.folds_of(self.tables, options.seed))[1][method]
        if options.balance and method != "majority":
            return reweighting.balancing(self.tables.prior, 1.0, None).applied(found)
        return found

    def predict(self, fitted: Fitted, explain: base.Explain | None) -> base.Predictions:
        tables, dataset = self.tables, self.tables.dataset
        beliefs = sql.select_all(tables.scratch.table("beliefs", methods.infer(fitted, tables)))
        predicted: Floats = np.zeros((0, tables.classes))
        if self._job.fetches:
            predicted = tables.fetched(beliefs, sql.subquery(dataset.keys))
        frame = base.as_frame(
            dataset.hidden_keys(empty=not self._job.fetches), dataset.plan.target.type, predicted, None
        )
        return base.Predictions(frame, dataset.missing, select_predictions(tables, beliefs))

    def validate(self, options: EvaluationOptions) -> base.Validation:
        """Each fold is hidden whole, and scored on those of its rows that are in the sample."""
        self._note_limits()
        target, sizes, holdout = self.evidence.target, self.tables.class_sizes, self.evidence.holdout
        ratio = 1 / (options.folds - 1)
        if not holdout.folds:
            trials = self._random_trials(options, self._job.options.learning.seed)
            return base.Validation(target, sizes, trials, options.repeats * options.folds, options.repeats, ratio)
        log.note(holdout.reason + " The folds are made once." * (options.repeats > 1))
        return base.Validation(target, sizes, self._trials(holdout.folds), len(holdout.folds), 1, ratio, holdout.split)

    def try_links(self, options: MethodOptions) -> base.LinkTrial:
        folds = methods.folds_of(self.tables, options.seed)
        found = methods.validate(methods.LINEAR, self.tables, options, folds)[1]
        hidden = len(folds[0].hidden) if folds else 0
        known = round(100 * (self.known - hidden) / self.tables.dataset.plan.rows.count, 1)
        return base.LinkTrial(found["ic"], found["ica"], known)

    def coverage(self) -> dict[str, base.Coverage]:
        found, rows = {}, self.tables.dataset.plan.rows.count
        for at, kind in enumerate(self.kinds):
            if kind.direct and kind.is_path:
                linked, memberships = self.tables.graph.coverage(at)
                found[kind.name] = base.Coverage(kind.direction == "shared" and linked == memberships, linked / rows)
        return found

    def linkage(self) -> None:
        """Connected components would take a round of SQL for each step across the graph."""

    def _random_trials(self, options: EvaluationOptions, seed: int) -> Iterator[base.Trial]:
        tables, folds = self.tables, options.folds
        for number in range(options.repeats * folds):
            rows = tables.fold(number % folds, folds, seed + number // folds)
            tested = tables.sampled_among(rows)
            if len(tested) in (0, len(tables.sample.positions)):
                advice = f"Lower {option('folds')}, or raise {option('max_collect')}"
                raise DataError(f"too few labels are known for {folds} folds. {advice}.")
            with tables.scratch.temporary():
                yield self._trial(rows, np.searchsorted(tables.sample.positions, tested), None)

    def _trials(self, folds: Sequence[Fold]) -> Iterator[base.Trial]:
        _ = self.tables.sampled  # now, so that it is not dropped with the first fold's tables
        for fold in folds:
            with self.tables.scratch.temporary():
                yield self._trial(self.tables.hidden_by(fold), fold.tested, fold.weights)

    def _trial(self, hidden: Sql, tested: Ints, weights: Floats | None) -> base.Trial:
        tables = self.tables.hiding(hidden)
        predict = partial(_predict, tables, tables.rows_at(self.tables.sample.positions[tested]))
        known = 100 * float(tables.class_sizes.sum() / self.known)
        test = base.HeldOut(known, self.evidence.labels[tested], predict, weights)
        return base.Trial(partial(methods.fit, tables), [test])

    def _note_limits(self) -> None:
        if any(spec.method == "auto" for spec in self._job.methods):
            log.note(
                f"auto chooses among the methods that run as SQL: {', '.join(self._candidates)}. Unlike stacked, "
                "none of them sees the neighbors' attributes."
            )
        if (sampled := len(self.evidence.labels)) < self.known:
            log.note(f"Fitting on {sampled:,} of the {self.known:,} known rows. Any scores are of that sample too.")


def _predict(tables: SqlEvidence, rows: Sql, fitted: Fitted) -> Floats:
    return tables.fetched(methods.infer(fitted, tables), rows)
