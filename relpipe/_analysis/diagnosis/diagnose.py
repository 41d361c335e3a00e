"""From a task to its diagnosis."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import replace
from functools import partial

import numpy as np

from relpipe._analysis.diagnosis import gain, ranking, rule
from relpipe._analysis.diagnosis.results import AttributeStatistics, Diagnosis, Level, PathStatistics
from relpipe._analysis.evaluation.shared import SharedFolds
from relpipe._analysis.statistics import Cells, ChiSquare, Counts, CrossTable, counting
from relpipe._backends.base import Backend, Coverage, LinkTrial
from relpipe._core import log, parallel
from relpipe._core.evidence import Evidence, Ints, RelationKind
from relpipe._core.options import MethodOptions
from relpipe._graph.dataset import Dataset
from relpipe._learners.selection.levels import Levels
from relpipe._methods import Fitted, chosen, layers, selecting
from relpipe._methods.numbers.scales import Rescaled
from relpipe._methods.reweighting import Reweighted
from relpipe._task.numbers import NumberTarget

_MOST_ATTRIBUTES = 5000
_MOST_ROWS = 20_000  # known rows in the attributes' tables
_ROWS_PER_LINE = 20
_MOST_JOINED = 200  # features; the combinations of more do not recur


def diagnose_dataset(
    dataset: Dataset, backend: Backend, options: MethodOptions, null: str, shared: SharedFolds | None = None
) -> Diagnosis:
    """Measure each path's autocorrelation, apply the first paper's rule, and validate the gain from links.

    With `shared` folds, the gain is measured on those where it can be.
    """
    shared = shared if shared and shared.can_try_links(options) else None
    whole, missing, metric = backend.evidence, dataset.missing, "r2" if dataset.plan.target.numbers else options.metric
    relations = {kind.name: kind for kind in backend.kinds if kind.is_path}
    dataset.build_statistics_views()
    if whole.holdout.folds:
        log.note(whole.holdout.reason)
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        # Where it can, the engine counts neighbors while this thread learns.
        count: Callable[[], Counts] = partial(stack.enter_context, counting(dataset, relations))
        if parallel.threads() > 1 and not backend.uses_engine:
            count = pool.submit(copy_context().run, count).result
        options = selecting.resolve_feature_count("ica", whole, options)
        selection = selecting.select("ica", whole, options)
        for line in selection.notes(whole):
            log.note(line)
        evidence, trial, linkage = selection.of(whole), (shared or backend).try_links(options), backend.linkage()
        selected = len(evidence.features.names) < len(whole.features.names)
        followed = relations if selection.paths is None else selection.paths
        coverage = {name: spread for name, spread in backend.coverage().items() if name in followed}
        counts = count()
        stack.enter_context(log.working("Counting"))
        pairs, reached = {each.path: each for each in counts.pairs()}, counts.reached()
        paths = [
            _path(kind, pairs.get(name), reached.get(name, 0) / missing if missing else None, evidence.classes)
            for name, kind in relations.items()
        ]
        if dataset.plan.target.numbers:
            morans_i = counts.morans_i(timed=bool(dataset.plan.timing.columns))
            paths = [
                replace(it, morans_i=morans_i.get(it.name), table=_in_order(it.table, whole.classes)) for it in paths
            ]
        direct = _direct(counts, coverage, len(evidence.classes), null)
        indirect = _indirect(counts, evidence, trial, null, selected=selected)
        attributes = counts.attributes(_MOST_ATTRIBUTES, _MOST_ROWS)
    if selected:
        kept = {name for feature in evidence.features.names for name in (feature.name, feature.attribute)}
        attributes = [each for each in attributes if each.feature in kept]
    cell, measured = rule.cell(direct, indirect), gain.measure(trial, whole.target, metric)
    alone, together = trial.independent, trial.collective
    ranked = ranking.compare(alone.truth, alone.predictions, together.predictions) if metric == "accuracy" else None
    verdict, summary = gain.verdict(measured, ranked, rule.EXPECTATIONS[cell], bool(relations), metric)
    if (
        verdict == "independent"
        and trial.method != "stacked"
        and (stacked := gain.through_attributes(whole, options, shared))
    ):
        measured, ranked = gain.measure(stacked, whole.target, metric), None
        verdict, summary = gain.verdict(measured, ranked, rule.EXPECTATIONS[cell], True, metric)
    return Diagnosis(
        target=dataset.plan.name,
        missing=missing,
        null=null,
        direct=direct,
        indirect=indirect,
        cell=cell,
        expectation=rule.EXPECTATIONS[cell],
        baseline=rule.baseline(cell),
        linkage=linkage,
        paths=tuple(sorted(paths, key=lambda path: path.kind)),
        attributes=tuple(AttributeStatistics(str(each.feature), *each.test[1:], each.cells) for each in attributes),
        gain=measured,
        ranking=ranked,
        verdict=verdict,
        summary=summary,
        method="auto",
        warnings=(),
        _numbers=bool(dataset.plan.target.numbers),
        _names=dataset.plan.target.names,
    )


def recommending(diagnosis: Diagnosis, automatic: Fitted) -> Diagnosis:
    """Name `ic` as the method to use if that is just what `auto` chose. Otherwise only `auto` gives the same result."""
    is_plain = chosen(automatic) == "ic" and not any(
        isinstance(it, Reweighted | Rescaled) for it in layers(automatic)[1:]
    )
    return replace(diagnosis, method="ic") if is_plain and diagnosis.verdict == "independent" else diagnosis


def _path(
    relation: RelationKind, pairs: CrossTable | None, share: float | None, classes: tuple[str, ...]
) -> PathStatistics:
    kind = "direct" if relation.direct else "indirect"
    if pairs is None:
        return PathStatistics(relation.name, kind, 0, None, None, None, None, share, {})
    test = pairs.test
    table = np.array([[pairs.cells.get(a, {}).get(b, 0) for b in classes] for a in classes]) / test.n
    by_chance = float(np.square((table.sum(axis=0) + table.sum(axis=1)) / 2).sum())
    homophily = (float(table.trace()) - by_chance) / (1 - by_chance) if by_chance < 1 else None  # Platonov et al.
    corrected = rule.corrected(test.coefficient, len(classes))
    return PathStatistics(
        relation.name, kind, test.n, test.chi_square, test.coefficient, corrected, homophily, share, pairs.cells
    )


def _in_order(cells: Cells, ranges: tuple[str, ...]) -> Cells:
    """Sort a table of a number's ranges by their values, and not as text."""
    return {a: {b: cells[a][b] for b in ranges if b in cells[a]} for a in ranges if a in cells}


def _direct(counts: Counts, coverage: Mapping[str, Coverage], classes: int, null: str) -> Level:
    """Measure AD. The class is set against a group where groups partition the rows, else the neighbors' Mode."""
    modes, groups = counts.modes(null), counts.groups(null)
    tests: dict[str, tuple[ChiSquare, float]] = {}
    for name, (by_group, linked) in coverage.items():
        if test := (groups if by_group else modes).get(name):
            basis = f"the group {name}" if by_group else f"the Mode of the neighbors along {name}"
            tests[basis] = test, linked
    return rule.strongest(tests, classes, null)


def _indirect(counts: Counts, evidence: Evidence, trial: LinkTrial, null: str, *, selected: bool) -> Level:
    """Measure AID. Features that were selected on these rows would flatter their own table, so predictions stand in."""
    tests: dict[str, tuple[ChiSquare, float]] = {}
    if evidence.features.names and not selected and (lines := _lines(evidence)) is not None:
        tests["all content features together"] = counts.of_values(lines, evidence.labels[evidence.known], null), 1
    elif evidence.features.names and len((found := trial.independent).truth):
        predicted, truth = found.predictions.argmax(axis=1), found.truth
        if isinstance(evidence.target, NumberTarget):
            predicted, truth = map(evidence.target.ranges_of, (found.predictions[:, 0], truth))
        tests["what content predicts for a held-out row"] = counts.of_values(predicted, truth, null), 1
    return rule.strongest(tests, len(evidence.classes), null)


def _lines(evidence: Evidence) -> Ints | None:
    """Number each known row's combination of content values, or return None if too few combinations recur."""
    if len(evidence.features.names) > _MOST_JOINED:
        return None
    line = np.zeros(len(evidence.known), np.int64)
    for column in range(len(evidence.features.names)):
        levels = Levels.of(evidence.features.only(np.array([column])).take(evidence.known).matrix())
        codes = levels.matrix @ np.arange(1, len(levels.feature) + 1)
        line = np.unique(line * (len(levels.feature) + 1) + codes.astype(np.int64), return_inverse=True)[1]
        if line.max() >= max(len(line) / _ROWS_PER_LINE, len(evidence.classes)):
            return None
    return line
