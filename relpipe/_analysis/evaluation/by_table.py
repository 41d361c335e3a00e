"""The score that is lost without each table, and the tables that can be left out at no cost."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from relpipe._analysis.evaluation.results import TableLoss
from relpipe._core import log
from relpipe._core.evidence import Evidence, Mask
from relpipe._core.holdout import Fold, Validated
from relpipe._features.plan import Plan
from relpipe._methods import MethodSpec, numbers
from relpipe._methods.validating import fit_and_validate
from relpipe._task.expectation import jackknife, score
from relpipe._task.metrics import METRICS
from relpipe._task.paths import JoinPath

_Z = 1.96
_NOTHING, _LITTLE = 0.002, 0.005  # of a share, or of a loss's own size


def table_losses(plan: Plan, evidence: Evidence, spec: MethodSpec) -> tuple[list[TableLoss], list[str]]:
    """Validate a method without each table. Also return the tables that cost nothing, even if all are left out."""
    metric, whole = spec.options.metric, _validated(evidence, spec, None)
    if not len(whole.truth) or math.isnan(full := score(evidence.target, metric, whole)):
        log.warn("Too few labels are known to compare the tables.")
        return [], []

    def loss(names: Sequence[str]) -> TableLoss:
        reduced = _without(plan, evidence, names)
        if (reduced.features.names, reduced.paths.keys()) == (evidence.features.names, evidence.paths.keys()):
            return TableLoss(names[-1], 0.0, 0.0, 0.0)
        found = _validated(reduced, spec, whole.folds)
        # A method that validates itself gives no weight to the rows that it also learned from.
        weights = np.minimum(whole.weights, found.weights[: len(whole.truth)])
        pair = [replace(whole, predictions=it.predictions[: len(weights)], weights=weights) for it in (whole, found)]

        def lost(rows: Mask | None = None) -> float:
            return METRICS[metric].gain(*(score(evidence.target, metric, it, rows) for it in pair))

        middle, margin = lost(), _Z * math.sqrt(jackknife(whole, lost))
        return TableLoss(names[-1], middle, middle - margin, middle + margin)

    def is_free(it: TableLoss) -> bool:
        """It is if the loss is next to nothing, or is small and within one standard error."""
        size = abs(full) if METRICS[metric].is_loss else 1.0
        return it.loss <= max(_NOTHING * size, min(_LITTLE * size, (it.high - it.loss) / _Z))

    losses = [loss([name]) for name in log.track(_removable(plan), "Leaving out tables")]
    free = [it.name for it in sorted(losses, key=lambda it: it.loss) if is_free(it)]
    if free[1:] and not is_free(loss(free)):  # tables that stand in for each other cannot all go
        candidates, free = free[1:], free[:1]
        for name in log.track(candidates, "Leaving out tables together"):
            free += [name] * is_free(loss([*free, name]))
    return sorted(losses, key=lambda it: -it.loss), sorted(free)


def _validated(evidence: Evidence, spec: MethodSpec, folds: Sequence[Fold] | None) -> Validated:
    with log.recorded([], silent=True):
        if evidence.values is None:
            return fit_and_validate(spec.method, evidence, spec.options, folds)[1]
        found = numbers.fit(spec.method, evidence, spec.options, folds).validated
        assert found is not None
        return found


def _tables_on(path: JoinPath) -> set[str]:
    return {hop.far[0] for hop in path.hops}


def _removable(plan: Plan) -> list[str]:
    """Return the tables that a task reads and can do without. A forecast needs the way to its events."""
    needed = {plan.target.table.name}
    if plan.forecast:
        needed |= {plan.forecast.question.table, *_tables_on(plan.forecast.events)}
    return [name for name in plan.paths.tables if name not in needed]


def _without(plan: Plan, evidence: Evidence, tables: Collection[str]) -> Evidence:
    """Return the evidence without the features and relations whose paths pass through some tables."""
    gone = [it for it in plan.attributes if not _tables_on(it.path).isdisjoint(tables)]
    paths = {it.path.name for it in gone}
    relations = {it.name for it in gone} | {it.name for it in plan.paths.direct if it.table in tables}
    columns = [at for at, it in enumerate(evidence.features.names) if it.path not in paths]
    return evidence.only(np.array(columns, int), [name for name in evidence.paths if name not in relations])
