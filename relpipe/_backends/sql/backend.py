"""The backend over tables in the engine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pandas as pd

from relpipe import _methods
from relpipe._backends import base
from relpipe._backends.replays import replayed_validation
from relpipe._backends.sql import abilities, export, methods, remote, splits
from relpipe._backends.sql.blocks.sources import stored
from relpipe._backends.sql.evidence import SqlEvidence, open_evidence
from relpipe._backends.sql.scratch import Owned
from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import Evidence, Ints, RelationKind
from relpipe._core.names import in_bytes, option
from relpipe._core.options import EvaluationOptions, MethodOptions
from relpipe._engines import columns, sql
from relpipe._engines.base import LEAST_RESULT
from relpipe._graph.dataset import Dataset
from relpipe._methods import Fitted, reweighting, validating
from relpipe._predictions.inferred import InferredInEngine
from relpipe._validation.folds import folds_to_compare

_BYTES_PER_VALUE = 8


@contextmanager
def open_in_sql(dataset: Dataset, job: base.Job) -> Iterator["SqlBackend"]:
    """Prepare the tables of a job. They are dropped when the block ends."""
    engine = dataset.views.engine
    output = dataset.plan.target.output(sql.NULL, top=job.options.outputs.top)
    size = _BYTES_PER_VALUE * dataset.missing * len(output.columns)
    fetched = job.goal == "predictions" and job.fetches
    if fetched and engine.distributed and size > max(engine.collect_limit, LEAST_RESULT):
        raise DataError(
            f"the predictions take about {in_bytes(size)}, past {option('max_collect')}. Let the executors write them, "
            f"with {option('into', 'TABLE')} or {option('output')} and a URL such as s3a://bucket/predictions.parquet, "
            "or raise it."
        )
    has_python = not job.options.outputs.sql and _has_python(dataset, job)
    with open_evidence(dataset, job) as tables:
        yield SqlBackend(tables, job, has_python=has_python)


def _has_python(dataset: Dataset, job: base.Job) -> bool:
    """Return whether the engine can run models where the rows lie, or raise if it must and cannot."""
    needing, chooses = abilities.needing_python(job), any(it.method == "auto" for it in job.methods)
    if not (needing or chooses or job.goal == "statistics") or not (
        lacking := dataset.views.engine.missing_for_blocks()
    ):
        return True
    fix = f"Install this relpipe there, with its extra spark, or raise {option('max_collect')}."
    if needing:
        raise DataError(f"{needing} needs Python on the executors, and they lack {lacking}. {fix}")
    log.warn(f"The executors lack {lacking}, so stacked is not tried, and no neighbor's attributes are seen. {fix}")
    return False


class SqlBackend:
    """The `Backend` that fits on a sample of the known rows, and infers by joins and GROUP BY."""

    name, uses_engine = "sql", True

    def __init__(self, tables: SqlEvidence, job: base.Job, *, has_python: bool) -> None:
        self.tables, self._job, self._has_python = tables, job, has_python

    @property
    def evidence(self) -> Evidence:
        return remote.evidence_of(self.tables) if self._has_python else self.tables.sample.evidence.only(paths=())

    @property
    def kinds(self) -> Sequence[RelationKind]:
        return self.tables.graph.kinds

    @property
    def known(self) -> int:
        return int(self.tables.class_sizes.sum())

    @property
    def positions(self) -> Ints:
        return self.tables.sample.positions

    def fit(self, method: str, options: MethodOptions) -> Fitted:
        self._note_sample()
        return self._fit(self.tables, method, options)

    def held_out(self, names: Sequence[str], options: MethodOptions) -> dict[str, validating.Run]:
        evidence = remote.evidence_of(self.tables)
        if evidence.clock or not any(methods.has_own_form(name, evidence.target.objective) for name in names):
            return validating.run_methods(names, evidence, options, folds_to_compare(evidence, options.seed))
        _, predicted = methods.validate(names, self.tables, options, methods.folds_of(self.tables, options.seed))
        if options.balance:
            balancing = reweighting.balancing(self.tables.prior, 1.0)
            predicted = {name: balancing.applied(held_out) for name, held_out in predicted.items()}
        return {name: validating.Run(held_out) for name, held_out in predicted.items()}

    def predict(self, fitted: Fitted, explain: base.Explain | None) -> InferredInEngine:
        dataset = self.tables.dataset
        self._beliefs = remote.infer(fitted, self.tables)  # the table must last until the engine has written it
        # A row of a class that a saved model never saw is hidden too, but is not one to predict.
        inferred = columns.rows_among(self._beliefs.table, sql.subquery(dataset.keys))
        if offsets := dataset.placed_offsets():
            shifted = columns.listed(self.tables.outputs, "inferred.{c} + offsets.amount")
            inferred = sql.step("predictions/with_offsets", inferred=inferred, offsets=offsets, columns=shifted)
        if explain:
            reasons = self.tables.scratch.constants("reasons", self._reasons(self._beliefs, explain))
            inferred = sql.step("predictions/with_reasons", inferred=inferred, reasons=reasons)
        return InferredInEngine(dataset, inferred)

    def validate(self, options: EvaluationOptions, learning: MethodOptions) -> base.Validation:
        self._note_sample()
        if self.evidence.clock:
            return replayed_validation(self.evidence, learning)
        return splits.validation(self.tables, self._fit, options, learning.seed)

    def coverage(self) -> dict[str, base.Coverage]:
        found, rows = {}, self.tables.dataset.plan.rows.count
        for at, kind in enumerate(self.kinds):
            if kind.direct and kind.is_path:
                linked, memberships = self.tables.graph.coverage(at)
                found[kind.name] = base.Coverage(kind.direction == "shared" and linked == memberships, linked / rows)
        return found

    def linkage(self) -> None:
        """Connected components would take a round of SQL for each step across the graph."""

    def _fit(self, tables: SqlEvidence, method: str, options: MethodOptions) -> Fitted:
        if self._has_python:
            return _methods.fit_in_full(method, remote.evidence_of(tables), options)
        return (export.fit if self._job.options.outputs.sql else methods.fit)(tables, method, options)

    def _reasons(self, beliefs: Owned, explain: base.Explain) -> pd.DataFrame:
        """Return the position and the reasons of the first rows to predict, as many as fit in memory."""
        tables = self.tables.for_explaining()
        evidence = remote.evidence_of(tables)
        reasons = pd.Series(explain(evidence, stored(beliefs, tables.outputs)), dtype="str")
        if len(reasons) < tables.dataset.missing:
            log.warn(
                f"Only the first {len(reasons):,} rows have reasons. Raise {option('max_collect')} to explain more."
            )
        return pd.DataFrame({"position": tables.sample.positions[evidence.hidden], "reasons": reasons})

    def _note_sample(self) -> None:
        if (sampled := len(self.tables.sample.evidence.known)) < self.known:
            log.note(f"Fitting on {sampled:,} of the {self.known:,} known rows. Any scores are of that sample too.")
