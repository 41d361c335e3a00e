"""The score that is lost without each table, and the tables that can be left out at no cost."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from relpipe._analysis.evaluation.results import TableLoss
from relpipe._core import log
from relpipe._core.evidence import Evidence
from relpipe._features.plan import Plan
from relpipe._graph.nearby import nearby_paths
from relpipe._methods import MethodSpec
from relpipe._methods.validating import run_methods
from relpipe._paths.paths import JoinPath
from relpipe._targets.metrics import METRICS
from relpipe._validation.comparison import ScoreGain, score_gain
from relpipe._validation.folds import folds_to_compare
from relpipe._validation.validated import Validated, score

# These two are shares of a perfect score, or of a loss's own size.
_NEGLIGIBLE_LOSS = 0.002
_SMALL_LOSS = 0.005


def table_losses(plan: Plan, evidence: Evidence, spec: MethodSpec) -> tuple[list[TableLoss], list[str]]:
    """Validate a method without each table. Also return the tables that cost nothing, even if all are left out."""
    metric = spec.options.metric
    with_all = _validated(evidence, spec)
    if not len(with_all.truth) or math.isnan(full_score := score(evidence.target, metric, with_all)):
        log.warn("Too few labels are known to compare the tables.")
        return [], []
    unit = abs(full_score) if METRICS[metric].is_loss else 1.0
    nothing_lost = ScoreGain(0.0, 0.0, 0.0, full_score, full_score)

    def loss_without(tables: Sequence[str]) -> ScoreGain:
        reduced = _without(plan, evidence, tables)
        if reduced.features.names == evidence.features.names and reduced.paths.keys() == evidence.paths.keys():
            return nothing_lost
        return score_gain(evidence.target, metric, _validated(reduced, spec), with_all) or nothing_lost

    def is_free(loss: ScoreGain) -> bool:
        """Return whether a loss is next to nothing, or is small and within one standard error."""
        return loss.estimate <= max(_NEGLIGIBLE_LOSS * unit, min(_SMALL_LOSS * unit, loss.standard_error))

    losses = {table: loss_without([table]) for table in log.track(_removable(plan), "Leaving out tables")}
    free = [table for table in sorted(losses, key=lambda table: losses[table].estimate) if is_free(losses[table])]
    if len(free) > 1 and not is_free(loss_without(free)):  # tables that stand in for each other cannot all go
        candidates = free[1:]
        free = free[:1]
        for table in log.track(candidates, "Leaving out tables together"):
            if is_free(loss_without([*free, table])):
                free.append(table)
    results = [TableLoss(table, loss.estimate, loss.low, loss.high) for table, loss in losses.items()]
    return sorted(results, key=lambda result: -result.loss), sorted(free)


def _validated(evidence: Evidence, spec: MethodSpec) -> Validated:
    folds = folds_to_compare(evidence, spec.options.seed)
    with log.recorded([], silent=True):
        return run_methods([spec.method], evidence, spec.options, folds)[spec.method].held_out


def _tables_on(path: JoinPath) -> set[str]:
    return {hop.far[0] for hop in path.hops}


def _removable(plan: Plan) -> list[str]:
    """Return the tables that a task reads and can do without. A forecast needs the way to its events."""
    needed = {plan.target.table.name, plan.rows.origin.name}
    if events := plan.question.events:
        needed |= _tables_on(events.path)
    return [name for name in plan.paths.tables if name not in needed]


def _without(plan: Plan, evidence: Evidence, tables: Collection[str]) -> Evidence:
    """Return the evidence without the features and relations whose paths pass through some tables."""
    gone = [it for it in plan.attributes if not _tables_on(it.path).isdisjoint(tables)]
    paths = {it.path.name for it in gone}
    relations = {it.name for it in gone} | {it.name for it in plan.paths.direct if it.table in tables}
    relations |= {nearby.name for nearby in nearby_paths(plan) if nearby.place.path in paths}
    columns = [at for at, it in enumerate(evidence.features.names) if it.path not in paths]
    return evidence.only(np.array(columns, int), [name for name in evidence.paths if name not in relations])
