"""From a task to its diagnosis."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import replace
from functools import partial

import numpy as np

from relpipe._analysis.diagnosis import gain, levels, ranking, rule, verdict
from relpipe._analysis.diagnosis.gain import LinkTrial
from relpipe._analysis.diagnosis.results import AttributeStatistics, Diagnosis, Gain, PathStatistics, RankingGain
from relpipe._analysis.runs import Runs
from relpipe._analysis.statistics import Cells, Counts, CrossTable, counting
from relpipe._backends.base import Backend
from relpipe._core import log, parallel
from relpipe._core.evidence import RelationKind, TargetType
from relpipe._core.options import MethodOptions
from relpipe._graph.dataset import Dataset
from relpipe._methods import Fitted, selecting

_MOST_ATTRIBUTES = 5000
_MOST_ROWS = 20_000  # known rows in the attributes' tables


def diagnose_dataset(dataset: Dataset, backend: Backend, runs: Runs, options: MethodOptions, null: str) -> Diagnosis:
    """Measure each path's autocorrelation, apply the first paper's rule, and validate the gain from links."""
    whole = backend.evidence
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
        evidence = selection.of(whole)
        is_selected = len(evidence.features.names) < len(whole.features.names)
        trial = gain.try_links(runs, options)
        linkage = backend.linkage()
        followed = relations if selection.paths is None else selection.paths
        coverage = {name: spread for name, spread in backend.coverage().items() if name in followed}

        counts = count()
        stack.enter_context(log.working("Counting"))
        paths = _paths(dataset, whole.target, relations, counts)
        direct = levels.direct(counts, coverage, len(evidence.classes), null)
        indirect = levels.indirect(counts, evidence, lambda: trial.independent, null, is_selected=is_selected)
        attributes = counts.attributes(_MOST_ATTRIBUTES, _MOST_ROWS)
    if is_selected:
        kept = {name for feature in evidence.features.names for name in (feature.name, feature.attribute)}
        attributes = [table for table in attributes if table.feature in kept]

    cell = rule.cell(direct, indirect)
    measured, ranked, decided = _judge(runs, trial, options, rule_expects_gain=rule.EXPECTATIONS[cell] == "better")
    decided = (decided if relations else verdict.NO_PATHS).about(other_tables=len(dataset.plan.paths.tables) > 1)
    return Diagnosis(
        target=dataset.plan.name,
        missing=dataset.missing,
        null=null,
        direct=direct,
        indirect=indirect,
        cell=cell,
        expectation=rule.EXPECTATIONS[cell],
        baseline=rule.baseline(cell),
        linkage=linkage,
        paths=tuple(sorted(paths, key=lambda path: path.kind)),
        attributes=tuple(AttributeStatistics(str(table.feature), *table.test[1:], table.cells) for table in attributes),
        gain=measured,
        ranking=ranked,
        verdict=decided.name,
        summary=decided.summary,
        method="auto",
        warnings=(),
        _command=dataset.plan.command,
        _names=dataset.plan.target.names,
    )


def recommending(diagnosis: Diagnosis, automatic: Fitted) -> Diagnosis:
    """Name `ic` as the method to use if that is just what `auto` chose. Otherwise only `auto` gives the same result."""
    steps_inside_the_choice = automatic.steps[1:]
    is_plain_ic = automatic.choice == "ic" and all(
        isinstance(step, selecting.Selected) for step in steps_inside_the_choice
    )
    return replace(diagnosis, method="ic") if is_plain_ic and diagnosis.verdict == "independent" else diagnosis


def _judge(
    runs: Runs, trial: LinkTrial, options: MethodOptions, *, rule_expects_gain: bool
) -> tuple[Gain, RankingGain | None, verdict.Verdict]:
    """Measure a trial's gain and judge it. Where the neighbors' labels do not help, try their attributes too."""
    evidence = runs.evidence
    metric = evidence.target.metric_of_gains(options.metric)
    measured = gain.measure(trial, evidence, metric)
    ranked = None
    if metric == "accuracy":
        ranked = ranking.compare(trial.independent.truth, trial.independent.predictions, trial.collective.predictions)
    decided = verdict.judge(measured, ranked, metric, rule_expects_gain=rule_expects_gain)
    if decided.helps or trial.method == "stacked" or not (of_stack := gain.through_attributes(runs, options)):
        return measured, ranked, decided
    measured = gain.measure(of_stack, evidence, metric)
    decided = verdict.judge(measured, None, metric, rule_expects_gain=rule_expects_gain, through_attributes=True)
    return measured, None, decided


def _paths(
    dataset: Dataset, target: TargetType, relations: Mapping[str, RelationKind], counts: Counts
) -> list[PathStatistics]:
    """Measure how the labels of linked rows go together along each path."""
    pairs = {table.path: table for table in counts.pairs()}
    reached = counts.reached()
    paths = []
    for name, kind in relations.items():
        reached_share = reached.get(name, 0) / dataset.missing if dataset.missing else None
        paths.append(_path(kind, pairs.get(name), reached_share, target.classes))
    if not target.is_continuous:
        return paths
    morans_i = counts.morans_i(timed=bool(dataset.plan.timing.columns))
    return [
        replace(path, morans_i=morans_i.get(path.name), table=_in_order(path.table, target.classes)) for path in paths
    ]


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
